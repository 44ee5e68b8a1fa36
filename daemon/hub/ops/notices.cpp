#include "hub/ops/notices.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/limits.hpp"
#include "base/text.hpp"

namespace drover::hub {
namespace {

using plans::ops::Reason;

constexpr const char* other_workers = "other workers";

// The words fit any operation: a drain or an upgrade of the agents restarts no server.
std::string why_it_waits(Reason reason, const std::string& name, bool joined) {
  switch (reason) {
    case Reason::paused:
      return "The hub is paused, and sends no plans and changes no Node.";
    case Reason::founder:
      return fmt::format("Waiting for {}, the first etcd node, to start the cluster.", name);
    case Reason::etcd:
      return fmt::format("Waiting for {}: no etcd node answers, so there is none to join through.", name);
    case Reason::control_plane:
      return fmt::format("Waiting for {}: no control plane answers.", name);
    case Reason::server_ahead:
      return fmt::format("Waiting for {}: servers {} one at a time{}.", name, joined ? "take their turns" : "join",
                         joined ? ", and before the workers" : "");
    case Reason::halted:
      return fmt::format("The rollout has halted: {} has not come back from its change, or has not stayed well.", name);
    case Reason::quorum:
      return fmt::format("Waiting for {}: while its etcd is down, the quorum depends on this node.", name);
    case Reason::last_api_server:
      return fmt::format("Waiting for {}: while its API server is down, this one is the last that answers.", name);
    case Reason::version_skew:
      return fmt::format("Waiting for {} to be upgraded: a kubelet must not be newer than an API server.", name);
    case Reason::only_etcd:
    case Reason::only_control_plane:
      return "It has become the only etcd node or control plane, so its removal waits for another, or for --force.";
    case Reason::cancelled:
      return "Its rollout was cancelled. It keeps its plan until cluster.yaml is applied again.";
    case Reason::snapshot:
      return "Waiting for a snapshot of etcd to be saved first.";
    case Reason::canary:
      return "The canaries have the change, and the rollout waits to be told to go on.";
    case Reason::earlier_step:
      return fmt::format("Waiting for {} to finish an earlier step of the operation.", name);
    case Reason::token:
      return "The cluster's token is being rotated, and no server joins until that is over.";
    case Reason::restore:
      return "The cluster is being restored, and this node waits until that is over.";
    default:
      return fmt::format("Waiting for {} to finish {} turn.", name, name == other_workers ? "their" : "its");
  }
}

// As for a reboot, until that is overdue.
bool is_away_for_a_step(const Node& node) {
  return node.desired.turn == Turn::updating && !node.observed.step_waits_for.empty() && !node.observed.step_fault;
}

// Without counters, so that it changes seldom: each change goes to every node that waits.
std::string condition_of(const Node& node, bool restoring) {
  const auto* cause = own_cause(node, restoring);
  const auto blocked = std::ranges::find_if(node.desired.notice, [](const model::Finding& finding) {
    return finding.code != faults::cluster::waiting_turn && finding.code != faults::cluster::no_workers;
  });
  if (cause == nullptr && blocked != node.desired.notice.end()) cause = &*blocked;
  auto words = cause == nullptr ? "" : text::one_line(cause->id() + ": " + cause->summary);
  if (node.observed.state.stage.empty() && words.empty()) return "enrolled, and not connected yet";
  if (!node.online()) return words.empty() ? "offline" : "offline; it last said " + words;
  if (!words.empty()) return words;
  if (restoring) return "being restored";
  if (node.stored.was_ready && node.has_outcome(model::Outcome::succeeded) && !node.is_ready())
    return "its Node is not Ready again";
  return node.desired.turn == Turn::draining ? "being drained" : "no fault is known";
}

}  // namespace

const model::Finding* own_cause(const Node& node, bool restoring) {
  const auto found = std::ranges::find_if(node.observed.state.findings, [&](const model::Finding& finding) {
    const bool intended = restoring && (is_restore_hold(finding) || !finding.caused_by.empty());
    return finding.blocking() && !finding.from_hub() && !intended;
  });
  return found == node.observed.state.findings.end() ? nullptr : &*found;
}

bool is_restore_hold(const model::Finding& finding) {
  const auto detail = finding.details.find("case");
  return finding.code == faults::runtime::stopped && detail != finding.details.end() && detail->second == "held";
}

model::Finding waiting_finding(Reason reason, const Node* ahead, bool joined, bool restoring) {
  const auto* unnamed = reason == Reason::quorum ? "a member that is not a node of this hub" : other_workers;
  const auto name = ahead == nullptr ? unnamed : ahead->name();
  auto finding = model::make_finding(faults::cluster::waiting_turn, why_it_waits(reason, name, joined));
  finding.severity = joined ? model::Severity::warning : model::Severity::blocking;
  finding.steps = {{"Nothing needs doing here."}};
  if (reason == Reason::paused)
    finding.steps = {{"End the pause on the hub.", "drover-hub resume", model::Where::hub, model::Risk::disruptive}};
  if (reason == Reason::canary)
    finding.steps = {{"If the canaries are well, let the rollout go on.", "drover-hub ops continue", model::Where::hub,
                      model::Risk::disruptive}};
  if (reason == Reason::snapshot) {
    finding.steps = {
        {"If the wait lasts, see the snapshot's operation. Cancelling that lets this one go on without it.",
         "drover-hub ops", model::Where::hub}};
  }
  if (ahead == nullptr) return finding;
  finding.evidence.push_back({name, text::shorten(condition_of(*ahead, restoring), limits::kib)});
  if (const auto* cause = own_cause(*ahead, restoring)) {
    finding.summary += fmt::format(" {} is blocked by {}.", name, text::shorten(cause->id(), 200));
    finding.steps = {{fmt::format("On {}: {}", name, text::shorten(cause->remedy(), limits::kib))}};
    for (const auto& step : cause->steps) {
      if (step.risk.known() > finding.steps[0].risk.known()) finding.steps[0].risk = step.risk;
    }
  } else if (!ahead->online() && !ahead->observed.state.stage.empty() && !is_away_for_a_step(*ahead)) {
    finding.summary += fmt::format(" {} is offline.", name);
    finding.steps = {{fmt::format("Bring {} back. That loses nothing.", name)},
                     {"Only if it is gone for good, go on: back up the hub.",
                      "drover-hub backup /var/lib/drover-hub-backup-$(date +%s).db", model::Where::hub},
                     {"Remove it.", "drover-hub node remove " + text::shell_quote(name), model::Where::hub,
                      model::Risk::destructive}};
  } else {
    finding.steps = {{fmt::format("If the wait lasts, run drover why on {}, or ask the hub.", name),
                      "drover-hub node show " + text::shell_quote(name), model::Where::hub}};
  }
  if (reason == Reason::halted) {
    finding.steps.push_back({"Applying a corrected cluster.yaml also gets the rollout moving.", "", model::Where::hub,
                             model::Risk::disruptive});
  }
  return finding;
}

model::Finding role_missing_finding(const model::Roles& missing) {
  const auto names = model::role_names(missing);
  auto finding =
      model::make_finding(faults::cluster::role_missing,
                          fmt::format("No {} node is registered, so the cluster cannot start.",
                                      text::replace_all(text::join(names, " or "), "controlplane", "control-plane")));
  finding.evidence.push_back({"drover-hub", "roles that no enrolled node has: " + text::join(names, ", ")});
  finding.steps = {{"Join a host with the command that the hub prints.",
                    "drover-hub join-command --" + text::join(names, " --"), model::Where::hub}};
  return finding;
}

model::Finding no_workers_finding() {
  return model::make_finding(faults::cluster::no_workers, "No worker is registered, so ordinary pods stay Pending.");
}

model::Finding unreachable_finding(const Node& server, const Node& joiner) {
  auto finding =
      model::make_finding(faults::net::address_unreachable,
                          fmt::format("{} cannot reach this server at {}.", joiner.name(), joiner.stored.join_url),
                          {{"address", server.address()}});
  finding.confidence = model::Confidence::likely;
  return finding;
}

std::optional<model::Finding> obstacle_of(const Node& node, bool has_cluster) {
  if (node.awaits_import()) return node.observed.import_fault;
  if (!has_cluster)
    return model::make_finding(faults::cluster::undefined, "The hub has no cluster.yaml, so it has no plans.");
  if (!node.stored.spec.roles.any()) {
    auto finding =
        model::make_finding(faults::cluster::role_missing, "This node joined with no role, so it gets no plan.");
    finding.steps = {
        {fmt::format("Give it roles (drover-hub node roles {} ROLE-FLAGS).", node.name()), "", model::Where::hub}};
    return finding;
  }
  const auto& wanted = node.desired.plan;
  if (!wanted && wanted.error().code == faults::cluster::artifacts_unavailable)
    return model::finding_from(wanted.error(), {});
  if (!wanted) {
    auto finding = model::finding_from(wanted.error(), faults::cluster::no_plan);
    finding.code = faults::cluster::no_plan;
    finding.summary = "The hub cannot make this node's plan: " + finding.summary;
    return finding;
  }
  if (const auto lacking = *wanted ? node.lacks((*wanted)->capabilities) : ""; !lacking.empty()) {
    return model::make_finding(faults::cluster::agent_too_old,
                               fmt::format("The plan needs the capability '{}', which drover {} on this node lacks.",
                                           lacking, node.stored.version));
  }
  if (node.would_found_again() && node.desired.join_url.empty()) {
    return model::make_finding(faults::cluster::first_node_wiped,
                               "This node founded the cluster, is its only etcd node, and has lost drover's state. Its "
                               "plan is withheld, since on an empty host it would found a second cluster.",
                               {{"name", node.name()}});
  }
  return {};
}

}  // namespace drover::hub
