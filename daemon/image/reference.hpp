// An image's name, taken apart and completed as the stock agent does it.
#pragma once

#include <string>
#include <string_view>

#include "base/result.hpp"

namespace drover::image {

inline constexpr std::string_view docker_hub = "index.docker.io";
inline constexpr std::string_view docker_hub_alias = "docker.io";

struct Reference {
  std::string registry;    // host[:port] in lower case; Docker Hub is always `docker_hub`
  std::string repository;  // with "library/" where Docker Hub adds it
  std::string version;     // a tag, or "sha256:…"

  std::string to_string() const;
  bool operator==(const Reference&) const = default;
};

Result<Reference> parse_reference(std::string_view written);

bool is_digest(std::string_view value);
bool is_repository(std::string_view name);
// "docker.io" for Docker Hub, and any other registry as it is.
std::string_view familiar_name(std::string_view registry);

// The same image and tag but for what stands in front, as system-default-registry puts there.
bool differs_only_by_prefix(const Reference& one, const Reference& other);

}  // namespace drover::image
