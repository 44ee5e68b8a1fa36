// The keys of RKE2's and K3s's config: who takes each, and what kind of value.
#pragma once

#include <string_view>
#include <vector>

namespace drover::plans {

enum class ValueKind {
  text,
  flag,
  number,
  list,
  arguments,  // name=value items for a component
  labels,
  taints,
  file,  // a path, or as in Rancher the file's content
};

struct ConfigKey {
  std::string_view name;
  ValueKind kind = ValueKind::text;
  bool server_only = false;
  std::string_view only_runtime;  // empty where both have it

  bool exists_in(std::string_view runtime) const { return only_runtime.empty() || only_runtime == runtime; }
};

// By its exact name, or null.
const ConfigKey* find_config_key(std::string_view name);
std::vector<std::string_view> config_key_names();

// Whether a worker's config may hold it. K3s's agent exits on a key that it does not know; RKE2's skips it.
bool agent_takes(std::string_view name, std::string_view runtime);

// For a key that the hub sets and cluster.yaml must not: what to do instead. Otherwise empty.
std::string_view why_reserved(std::string_view name);

// Whether a server that differs from the others in this key cannot join them.
bool must_match_across_servers(std::string_view name);

}  // namespace drover::plans
