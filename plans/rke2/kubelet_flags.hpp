// The kubelet's flags: the type of each, and the versions that have it.
#pragma once

#include <string_view>
#include <vector>

#include "plans/rke2/version.hpp"

namespace drover::plans {

enum class FlagType {
  text,
  boolean,
  int32,
  int64,
  duration,
  ip,
  quantity,
  list,        // with commas, and not checked further
  pairs,       // name=value,name=value
  resources,   // cpu=1,memory=1Gi
  thresholds,  // memory.available<1Gi
  labels,
  taints,
  gates,
  cpu_set,
};

struct KubeletFlag {
  std::string_view name;
  FlagType type = FlagType::text;
  int since = 0;       // the first 1.x that has it
  int removed_in = 0;  // the first 1.x that does not; 0 while all do

  bool takes_commas() const { return type >= FlagType::list; }
  bool exists_in(int minor) const { return minor >= since && (removed_in == 0 || minor < removed_in); }
};

// Of any version, or null. The kubelet reads "_" in a name as "-".
const KubeletFlag* find_kubelet_flag(std::string_view name);
std::vector<std::string_view> kubelet_flag_names(int minor);

inline constexpr int oldest_known_kubelet = 29;
inline constexpr int newest_known_kubelet = 35;
bool knows_kubelet(const KubernetesVersion& version);

}  // namespace drover::plans
