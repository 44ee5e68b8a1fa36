#include "cli/hub/change_log.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/common/output.hpp"
#include "cli/hub/health_text.hpp"
#include "cli/hub/node_text.hpp"
#include "model/event.hpp"
#include "model/faults.hpp"
#include "model/story.hpp"

namespace drover::cli {
namespace {

constexpr Duration slow_step = 2s;

bool has_never_connected(const hub::NodeSummary& node) {
  return node.online == false && node.last_seen == TimePoint();
}

// Findings and steps have lines of their own, and the stage stands for all the probes.
std::string activity_for_log(const hub::NodeSummary& node) {
  const auto wait = std::ranges::find_if(node.findings, model::is_wait);
  if (wait != node.findings.end()) return wait->summary;
  if (!node.root_cause.empty() || node.stage == model::Stage::applying) return "";
  return node.activity.starts_with("waiting for probes") ? "" : node.activity;
}

std::vector<std::string> marks_for_log(const hub::NodeSummary& node) {
  auto marks = marks_of(node);
  const bool stage_says_it = node.stage == model::Stage::applying || node.stage == model::Stage::starting;
  if (stage_says_it && node.online != false) std::erase(marks, name_of(hub::Turn::updating));
  if (node.maintenance) marks.insert(marks.begin(), "in maintenance");
  return marks;
}

std::string headline_of(const hub::NodeSummary& node) {
  if (node.removed) return "removed";
  const bool offline = node.online == false;
  auto parts = marks_for_log(node);
  if (auto activity = activity_for_log(node); !offline && !activity.empty()) parts.push_back(std::move(activity));
  const auto stage = has_never_connected(node) ? "enrolled, not connected yet"
                     : offline                 ? "offline"
                                               : node.stage.name();
  return text::one_line(stage + (parts.empty() ? "" : ": " + text::join(parts, "; ")));
}

bool has_new_headline(const hub::NodeSummary& before, const hub::NodeSummary& node) {
  if (before.id.empty() || node.removed) return true;
  // The end of a wait leaves the bare stage, which has been said. A node that first connects is about to say its own.
  const bool same_presence = before.online == node.online || has_never_connected(before);
  const bool only_quieter = before.stage == node.stage && same_presence &&
                            marks_for_log(before) == marks_for_log(node) && activity_for_log(node).empty();
  return !only_quieter && headline_of(node) != headline_of(before);
}

// Summaries and evidence have counters and times in them, so a change of those is no news.
bool says_the_same(const model::Finding& one, const model::Finding& other) {
  return one.id() == other.id() && one.severity == other.severity &&
         (!other.caused_by.empty() || (one.caused_by.empty() && one.steps == other.steps));
}

// Empty for a finding that is about its node alone.
std::string cluster_key(const hub::NodeSummary& node, const model::Finding& finding) {
  const bool shared = finding.code == faults::cluster::no_workers || finding.code == faults::cluster::undefined;
  return shared ? node.cluster + "\n" + finding.id() : "";
}

std::string finding_for_log(const model::Finding& finding) {
  if (finding.caused_by.empty()) return describe(model::Event{.body = finding});
  return text::one_line(fmt::format("Symptom of {}: {}: {}", finding.caused_by, finding.id(), finding.summary));
}

bool has_finding(const hub::NodeSummary& node, const model::Finding& finding) {
  return !node.removed && std::ranges::count(node.findings, finding.id(), &model::Finding::id) > 0;
}

void print_timed(const std::string& line) {
  print(format_time(wall_time()) + " " + line);
}

bool is_unknown(const hub::ClusterHealth& health) {
  return health.api_servers.unknown() == health.api_servers.total &&
         health.etcd_members.unknown() == health.etcd_members.total && !health.snapshots_known;
}

}  // namespace

void ChangeLog::print_node(const hub::NodeSummary& before, const hub::NodeSummary& node) {
  if (has_new_headline(before, node)) print_timed(full_name_of(node) + " " + headline_of(node));
  note_step(node);
  print_findings(before, node);
}

void ChangeLog::note_step(const hub::NodeSummary& node) {
  if (node.stage != model::Stage::applying || node.online == false || node.removed || !node.root_cause.empty() ||
      node.activity.empty()) {
    steps_.erase(node.id);
    return;
  }
  auto title = node.step ? model::title_of(*node.step) : node.activity;
  auto& running = steps_[node.id];
  if (running.title != title) running = {title, std::chrono::steady_clock::now()};
  // A download gets a line for each quarter.
  if (node.step && node.step->total > 0) {
    const auto share = std::min(static_cast<double>(node.step->done) / static_cast<double>(node.step->total), 0.99);
    if (share >= 0.25) title += fmt::format(" {}%", static_cast<int>(4 * share) * 25);
  }
  running.line = text::one_line(fmt::format("{} applying: {}", full_name_of(node), title));
}

Task<> ChangeLog::keep_naming_slow_steps() {
  for (;;) {
    co_await sleep_for(slow_step / 4);
    const auto now = std::chrono::steady_clock::now();
    for (auto& [id, step] : steps_) {
      if (now - step.since >= slow_step && std::exchange(step.printed, step.line) != step.line) print_timed(step.line);
    }
  }
}

void ChangeLog::print_findings(const hub::NodeSummary& before, const hub::NodeSummary& node) {
  const auto start = fmt::format("{} {} ", format_time(wall_time()), full_name_of(node));
  for (const auto& finding : node.findings) {
    if (node.removed || model::is_wait(finding)) continue;
    const auto key = cluster_key(node, finding);
    const auto is_said = [&](const model::Finding& earlier) { return says_the_same(earlier, finding); };
    const bool news = key.empty() ? std::ranges::none_of(before.findings, is_said)
                                  : !has_finding(before, finding) && ++holders_[key] == 1;
    if (news) print(start + finding_for_log(finding));
  }
  for (const auto& finding : before.findings) {
    if (model::is_wait(finding) || has_finding(node, finding)) continue;
    const auto key = cluster_key(before, finding);
    const bool last = key.empty() || --holders_[key] == 0;
    if (last && !node.removed) print(start + describe(model::Event{.body = model::Resolved{finding.id()}}));
  }
}

void ChangeLog::print_health(const hub::Health& health) {
  // Nothing is known of any cluster before its first server is up.
  if (!clusters_.empty() || !std::ranges::all_of(health.clusters, is_unknown)) {
    const auto earlier = std::exchange(clusters_, health_lines({.clusters = health.clusters}, false));
    for (const auto& line : clusters_) {
      if (std::ranges::find(earlier, line) == earlier.end()) print_timed(line);
    }
  }
  print_operations(health.operations);
}

void ChangeLog::print_operations(const std::vector<hub::OperationProgress>& operations) {
  auto earlier = std::exchange(operations_, {});
  for (auto operation : operations) {
    // A halt's reason starts with the id of a finding, whose summary has had its own line.
    if (operation.halted && operation.holdup) {
      auto& reason = operation.holdup->reason;
      reason = reason.substr(0, reason.find(": "));
    }
    const auto& line = operations_[operation.id] = operation_line(operation);
    if (earlier[operation.id] != line) print_timed(line);
    earlier.erase(operation.id);
    // One that has failed stays listed for a time.
    if (operation.ended != TimePoint()) ended_.insert(operation.id);
  }
  for (const auto& [id, line] : earlier) {
    if (ended_.erase(id) == 0) print_timed(fmt::format("Cluster: operation {} has ended", id));
  }
}

}  // namespace drover::cli
