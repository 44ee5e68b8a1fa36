// Unpacks a tar file, such as RKE2's release, with the extractor that image layers use.
#pragma once

#include "base/files.hpp"

namespace drover::image {

// Blocks, so call it through offload(). The archive is plain or compressed with gzip, zstd, bzip2 or lz4.
//
// `destination` must be missing or empty. A bad archive gives image.archive-invalid and leaves it empty. Nothing is
// written through a symlink that is absolute or leads out of `destination`. The files are not synced.
Status unpack_archive(const Path& archive, const Path& destination);

}  // namespace drover::image
