// `drover-hub apply`: a file is checked against every node before it replaces the one in force.
#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "hub/api/admin.hpp"
#include "hub/api/snapshots.hpp"
#include "hub/api/starting.hpp"
#include "hub/ops/importer.hpp"
#include "hub/ops/survey.hpp"
#include "plans/ops/upkeep.hpp"
#include "plans/ops/versions.hpp"
#include "plans/rke2/diff.hpp"
#include "plans/rke2/guards.hpp"

namespace drover::hub {
namespace {

// Nodes are compared with what they run, not with the file in force: going back to that needs no --force, and a
// second upgrade cannot overtake the first.
class Risks {
 public:
  Risks(const Hub& hub, const plans::Cluster& next) : next_(next) {
    std::map<std::int64_t, std::vector<model::NodeSpec>> running;
    std::set<std::pair<std::int64_t, std::string>> versions;
    for (const auto& node : hub.fleet.nodes()) {
      const auto& stored = node->stored;
      if (!stored.joined) continue;
      running[stored.running_revision].push_back(stored.spec);
      // A node in mid-upgrade has the new program before it has shown that it can run it.
      const bool upgrading =
          stored.running_revision != stored.given_revision && !node->has_outcome(model::Outcome::held);
      versions.emplace(stored.running_revision, upgrading ? "" : stored.runtime_version);
    }
    check_name(hub);
    for (const auto& [number, specs] : running) {
      const auto before = hub.planner.revision(number);
      if (!before) {
        refusals.push_back(
            {.message = "what some nodes run cannot be compared with this file: " + before.error().message,
             .remedy = "Compare the two files yourself, and add --force."});
        continue;
      }
      earlier_[number] = *before;
      compare((*before)->cluster, specs);
    }
    for (const auto& [number, observed] : versions) {
      if (!earlier_.contains(number)) continue;
      const auto version = plans::parse_kubernetes_version(observed).value_or(earlier_[number]->cluster.version);
      if (const auto allowed = ops::check_upgrade(version, next.version); !allowed) refusals.push_back(allowed.error());
    }
  }

  bool would_hold(const Node& node) const {
    const auto before = earlier_.find(node.stored.running_revision);
    if (!any_holds_ || !node.stored.joined || before == earlier_.end()) return false;
    return std::ranges::any_of(plans::guarded_changes(before->second->cluster, next_, {node.stored.spec}),
                               &plans::GuardedChange::holds);
  }

  std::vector<Error> refusals;
  std::vector<std::string> warnings;

 private:
  void check_name(const Hub& hub) {
    const auto& in_force = hub.planner.in_force();
    const auto has_plan = [](const NodePtr& node) { return node->stored.given != nullptr; };
    if (!in_force || in_force->cluster.name.empty() || next_.name.empty() || in_force->cluster.name == next_.name ||
        std::ranges::none_of(hub.fleet.nodes(), has_plan)) {
      return;
    }
    refusals.push_back(
        {.message = fmt::format("this file is for the cluster '{}', and this hub's is '{}'", next_.name,
                                in_force->cluster.name),
         .remedy = "Check that it is the right file and the right hub. To rename the cluster, add --force."});
  }

  void compare(const plans::Cluster& before, const std::vector<model::NodeSpec>& specs) {
    const auto changes = plans::guarded_changes(before, next_, specs);
    if (const auto allowed = plans::refuse_held_changes(changes); !allowed) {
      refusals.push_back(allowed.error());
      any_holds_ = true;
    }
    for (const auto& change : changes) {
      if (!change.holds) warnings.push_back(plans::to_string(change));
    }
  }

