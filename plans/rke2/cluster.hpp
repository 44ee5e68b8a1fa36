// cluster.yaml: what a whole cluster should be, in Rancher's words. See docs/reference/cluster-yaml.md.
#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "base/secret.hpp"
#include "model/node_spec.hpp"
#include "plans/rke2/config.hpp"
#include "plans/rke2/problem.hpp"
#include "plans/rke2/version.hpp"

namespace drover::plans {

// "3" or "10%"; "0" is no limit.
struct Concurrency {
  int amount = 1;
  bool percent = false;

  // How many of `nodes` may change at once: a percentage rounds up, and it is never less than 1.
  int of(int nodes) const;
  bool operator==(const Concurrency&) const = default;
};

struct DrainOptions {
  bool enabled = false;
  bool force = false;  // also pods that no controller owns
  bool ignore_daemon_sets = true;
  bool ignore_errors = false;
  bool delete_empty_dir_data = false;
  bool disable_eviction = false;
  std::chrono::seconds grace_period{-1};  // negative: each pod's own
  std::chrono::seconds timeout{120};      // 0: no limit
  std::chrono::seconds skip_wait_for_delete_timeout{0};
  bool operator==(const DrainOptions&) const = default;
};

struct UpgradeStrategy {
  Concurrency control_plane_concurrency;
  Concurrency worker_concurrency;
  DrainOptions control_plane_drain;
  DrainOptions worker_drain;
  // How long a restarted node must stay well before it counts as back.
  std::chrono::seconds server_settle_time{30};
  std::chrono::seconds worker_settle_time{10};
  bool operator==(const UpgradeStrategy&) const = default;
};

// A Kubernetes label selector. One with no requirements matches every node.
struct LabelSelector {
  enum class Operator { in, not_in, exists, does_not_exist };
  struct Requirement {
    std::string key;
    Operator test = Operator::in;
    std::vector<std::string> values;
    bool operator==(const Requirement&) const = default;
  };
  std::vector<Requirement> requirements;

  bool matches(const model::Labels& labels) const;
  bool operator==(const LabelSelector&) const = default;
};

// Selectors see these, set to "true", beside a node's own labels.
namespace role_label {
inline constexpr std::string_view etcd = "rke.cattle.io/etcd-role";
inline constexpr std::string_view control_plane = "rke.cattle.io/control-plane-role";
inline constexpr std::string_view worker = "rke.cattle.io/worker-role";
}  // namespace role_label

// machineGlobalConfig, or one item of machineSelectorConfig.
struct ConfigLayer {
  LabelSelector selector;
  std::vector<std::pair<std::string, Setting>> entries;  // in the file's order; a key may end in "+"

  // A setting with no values takes its key away.
  void apply_to(Config& config) const;
  bool operator==(const ConfigLayer&) const = default;
};

struct EnvironmentVariable {
  std::string name;
  Secret value;  // a proxy's URL may hold a password
  bool operator==(const EnvironmentVariable&) const = default;
};

// A file that is the same on every node that gets it.
struct ClusterFile {
  std::string path;
  Secret content;
  bool operator==(const ClusterFile&) const = default;
};

struct Cluster {
  std::string name;  // metadata.name of an export, or `name`; may be empty
  KubernetesVersion version;
  std::string artifacts;             // a folder or a URL, as written; empty for the release page
  std::string registration_address;  // a load balancer's name or address, in front of the servers; may be empty
  std::vector<ConfigLayer> layers;   // the etcd settings, the global config, then the selectors
  UpgradeStrategy upgrade_strategy;
  std::vector<EnvironmentVariable> agent_env_vars;
  std::vector<ClusterFile> registry_files;  // registries.yaml and the certificates that it names
  std::vector<ClusterFile> manifests;       // for servers; paths are relative to <data-dir>/server/manifests
  Problems warnings;
};

// Reads and checks it. An error is bad input with the code plan.invalid or kubelet.*, and starts with "file:line: ".
Result<Cluster> parse_cluster(std::string_view source, std::string_view file_name = "cluster.yaml");

// For a file that a hub has accepted before, perhaps in an earlier release: it is spared the checks that have come
// since.
Result<Cluster> reopen_cluster(std::string_view source, std::string_view file_name = "cluster.yaml");

// Every problem, fatal or not, in the file's order.
Problems check_cluster(std::string_view source, std::string_view file_name = "cluster.yaml");

// What the cluster's layers give this node. A worker's plan leaves out the keys that only servers take.
Config config_for(const Cluster& cluster, const model::NodeSpec& node);

// Where plans put the files that the config names: /etc/rancher/rke2/drover
std::string own_files_directory(std::string_view runtime);

}  // namespace drover::plans
