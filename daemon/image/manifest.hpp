// Image manifests and indexes, in OCI's and Docker's forms, which have the same shape.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.hpp"
#include "base/result.hpp"

namespace drover::image {

inline constexpr std::size_t manifest_bytes = 4 * limits::mib;
inline constexpr int deepest_index = 4;

// For an image with more than `deepest_index` indexes above it.
Failure indexes_too_deep();
Status check_layer_count(std::size_t layers);

struct Descriptor {
  std::string digest;
  std::uint64_t size = 0;
  std::string platform;  // "linux/amd64", or empty where none is named
  std::map<std::string, std::string> annotations;
};

struct Manifest {
  bool is_index = false;
  std::vector<Descriptor> parts;  // an index's manifests, or an image's layers from the bottom up
};

// Every digest in the result is a well-formed sha256 one, and so is safe in a path or URL.
Result<Manifest> parse_manifest(std::string_view content);

// The first for Linux on this processor, whatever its variant, or else the first that names no platform.
Result<Descriptor> choose_platform(const std::vector<Descriptor>& manifests);

// image.digest-mismatch unless `found_hex` is the hash in `digest`.
Status check_digest(std::string_view digest, std::string_view found_hex);

}  // namespace drover::image
