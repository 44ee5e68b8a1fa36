// Puts an image's files into a folder, from a local tarball or a registry.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "base/task.hpp"
#include "net/dial.hpp"

namespace drover::image {

struct Sources {
  Path images_directory;               // tarballs, searched before any registry
  std::vector<Path> registries_files;  // the first that exists is read, anew for each pull
  Path cache_directory;                // verified blobs, so that a retry downloads nothing again
  net::ProxySettings proxy;
};

// Called on the event loop. `total` is 0 where it is not known.
using Progress = std::function<void(std::uint64_t done, std::uint64_t total)>;

// `destination` exists and is empty, and is so again after an error or a cancellation. Gives where the image came from,
// in words. An error has an image.* code, unless it is this host's own, such as a full disk.
Task<Result<std::string>> stage_image(const std::string& reference, const Path& destination, const Sources& sources,
                                      const Progress& progress);

}  // namespace drover::image
