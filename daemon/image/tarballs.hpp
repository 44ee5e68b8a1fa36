// An image from the tarballs of an air gap.
#pragma once

#include <optional>
#include <vector>

#include "image/layer_stack.hpp"
#include "image/reference.hpp"

namespace drover::image {

struct TarballSearch {
  std::optional<Path> unpacked_from;
  // Tarballs that could not be read, or that have the image under another prefix or for another platform.
  std::vector<Error> near_misses;
};

// Blocks. Looks through `directory` and its subfolders in name order, and unpacks from the first tarball that has the
// image whole. An error is this host's own trouble.
Result<TarballSearch> unpack_from_tarballs(const Reference& image, const Path& directory, LayerStack& stack);

}  // namespace drover::image
