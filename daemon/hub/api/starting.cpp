#include "hub/api/starting.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "hub/api/operation_view.hpp"
#include "model/faults.hpp"
#include "plans/ops/gate.hpp"

namespace drover::hub {
namespace {

Failure conflict_with(const ops::Operation& other, const std::string& where = {}) {
  const bool runs = other.state == ops::State::running;
  return fail(Error{
      .message = fmt::format("operation {} ({}) is under way{}", other.id, other.description, where),
      .remedy =
          runs ? fmt::format("Wait for it: drover-hub ops follow {0}. Or stop it: drover-hub ops cancel {0}", other.id)
               : fmt::format("Wait until it has put its nodes in order: drover-hub ops show {}", other.id)});
}

}  // namespace

Status refuse_while_exclusive(const Hub& hub) {
  for (const auto kind : {ops::Kind::restore, ops::Kind::token}) {
    if (const auto* other = hub.operations.running(kind)) return conflict_with(*other);
  }
  return {};
}

Status refuse_while_any_runs(const Hub& hub) {
  for (const auto& other : hub.operations.open()) {
    if (other.state == ops::State::running) return conflict_with(other);
  }
  return {};
}

Status refuse_if_taken(const Hub& hub, const Node& node, ops::Kind kind) {
  const bool cures = ops::can_cure(kind);
  for (const auto& other : hub.operations.open()) {
    const auto found = other.jobs.find(node.stored.id);
    const auto* job = found == other.jobs.end() || found->second.finished() ? nullptr : &found->second;
    if (cures && job != nullptr && job->at<ops::AwaitHealthy>()) continue;
    if (other.runs(ops::Kind::restore) || other.runs(ops::Kind::token)) return conflict_with(other);
    if (job == nullptr) continue;
    const bool waits = !job->begun && !job->occupies_agent() && other.kind != kind && other.kind != ops::Kind::removal;
    if (!waits || (!cures && kind != ops::Kind::uncordon)) return conflict_with(other, " on " + node.name());
  }
  return {};
}

Status require_cluster(const Hub& hub) {
  if (hub.planner.in_force()) return {};
  return fail(Error{.code = faults::cluster::undefined, .message = "the hub has no cluster.yaml"});
}

Result<NodePtr> managed_node(const Hub& hub, const std::string& name) {
  auto node = hub.fleet.find(name);
  if (!node || !(*node)->stored.report_only) return node;
  return fail(Error{.message = fmt::format("{} only reports to this hub", (*node)->name()),
                    .remedy = "Its plans come from Rancher: change it there."});
}

Status require_agent(const Node& node, const char* capability) {
  if (!node.online()) {
    return fail(Error{.message = node.name() + " is offline", .remedy = "On that node, run: drover why"});
  }
  if (capability == nullptr || node.can(capability)) return {};
  return fail(Error{.code = faults::cluster::agent_too_old,
                    .message = fmt::format("drover {} on {} is too old for this: it lacks the capability '{}'",
                                           text::one_line(node.stored.version), node.name(), capability),
                    .remedy = "Upgrade drover there, with drover upgrade or from its package."});
}

Started start_operation(Hub& hub, const Start& request, ops::Kind kind, const std::string& description,
                        std::vector<ops::Job> jobs, Started report) {
  report.message = description;
  report.steps = planned_steps(jobs);
  if (hub.fleet.paused()) report.warnings.emplace_back("The hub is paused: nothing changes until drover-hub resume.");
  if (!request.dry_run)
    report.operation = hub.operations.start(kind, description, request.requested_by, std::move(jobs));
  return report;
}

}  // namespace drover::hub
