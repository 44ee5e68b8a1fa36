// `drover-hub snapshot restore`: the file, its token, its version and the nodes are checked before anything stops.
#include <algorithm>

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "hub/api/admin.hpp"
#include "hub/api/snapshots.hpp"
#include "hub/api/starting.hpp"
#include "hub/ops/hub_steps.hpp"
#include "hub/ops/notices.hpp"
#include "hub/ops/survey.hpp"
#include "plans/ops/upkeep.hpp"

namespace drover::hub {
namespace {

Result<NodePtr> choose_target(const Hub& hub, const std::string& name) {
  const auto free = require_cluster(hub).and_then([&] { return refuse_while_any_runs(hub); });
  if (!free) return fail(free);
  if (!name.empty()) {
    auto node = hub.fleet.find(name);
    if (!node) return node;
    if (!(*node)->gets_plans() || !(*node)->roles().etcd)
      return bad_input((*node)->name() + " is no etcd node of this hub");
    return require_agent(**node, model::capability::snapshots).map([&] { return *node; });
  }
  if (const auto servers = snapshot_servers(hub); !servers.empty()) return servers.front();
  for (const auto& node : hub.fleet.nodes()) {
    if (node->gets_plans() && node->roles().etcd && node->online())
      return fail(require_agent(*node, model::capability::snapshots));
  }
  return fail(Error{.message = "no etcd node is online",
                    .remedy = "Join a new host with what this prints, and run the restore again: drover-hub "
                              "join-command --etcd --controlplane"});
}

Result<ops::UpdateHub> choose_tokens(const Hub& hub, const StartRestore& request, const model::StagedSnapshot& snapshot,
                                     Started& report) {
  if (const auto token = token_of(hub, snapshot)) {
    if (token->reveal() != hub.store.setting("server-token")) {
      report.warnings.emplace_back(
          "The snapshot is from before a rotation, so the server token goes back to the one of that time. Rotate it "
          "again afterwards.");
    }
    return ops::UpdateHub{.server_token = *token};
  }
  const bool has_token = request.kit && opens_with(snapshot, request.kit->token);
  if (has_token && request.adopt_tokens) return ops::UpdateHub{0, request.kit->token, request.kit->agent_token};
  return bad_input(
      fmt::format("{} is of another cluster: it is under none of the tokens that this hub has had", request.name),
      has_token ? "If this hub replaces the lost hub of that cluster, add --adopt-tokens."
                : "Check that it is the right file and the right hub. A new hub needs the .restore.json that was "
                  "fetched with it.");
}

// 0 where the cluster.yaml in force will do. An API server must not read data that another minor version has left.
Result<std::int64_t> choose_revision(const Hub& hub, const model::StagedSnapshot& snapshot, Started& report) {
  const auto& running = hub.planner.in_force()->cluster.version;
  const auto taken = plans::parse_kubernetes_version(snapshot.version);
  if (!taken) {
    report.warnings.push_back(
        fmt::format("The snapshot's version is not known. It is restored under {}.", running.text));
    return 0;
  }
  const auto fits = [&](const plans::KubernetesVersion& version) {
    return version.runtime == taken->runtime && version.minor == taken->minor;
  };
  if (fits(running)) return 0;
  const auto& history = hub.planner.history();
  for (auto each = history.rbegin(); each != history.rend() && taken->runtime == running.runtime; ++each) {
    const auto earlier = hub.planner.revision(each->first);
    if (!earlier || !fits((*earlier)->cluster.version)) continue;
    report.warnings.push_back(
        fmt::format("The snapshot is of {}, so revision {} of cluster.yaml is put in force again, and every node goes "
                    "from {} to {}.",
                    taken->text, each->first, running.text, (*earlier)->cluster.version.text));
    return each->first;
  }
  return bad_input(
      fmt::format("the snapshot is of {}, and the cluster.yaml in force has {}", taken->text, running.text),
      "Pause the hub, apply a cluster.yaml of the snapshot's version with --force, and cancel its rollout. Then start "
      "the restore, and resume.");
}

// A server that the hub cannot stop would go on as a second cluster.
Status refuse_if_still_running(const Survey& survey, const Node& lost) {
  const bool api_answers = std::ranges::any_of(survey.view.members, &ops::Member::offers_api);
  for (const auto& node : survey.nodes) {
    const auto& latest = node->observed.latest;
    if (!node->online() || !latest) continue;
    const auto is_alive = [&](const model::EtcdMember& member) {
      return member.answers && member.node() == lost.node_name();
    };
    const bool in_etcd = latest->etcd && std::ranges::any_of(latest->etcd->members, is_alive);
    if (!in_etcd && (api_answers || !lost.roles().control_plane || latest->reaches_api != true)) continue;
    return fail(Error{
        .message = fmt::format("{} is offline, so the hub cannot stop it, and {} still reaches {}", lost.name(),
                               node->name(), in_etcd ? "its etcd" : "an API server"),
        .remedy =
            "Bring its agent back, or shut the host down. If it has only just gone, run this again in a minute."});
  }
  return {};
}

bool is_held(const Node& node) {
  return std::ranges::any_of(node.observed.state.findings, is_restore_hold);
}

Status check_participant(const Node& node, const plans::Cluster& cluster) {
  if (auto able = require_agent(node, model::capability::snapshots); !able) return able;
  if (!node.stored.imported) return {};
  const auto found = cluster_as_found(node);
  if (found && plans::give_the_same(*found, cluster, node.stored.spec)) return {};
  return fail(Error{
      .message =
          node.name() + " runs as it was imported, and a restore would give it the different config of cluster.yaml",
      .remedy = "Apply a cluster.yaml that describes all nodes first."});
}

Result<ops::Restore> choose_nodes(Hub& hub, const NodePtr& target, const model::StagedSnapshot& snapshot,
                                  const plans::Cluster& cluster, Started& report) {
  const Survey survey(hub);
  ops::Restore restore;
  bool has_control_plane = false;
  for (ops::NodeIndex index = 0; index < survey.nodes.size(); ++index) {
    const auto& node = *survey.nodes[index];
    ops::Restore::Node member{survey.view.members[index], node.stored.enrolled > snapshot.created, is_held(node)};
    const bool needed =
        &node == target.get() || (member.roles.control_plane && node.online() && !target->roles().control_plane);
    if (!member.started && !needed) continue;
    if (member.presence == ops::Presence::awaited) {
      return fail(Error{.message = fmt::format("the hub has only just started, and {} may yet connect", member.name),
                        .remedy = "Run this again in a minute."});
    }
    if (node.online() || !member.roles.server()) restore.node_names.push_back(node.node_name());
    if (!node.online() && !member.roles.server()) {
      report.warnings.push_back(member.name + " is offline, and is restarted when it is back.");
      continue;
    }
    const auto fit = node.online() ? check_participant(node, cluster) : refuse_if_still_running(survey, node);
    if (!fit) return fail(fit);
    if (!node.online()) report.loses += fmt::format(" {} is offline, and is removed from the cluster.", member.name);
    has_control_plane = has_control_plane || (node.online() && member.roles.control_plane);
    member.fetches = !node.stored.given || node.stored.given->version != cluster.version.text;
    (&node == target.get() ? restore.target : restore.others.emplace_back()) = std::move(member);
  }
  if (survey.view.other_etcd_answering > 0) {
    return fail(Error{.message = "etcd has a running member that is no node of this hub, so the hub cannot stop it",
                      .remedy = "Import that server, or shut it down."});
  }
  if (has_control_plane) return restore;
  return fail(Error{.message = "no control plane is online",
                    .remedy = "Join one first: drover-hub join-command --controlplane"});
}

// What is left of operations that were cancelled or have failed would get in the restore's way.
void end_earlier_jobs(Hub& hub) {
  const auto note = ops::taken_over_by(hub.operations.next_id());
  for (const auto& operation : hub.operations.open()) {
    for (const auto& [id, job] : operation.jobs) {
      if (!job.finished()) hub.operations.save(operation.id, job.ended(note));
    }
  }
}

Result<Started> start_restore(Hub& hub, const StartRestore& request, const NodePtr& target,
                              model::StagedSnapshot snapshot) {
  // Staging may have taken minutes.
  if (const auto still = choose_target(hub, target->stored.id); !still) return fail(still);
  if (const auto& kit = request.kit) {
    if (kit->sha256 != snapshot.sha256)
      return bad_input(request.name + " is not the file that its .restore.json describes", "Fetch it again.");
    snapshot.created = kit->created;
    if (!kit->kubernetes_version.empty()) snapshot.version = kit->kubernetes_version;
  } else if (snapshot.name != request.name) {
    snapshot.created = {};
  }
  Started report;
  report.loses =
      fmt::format("Every server stops, and all that the cluster has stored since {} is lost.",
                  snapshot.created == TimePoint() ? "the snapshot was taken" : format_time(snapshot.created));
  auto settings = choose_tokens(hub, request, snapshot, report);
  if (!settings) return fail(settings);
  const auto revision = choose_revision(hub, snapshot, report);
  if (!revision) return fail(revision);
  settings->revision = *revision;
  const auto definition = *revision == 0 ? hub.planner.in_force() : *hub.planner.revision(*revision);
  auto restore = choose_nodes(hub, target, snapshot, definition->cluster, report);
  if (!restore) return fail(restore);
  restore->copy = request.copy;
  restore->settings = *settings;
  if (!request.dry_run) {
    end_earlier_jobs(hub);
    note_settings_before_restore(hub);
  }
  return start_operation(hub, request, ops::Kind::restore,
                         fmt::format("Restore {} on {}", request.name, target->name()), ops::restore_jobs(*restore),
                         std::move(report));
}

}  // namespace

Task<Result<SnapshotCopy>> handle(Hub& hub, BeginUpload request) {
  co_return choose_target(hub, request.node).map([](const NodePtr& node) {
    return SnapshotCopy{node->stored.id, random_hex(16)};
  });
}

Task<Result<Started>> handle(Hub& hub, StartRestore request) {
  const bool uploaded = !request.copy.empty();
  request.name = text::shorten(text::one_line(request.name), 256);
  auto target = choose_target(hub, request.node);
  if (!target) co_return fail(target);
  Result<ClusterSnapshot> listed = ClusterSnapshot();
  if (!uploaded) {
    listed = co_await find_snapshot(hub, request.name);
    if (!listed) co_return fail(listed);
    request.name = listed->name;
    request.copy = random_hex(16);
    if (request.node.empty() && !listed->node.empty()) target = choose_target(hub, listed->node);
    if (!target) co_return fail(target);
    if (!listed->s3 && listed->node != (*target)->name()) {
      co_return bad_input(fmt::format("{} is only on {}", listed->name, listed->node),
                          "Restore it there, or fetch it and restore the file.");
    }
  }
  auto staged = co_await stage_snapshot(hub, *target, request.copy, listed->name);
  if (staged && staged->version.empty()) staged->version = listed->version;
  const auto started =
      staged.and_then([&](const auto& snapshot) { return start_restore(hub, request, *target, snapshot); });
  if (!uploaded && (!started || request.dry_run)) co_await drop_copy(*target, request.copy);
  co_return started;
}

}  // namespace drover::hub
