// Why a node waits, in words: the findings that only the hub can make.
#pragma once

#include <optional>

#include "hub/fleet/node.hpp"
#include "plans/ops/gate.hpp"

namespace drover::hub {

// The first blocking finding that is the node's own, and no echo of a notice. A restore stops nodes on purpose, so
// while one is running, neither its hold nor a symptom counts.
const model::Finding* own_cause(const Node& node, bool restoring = false);
// The finding says that a restore keeps RKE2 or K3s stopped.
bool is_restore_hold(const model::Finding& finding);

// `ahead` is the node that is waited for, where there is one. For a node that has joined, and so goes on working, it
// is a warning.
model::Finding waiting_finding(plans::ops::Reason reason, const Node* ahead, bool joined, bool restoring = false);
model::Finding role_missing_finding(const model::Roles& missing);
model::Finding no_workers_finding();
model::Finding unreachable_finding(const Node& server, const Node& joiner);

// Why the node can get no plan whatever the others do, if that is so.
std::optional<model::Finding> obstacle_of(const Node& node, bool has_cluster);

}  // namespace drover::hub
