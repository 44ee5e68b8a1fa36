#include "plans/rke2/version.hpp"

#include <tuple>

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/text.hpp"

namespace drover::plans {

std::weak_ordering KubernetesVersion::operator<=>(const KubernetesVersion& other) const {
  const auto rank = [](const KubernetesVersion& version) {
    return std::tuple(version.major, version.minor, version.patch, version.revision, version.candidate == 0,
                      version.candidate);
  };
  return rank(*this) <=> rank(other);
}

Result<KubernetesVersion> parse_kubernetes_version(std::string_view value) {
  // An image's tag has "-" for the "+", and a URL has "%2B".
  const RE2 pattern(R"(v?(\d{1,3})\.(\d{1,3})\.(\d{1,3})(?:-rc(\d{1,3}))?(?:\+|-|%2b)(rke2r|k3s)(\d{1,3}))");
  KubernetesVersion version;
  std::string candidate;
  std::string suffix;
  if (!RE2::FullMatch(text::lower(text::trim(value)), pattern, &version.major, &version.minor, &version.patch,
                      &candidate, &suffix, &version.revision)) {
    return bad_input(fmt::format("'{}' is not the version of an RKE2 or K3s release", text::one_line(value)),
                     "Write it in full, such as v1.34.3+rke2r1 or v1.34.3+k3s1.");
  }
  version.runtime = suffix == "k3s" ? "k3s" : "rke2";
  version.candidate = static_cast<int>(text::parse_integer(candidate).value_or(0));
  version.text = fmt::format("v{}.{}.{}{}{}+{}{}", version.major, version.minor, version.patch,
                             candidate.empty() ? "" : "-rc", candidate, suffix, version.revision);
  return version;
}

}  // namespace drover::plans
