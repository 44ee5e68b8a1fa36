// The version of an RKE2 or K3s release, such as v1.34.3+rke2r1 or v1.34.3+k3s1.
#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace drover::plans {

struct KubernetesVersion {
  std::string text;     // as the release is named
  std::string runtime;  // rke2 or k3s
  int major = 0;
  int minor = 0;
  int patch = 0;
  int candidate = 0;  // N of "-rcN"; 0 for a release
  int revision = 0;   // N of "+rke2rN" or "+k3sN"

  bool operator==(const KubernetesVersion&) const = default;
  // Older releases come first. The runtime does not count.
  std::weak_ordering operator<=>(const KubernetesVersion& other) const;
};

// The leading "v" may be left out.
Result<KubernetesVersion> parse_kubernetes_version(std::string_view value);

}  // namespace drover::plans
