// The release that this binary belongs to.
#pragma once

#include <string_view>

namespace drover {

std::string_view version();

// This binary's processor, as Kubernetes and RKE2 name it: "amd64" or "arm64".
std::string_view architecture();

}  // namespace drover
