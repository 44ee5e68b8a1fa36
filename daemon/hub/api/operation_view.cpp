#include "hub/api/operation_view.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "hub/ops/notices.hpp"
#include "hub/ops/survey.hpp"
#include "model/faults.hpp"

namespace drover::hub {
namespace {

using StagedSteps = std::multimap<int, StepView>;

// What the node's current step waits for: the pods or the error, or else the gate's reason.
std::string wait_of(const Node& node, bool restoring = false) {
  if (!node.observed.step_waits_for.empty()) return "Waiting: " + node.observed.step_waits_for;
  for (const auto& finding : node.desired.notice) {
    if (finding.code != faults::cluster::no_workers) return finding.summary;
  }
  const auto* cause = own_cause(node, restoring);
  if (cause != nullptr) return fmt::format("Blocked by {}: {}", cause->id(), cause->summary);
  return node.online() ? "" : "The node is offline.";
}

void add_steps(StagedSteps& views, const ops::Job& job, const NodePtr& node) {
  for (const auto& step : job.steps) {
    const bool current = node && !step.ended() && &step == &job.step();
    const bool awaits_etcd = current && job.at<ops::AwaitMemberGone>();
    views.emplace(step.stage, StepView{job.name, step.name(), step.state,
                                       awaits_etcd ? "Waiting: etcd still lists its member."
                                       : current   ? wait_of(*node, job.restores)
                                                   : step.note});
  }
}

std::vector<StepView> in_order(StagedSteps staged) {
  std::vector<StepView> steps;
  steps.reserve(staged.size());
  for (auto& [stage, step] : staged) steps.push_back(std::move(step));
  return steps;
}

}  // namespace

OperationView view_of(const Hub& hub, const ops::Operation& operation) {
  std::multimap<std::string_view, const ops::Job*> by_name;
  for (const auto& [id, job] : operation.jobs) by_name.emplace(job.name, &job);
  StagedSteps staged;
  for (const auto& [name, job] : by_name) add_steps(staged, *job, hub.fleet.with_id(job->node));
  OperationView view{ops::OperationInfo(operation), in_order(std::move(staged))};
  if (!operation.runs(ops::Kind::rollout)) return view;
  // A rollout also waits for the nodes that need no restart, or whose plans cannot be made yet. Those have no job.
  for (const auto& node : hub.fleet.nodes()) {
    const auto& stored = node->stored;
    if (!stored.joined || operation.jobs.contains(stored.id) || change_of(*node) == ops::Change::none) continue;
    view.steps.push_back(
        {node->name(), std::string(json::tag_of<ops::ApplyPlan>), ops::StepState::pending, wait_of(*node)});
  }
  std::ranges::stable_sort(view.steps, {}, &StepView::node);
  return view;
}

std::vector<StepView> planned_steps(const std::vector<ops::Job>& jobs) {
  StagedSteps staged;
  for (const auto& job : jobs) add_steps(staged, job, nullptr);
  return in_order(std::move(staged));
}

}  // namespace drover::hub