  const plans::Cluster& next_;
  std::map<std::int64_t, std::shared_ptr<Definition>> earlier_;
  bool any_holds_ = false;
};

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

// The nodes come in the order in which they would go.
Result<ApplyReport> preview(Hub& hub, const Definition& definition, const Risks& risks) {
  ApplyReport report;
  std::map<std::string, std::size_t> places;
  const Survey survey(hub);
  for (const auto index : ops::rolling_order(survey.view.members)) {
    const auto& node = survey.nodes[index];
    if (node->stored.imported && stays_as_found(*node, definition.cluster)) {
      report.nodes.push_back({node->name(), node->awaits_import() ? PlanEffect::not_started : PlanEffect::none});
      continue;
    }
    const auto plan = hub.planner.preview(definition, *node);
    if (!plan) return fail(plan, "for " + node->name());
    const auto before = node->stored.given ? hub.planner.plan_in_effect(*node) : plan;
    if (!before) return fail(before, "reading the plan of " + node->name());
    const auto diff = diff_without_stamps(*before, *plan);
    const auto effect = risks.would_hold(*node)                  ? PlanEffect::hold
                        : !node->stored.given                    ? PlanEffect::not_started
                        : diff.restarts || node->stored.imported ? PlanEffect::restart
                        : *before == *plan                       ? PlanEffect::none
                                                                 : PlanEffect::change;
    report.nodes.push_back({node->name(), effect});
    if (diff.changes.empty()) continue;
    const auto [place, is_new] = places.emplace(json::dump(json::encode(diff)), report.changes.size());
    if (is_new) report.changes.push_back({diff});
    report.changes[place->second].nodes.push_back(node->name());
  }
  return report;
}

Task<> ask_for_forecast(Hub& hub, const Definition& definition, NodePtr node, TaskSemaphore& at_once,
                        ApplyReport& report) {
  const auto turn = co_await at_once.lock();
  const auto plan = hub.planner.preview(definition, *node);
  if (!plan) co_return;
  model::Prepare request{plans::serialize(*plan)};
  auto reply = co_await ask(node, std::move(request), 15s);
  if (!reply) {
    report.warnings.push_back("not checked on the host: " + reply.error().message);
  } else if (!reply->findings.empty()) {
    report.forecasts.push_back({node->name(), std::move(reply->findings)});
  }
}

// Each node that would restart is asked what it would fail on.
Task<> add_forecasts(Hub& hub, const Definition& definition, ApplyReport& report) {
  TaskSemaphore at_once(64);
  std::vector<Task<>> asking;
  for (const auto& [name, effect] : report.nodes) {
    for (const auto& node : hub.fleet.named(name)) {
      if (effect != PlanEffect::restart || !node->gets_plans() || !node->can(model::capability::prepare)) continue;
      asking.push_back(ask_for_forecast(hub, definition, node, at_once, report));
    }
  }
  co_await all_of(std::move(asking));
  std::ranges::sort(report.forecasts, {}, &NodeForecast::node);
}

Result<ClusterSource> kept_revision(const Hub& hub, std::int64_t number) {
  const auto found = hub.planner.history().find(number);
  if (found != hub.planner.history().end()) return found->second;
  return bad_input(fmt::format("the hub has no revision {} of cluster.yaml", number),
                   "See: drover-hub cluster history");
}

}  // namespace

Task<Result<ClusterFile>> handle(Hub& hub, ShowCluster request) {
  if (const auto defined = require_cluster(hub); !defined) co_return fail(defined);
  const auto number = request.revision == 0 ? hub.planner.in_force()->revision : request.revision;
  co_return kept_revision(hub, number).map([&](const ClusterSource& source) {
    return ClusterFile{number, Secret(source.text)};
  });
}

Task<Result<ClusterHistory>> handle(Hub& hub, ListRevisions) {
  ClusterHistory history;
  for (const auto& [number, source] : hub.planner.history()) {
    const auto definition = hub.planner.revision(number);
    const auto nodes = std::ranges::count_if(hub.fleet.nodes(), [&](const NodePtr& node) {
      return node->stored.joined && node->stored.running_revision == number;
    });
    history.revisions.push_back({number, source.applied, source.applied_by,
                                 definition ? (*definition)->cluster.version.text : "", nodes,
                                 definition == hub.planner.in_force()});
  }
  co_return history;
}

Task<Result<ApplyReport>> handle(Hub& hub, RollBack request) {
  const auto& history = hub.planner.history();
  if (request.revision == 0 && history.size() < 2) {
    co_return fail(
        Error{.message = "the hub has no earlier cluster.yaml", .remedy = "See: drover-hub cluster history"});
  }
  const auto source = kept_revision(hub, request.revision == 0 ? std::next(history.rbegin())->first : request.revision);
  if (!source) co_return fail(source);
  ApplyCluster apply{source->text, source->path, request.dry_run, request.force, request.requested_by, request.canary};
  co_return co_await handle(hub, std::move(apply));
}

Task<Result<ApplyReport>> handle(Hub& hub, ApplyCluster request) {
  const auto ticket = hub.planner.take_ticket();
  if (request.canary < 0) co_return bad_input("the number of canaries must not be negative");
  const auto parsed =
      Definition::parse({request.text, request.path, {}, text::shorten(text::one_line(request.requested_by), 64)});
  if (!parsed) co_return fail(parsed);
  const auto& definition = *parsed;
  std::set<std::string> architectures;
  for (const auto& node : hub.fleet.nodes()) {
    if (node->gets_plans()) architectures.insert(node->stored.spec.architecture);
  }
  for (const auto& architecture : architectures) co_await definition->look_up(architecture);

  // Nothing is awaited from here on, so the file is checked against the nodes as they are when it takes effect.
  if (!request.dry_run && hub.planner.is_overtaken(ticket)) {
    co_return fail(Error{.message = "a later apply took effect while this file's release was being looked up",
                         .remedy = "The later file stays in force. If this one is what you want, apply it again."});
  }
  if (const auto free = refuse_while_exclusive(hub); !free && !request.dry_run) co_return fail(free);
  Risks risks(hub, definition->cluster);
  auto report = preview(hub, *definition, risks);
  if (!report) co_return report;
  const bool refused = !risks.refusals.empty() && !request.force;
  if (refused && !request.dry_run) co_return fail(risks.refusals.front(), "the cluster in force is unchanged");

  auto& warnings = report->warnings = std::move(risks.warnings);
  for (const auto& warning : definition->cluster.warnings) warnings.push_back(plans::to_string(warning));
  for (const auto& [architecture, files] : definition->releases) {
    if (!files) warnings.push_back(files.error().message + ". Until it can, those nodes get no new plan.");
  }
  for (const auto& refusal : risks.refusals) {
    if (refused) report->refusals.push_back(refusal);
    if (!refused) warnings.push_back("forced: " + refusal.message);
  }
  if (hub.fleet.paused()) warnings.emplace_back("The hub is paused: nothing changes until drover-hub resume.");
  if (auto warning = snapshot_before(hub, definition->cluster, request.requested_by, request.dry_run))
    warnings.push_back(std::move(*warning));
  if (request.dry_run) {
    co_await add_forecasts(hub, *definition, *report);
    co_return report;
  }
  end_learning(hub);
  hub.planner.put_in_force(definition, ticket);
  report->applied = true;
  report->revision = definition->revision;
  report->operation =
      hub.operations.replace_rollout(fmt::format("Roll out revision {}", definition->revision), request.requested_by);
  if (request.canary > 0) hub.operations.set_canary(*report->operation, request.canary);
  co_return report;
}

}  // namespace drover::hub
