// `drover-hub apply`: a file is checked against every node before it replaces the one in force.
#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "hub/api/admin.hpp"
#include "hub/api/apply_check.hpp"
#include "hub/api/snapshots.hpp"
#include "hub/api/starting.hpp"
#include "hub/ops/importer.hpp"
#include "hub/pace.hpp"

namespace drover::hub {
namespace {

struct Forecasting {
  TaskSemaphore at_once{64};
  TaskMutex rendering;
  Pace pace;
};

Task<> ask_for_forecast(Hub& hub, const Definition& definition, NodePtr node, Forecasting& shared,
                        ApplyReport& report) {
  const auto turn = co_await shared.at_once.lock();
  auto rendering = co_await shared.rendering.lock();
  co_await shared.pace.rest_if_due();
  const auto plan = hub.planner.preview(definition, *node).map([&](plans::Plan made) {
    return hub.fleet.ready_to_send(std::move(made));
  });
  rendering.reset();
  if (!plan) co_return;
  auto reply = co_await ask_to_prepare(node, **plan, false, 15s);
  if (!reply) {
    report.warnings.push_back("not checked on the host: " + reply.error().message);
  } else if (!reply->findings.empty()) {
    report.forecasts.push_back({node->name(), std::move(reply->findings)});
  }
}

// Each node that would restart is asked what it would fail on.
Task<> add_forecasts(Hub& hub, const Definition& definition, ApplyReport& report) {
  Forecasting shared;
  std::vector<Task<>> asking;
  for (const auto& [name, effect] : report.nodes) {
    for (const auto& node : hub.fleet.named(name)) {
      if (effect != PlanEffect::restart || !node->gets_plans() || !node->can(model::capability::prepare)) continue;
      asking.push_back(ask_for_forecast(hub, definition, node, shared, report));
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
  const auto& kept = hub.planner.history();
  // An apply may add and drop revisions while one is being parsed.
  for (auto next = kept.begin(); next != kept.end(); next = kept.upper_bound(history.revisions.back().revision)) {
    const auto number = next->first;
    const auto applied = next->second.applied;
    const auto applied_by = next->second.applied_by;
    const auto definition = co_await hub.planner.reopen(number);
    const auto nodes = std::ranges::count_if(hub.fleet.nodes(), [&](const NodePtr& node) {
      return node->stored.joined && node->stored.running_revision == number;
    });
    history.revisions.push_back({number, applied, applied_by, definition ? (*definition)->cluster.version.text : "",
                                 nodes, definition == hub.planner.in_force()});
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
  ClusterSource source{request.text, request.path, {}, text::shorten(text::one_line(request.requested_by), 64)};
  const auto parsed = co_await Definition::parse_aside(std::move(source));
  if (!parsed) co_return fail(parsed);
  const auto& definition = *parsed;
  std::set<std::string> architectures;
  for (const auto& node : hub.fleet.nodes()) {
    if (node->gets_plans()) architectures.insert(node->stored.spec.architecture);
  }
  for (const auto& architecture : architectures) co_await definition->look_up(architecture);
  ApplyCheck check(hub, *definition);
  co_await check.work_ahead();

  // Nothing is awaited from here on, so the file is checked against the nodes as they are when it takes effect.
  if (!request.dry_run && hub.planner.is_overtaken(ticket)) {
    co_return fail(Error{.message = "a later apply took effect while this file was being checked",
                         .remedy = "The later file stays in force. If this one is what you want, apply it again."});
  }
  if (const auto free = refuse_while_exclusive(hub); !free && !request.dry_run) co_return fail(free);
  auto checked = check.outcome();
  if (!checked) co_return fail(checked);
  auto& [report, refusals] = *checked;
  const bool refused = !refusals.empty() && !request.force;
  if (refused && !request.dry_run) co_return fail(refusals.front(), "the cluster in force is unchanged");

  auto& warnings = report.warnings;
  for (const auto& warning : definition->cluster.warnings) warnings.push_back(plans::to_string(warning));
  for (const auto& [architecture, files] : definition->releases) {
    if (!files) warnings.push_back(files.error().message + ". Until it can, those nodes get no new plan.");
  }
  for (const auto& refusal : refusals) {
    if (refused) report.refusals.push_back(refusal);
    if (!refused) warnings.push_back("forced: " + refusal.message);
  }
  if (hub.fleet.paused()) warnings.emplace_back("The hub is paused: nothing changes until drover-hub resume.");
  if (auto warning = snapshot_before(hub, definition->cluster, request.requested_by, request.dry_run))
    warnings.push_back(std::move(*warning));
  if (request.dry_run) {
    co_await add_forecasts(hub, *definition, report);
    co_return std::move(report);
  }
  end_learning(hub);
  hub.planner.put_in_force(definition, ticket);
  report.applied = true;
  report.revision = definition->revision;
  report.operation =
      hub.operations.replace_rollout(fmt::format("Roll out revision {}", definition->revision), request.requested_by);
  if (request.canary > 0) hub.operations.set_canary(*report.operation, request.canary);
  co_return std::move(report);
}

}  // namespace drover::hub
