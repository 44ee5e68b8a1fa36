#include "hub/api/apply_check.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "hub/ops/survey.hpp"
#include "hub/pace.hpp"
#include "plans/ops/upkeep.hpp"
#include "plans/ops/versions.hpp"
#include "plans/rke2/diff.hpp"

namespace drover::hub {
namespace {

// Nodes change while a pass runs, as in a rollout, and each further pass takes only those.
constexpr int passes_ahead = 3;

// Each node has stamps of its own, which would set apart changes that are otherwise the same.
plans::PlanDiff diff_without_stamps(plans::Plan before, const plans::Plan& after) {
  const bool both_run = before.runtime && after.runtime;
  const bool restamped = both_run && before.runtime->restart_stamp != after.runtime->restart_stamp;
  if (both_run) before.runtime->restart_stamp = after.runtime->restart_stamp;
  auto diff = plans::diff_plans(before, after);
  diff.restarts = diff.restarts || restamped;
  return diff;
}

bool stays_as_found(const Node& node, const plans::Cluster& cluster) {
  if (node.awaits_import()) return true;
  const auto found = cluster_as_found(node);
  return !found || plans::give_the_same(*found, cluster, node.stored.spec);
}

}  // namespace

Task<> ApplyCheck::work_ahead() {
  Pace pace;
  for (int pass = 0; pass < passes_ahead; ++pass) {
    const auto nodes = hub_.fleet.nodes();
    for (const auto& node : nodes) {
      if (const auto revision = node->stored.running_revision; node->stored.joined && !earlier_.contains(revision)) {
        auto reopened = co_await hub_.planner.reopen(revision);
        earlier_.emplace(revision, std::move(reopened));
      }
      if (!preview_of(*node).effect) co_return;
      co_await pace.rest_if_due();
    }
  }
}

Result<ApplyCheck::Outcome> ApplyCheck::outcome() {
  Outcome outcome;
  auto& report = outcome.report;
  std::map<const plans::PlanDiff*, std::size_t> places;
  const Survey survey(hub_);
  for (const auto index : ops::rolling_order(survey.view.members)) {
    const auto& node = survey.nodes[index];
    const auto& preview = preview_of(*node);
    if (!preview.effect) return fail(preview.effect);
    report.nodes.push_back({node->name(), *preview.effect});
    if (preview.diff == nullptr) continue;
    const auto [place, is_new] = places.emplace(preview.diff, report.changes.size());
    if (is_new) report.changes.push_back({*preview.diff});
    report.changes[place->second].nodes.push_back(node->name());
  }
  check_name(outcome);
  check_guards(outcome);
  check_versions(outcome);
  return outcome;
}

const ApplyCheck::Preview& ApplyCheck::preview_of(const Node& node) {
  const auto& stored = node.stored;
  Basis basis{hub_.planner.generation(),
              stored.spec,
              stored.given,
              stored.join_url,
              stored.rejoins,
              stored.imported,
              stored.joined ? std::optional(stored.running_revision) : std::nullopt};
  auto& preview = previews_[stored.id];
  if (preview.basis == basis) return preview;
  preview = {std::move(basis)};
  if (stored.joined) {
    const auto& before = earlier(stored.running_revision);
    if (before) preview.guarded = plans::guarded_changes((*before)->cluster, next_.cluster, {stored.spec});
  }
  if (node.gets_plans()) preview.effect = compare_plans(node, preview);
  return preview;
}

Result<PlanEffect> ApplyCheck::compare_plans(const Node& node, Preview& preview) {
  if (node.stored.imported && stays_as_found(node, next_.cluster)) {
    return node.awaits_import() ? PlanEffect::not_started : PlanEffect::none;
  }
  const auto plan = hub_.planner.preview(next_, node);
  if (!plan) return fail(plan, "for " + node.name());
  const auto before = node.stored.given ? hub_.planner.plan_in_effect(node) : plan;
  if (!before) return fail(before, "reading the plan of " + node.name());
  const auto diff = diff_without_stamps(*before, *plan);
  if (!diff.changes.empty()) preview.diff = &diffs_.try_emplace(json::dump(json::encode(diff)), diff).first->second;
  if (std::ranges::any_of(preview.guarded, &plans::GuardedChange::holds)) return PlanEffect::hold;
  if (!node.stored.given) return PlanEffect::not_started;
  if (diff.restarts || node.stored.imported) return PlanEffect::restart;
  return *before == *plan ? PlanEffect::none : PlanEffect::change;
}

const Result<std::shared_ptr<Definition>>& ApplyCheck::earlier(std::int64_t revision) {
  if (!earlier_.contains(revision)) earlier_.emplace(revision, hub_.planner.revision(revision));
  return earlier_.at(revision);
}

void ApplyCheck::check_name(Outcome& outcome) const {
  const auto& in_force = hub_.planner.in_force();
  const auto& name = next_.cluster.name;
  const auto has_plan = [](const NodePtr& node) { return node->stored.given != nullptr; };
  if (!in_force || in_force->cluster.name.empty() || name.empty() || in_force->cluster.name == name ||
      std::ranges::none_of(hub_.fleet.nodes(), has_plan)) {
    return;
  }
  outcome.refusals.push_back(
      {.message =
           fmt::format("this file is for the cluster '{}', and this hub's is '{}'", name, in_force->cluster.name),
       .remedy = "Check that it is the right file and the right hub. To rename the cluster, add --force."});
}

void ApplyCheck::check_guards(Outcome& outcome) {
  std::map<std::int64_t, std::vector<plans::GuardedChange>> by_revision;
  for (const auto& node : hub_.fleet.nodes()) {
    if (!node->stored.joined) continue;
    auto& changes = by_revision[node->stored.running_revision];
    for (const auto& change : preview_of(*node).guarded) {
      if (std::ranges::find(changes, change) == changes.end()) changes.push_back(change);
    }
  }
  for (const auto& [revision, changes] : by_revision) {
    if (const auto& before = earlier(revision); !before) {
      outcome.refusals.push_back(
          {.message = "what some nodes run cannot be compared with this file: " + before.error().message,
           .remedy = "Compare the two files yourself, and add --force."});
    }
    if (const auto allowed = plans::refuse_held_changes(changes); !allowed) outcome.refusals.push_back(allowed.error());
    for (const auto& change : changes) {
      if (!change.holds) outcome.report.warnings.push_back(plans::to_string(change));
    }
  }
}

void ApplyCheck::check_versions(Outcome& outcome) {
  std::set<std::pair<std::int64_t, std::string>> versions;
  for (const auto& node : hub_.fleet.nodes()) {
    const auto& stored = node->stored;
    // A node in mid-upgrade has the new program before it has shown that it can run it.
    const bool upgrading = stored.running_revision != stored.given_revision && !node->has_outcome(model::Outcome::held);
    if (stored.joined) versions.emplace(stored.running_revision, upgrading ? "" : stored.runtime_version);
  }
  for (const auto& [revision, observed] : versions) {
    const auto& before = earlier(revision);
    if (!before) continue;
    const auto version = plans::parse_kubernetes_version(observed).value_or((*before)->cluster.version);
    const auto allowed = ops::check_upgrade(version, next_.cluster.version);
    if (!allowed) outcome.refusals.push_back(allowed.error());
  }
}

}  // namespace drover::hub
