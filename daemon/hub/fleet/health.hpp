// How each cluster and each operation is doing. Every view and the metrics show this, and docs/reference/fleet.md lists
// the keys.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/codec.hpp"
#include "model/node_spec.hpp"

namespace drover::hub {

class Fleet;

// Nothing has been observed of those that neither answer nor fail.
struct Answers {
  std::int64_t total = 0;
  std::int64_t answering = 0;
  std::int64_t failing = 0;

  std::int64_t unknown() const { return total - answering - failing; }
  bool operator==(const Answers&) const = default;
};
DROVER_JSON(Answers, (total, answering, failing))

// `at_risk`: it holds, and the loss of one more member may end it.
BOOST_DEFINE_ENUM_CLASS(Quorum, unknown, lost, at_risk, safe)

struct ClusterHealth {
  std::string cluster;  // empty for the hub's own
  Answers api_servers;
  std::optional<bool> api_answers;  // by any node's account, a worker's included
  Answers etcd_members;             // those that vote
  Quorum quorum = Quorum::unknown;
  bool snapshots_known = false;
  TimePoint newest_snapshot;
  TimePoint certificates_expire;  // the first of them
  std::string certificates_node;
  model::Roles certificates_roles;
  bool operator==(const ClusterHealth&) const = default;
};
DROVER_JSON(ClusterHealth,
            (cluster, api_servers, api_answers, etcd_members, quorum, snapshots_known, newest_snapshot,
             certificates_expire, certificates_node, certificates_roles),
            .null_empty = "cluster certificates_node")

// The node at which an operation has halted or failed.
struct Holdup {
  std::string node;
  model::Roles roles;
  std::string reason;
  bool operator==(const Holdup&) const = default;
};
DROVER_JSON(Holdup, (node, roles, reason))

struct OperationProgress {
  std::int64_t id = 0;
  std::string kind;
  std::string description;
  std::string requested_by;
  std::string state;
  TimePoint created;
  TimePoint ended;
  std::int64_t nodes = 0;
  std::int64_t done = 0;
  std::vector<std::string> under_way;  // the first few, each as "node: step"
  bool halted = false;
  std::optional<Holdup> holdup;

  bool failed() const { return state == "failed"; }
  bool operator==(const OperationProgress&) const = default;
};
DROVER_JSON(OperationProgress,
            (id, kind, description, requested_by, state, created, ended, nodes, done, under_way, halted, holdup))

struct Health {
  std::vector<ClusterHealth> clusters;
  std::vector<OperationProgress> operations;
  bool operator==(const Health&) const = default;
};
DROVER_JSON(Health, (clusters, operations))

// By name, from what the nodes that are online say now.
std::vector<ClusterHealth> health_of_clusters(const Fleet& fleet);

}  // namespace drover::hub
