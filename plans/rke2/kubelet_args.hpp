// The kubelet-arg items of a config: what each one means to the kubelet, and which would keep it from starting.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plans/rke2/config.hpp"
#include "plans/rke2/problem.hpp"
#include "plans/rke2/version.hpp"

namespace drover::plans {

struct KubeletArg {
  std::string name;  // without dashes, and without the "+" or "-" of "name+=value"
  std::string value;
  bool has_value = true;  // false for an item without "="
  bool extends = false;   // "name+=value" and "name-=value" keep the runtime's own value too
  Origin origin;
  bool operator==(const KubeletArg&) const = default;
};

// "name=value" or "--name=value". Commas belong to the value.
KubeletArg parse_kubelet_arg(std::string_view item, Origin origin = {});
// "name=value"
std::string to_string(const KubeletArg& argument);

// In the order in which the kubelet gets them.
std::vector<KubeletArg> kubelet_args(const Config& config);
// The last of that name, or null.
const KubeletArg* find_kubelet_arg(const std::vector<KubeletArg>& arguments, std::string_view name);

// What would stop that version's kubelet. For a version whose flags are not known, these are only warnings.
Problems check_kubelet_args(const std::vector<KubeletArg>& arguments, const KubernetesVersion& version);

}  // namespace drover::plans
