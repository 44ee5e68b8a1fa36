// What is shown of a node: the same for every command and viewer. docs/reference/hub.md lists the keys.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/codec.hpp"
#include "hub/fleet/health.hpp"
#include "model/messages.hpp"
#include "model/node_spec.hpp"

namespace drover::hub {

// How much a node needs an operator, the most first.
BOOST_DEFINE_ENUM_CLASS(Standing, stalled, offline, waiting, working, ready)
// Where a node is in an operation that has taken it out. A restart with no drain is only `updating`.
BOOST_DEFINE_ENUM_CLASS(Turn, draining, drained, updating, returning)

struct NodeSummary {
  std::string name;
  std::string id;
  std::string cluster;
  model::Roles roles;
  bool report_only = false;
  std::string address;
  std::string version;
  std::optional<bool> online;  // unknown for a node that is read from Rancher
  bool revoked = false;
  TimePoint last_seen;
  Standing standing = Standing::working;
  Open<model::Stage> stage;
  TimePoint since;
  std::string activity;
  std::optional<model::StepChange> step;
  std::string plan;
  bool joined = false;
  bool up_to_date = false;
  std::optional<Turn> turn;
  std::string waits_for;
  std::string root_cause;
  std::vector<model::Finding> findings;
  bool removed = false;
  std::string runtime_version;  // as the node has observed it
  bool maintenance = false;
  std::optional<bool> cordoned;
  bool reboot_required = false;

  // "name", or "cluster/name".
  std::string qualified_name() const { return cluster.empty() ? name : cluster + "/" + name; }
};
DROVER_JSON(NodeSummary,
            (name, id, cluster, roles, report_only, address, version, online, revoked, last_seen, standing, stage,
             since, activity, step, plan, joined, up_to_date, turn, waits_for, root_cause, findings, removed,
             runtime_version, maintenance, cordoned, reboot_required),
            .required = "id standing", .omit_empty = "removed",
            .null_empty = "cluster plan waits_for root_cause runtime_version")

struct NodeDetails : NodeSummary {
  std::vector<model::StepState> steps;
  std::vector<model::ProbeState> probes;
  std::string architecture;
  model::Labels labels;
  std::vector<model::Taint> taints;
  TimePoint enrolled;
  std::string server;
  std::string given_plan;
  std::string delivery;
  std::optional<model::PlanResult> result;
  std::optional<std::vector<json::Object>> output;  // its last output events, as it sent them
  std::optional<model::Observation> observed;       // none while it is offline
};
DROVER_JSON_DERIVED(NodeDetails, (NodeSummary),
                    (steps, probes, architecture, labels, taints, enrolled, server, given_plan, delivery, result,
                     output, observed),
                    .omit_empty = "output", .null_empty = "server given_plan delivery")

struct NodeList {
  bool paused = false;
  std::vector<NodeSummary> nodes;
  std::optional<Health> health;  // in a watch, only when it has changed
};
DROVER_JSON(NodeList, (paused, nodes, health), .required = "nodes", .omit_empty = "health")

}  // namespace drover::hub
