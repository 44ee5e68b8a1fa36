// Unpacks a tar file, such as RKE2's release, with the extractor that image layers use.
#pragma once

#include "base/files.hpp"

namespace drover::image {

// Blocks, so call it through offload(). The archive is plain or compressed with gzip, zstd, bzip2 or lz4.
//
// `destination` is made where it is missing, and may hold files already: those of the same name are replaced (running
// programs too), and the others stay. A bad archive gives image.archive-invalid and leaves them all as they were.
// Nothing is written through a symlink that is absolute or leads out of `destination`.
Status unpack_archive(const Path& archive, const Path& destination);

}  // namespace drover::image
