#include "cli/hub/health_text.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/common/output.hpp"

namespace drover::cli {
namespace {

// As in packaging/examples/alerts.yaml.
constexpr Duration old_snapshot = 26h;
constexpr Duration certificate_notice = 30 * 24h;

std::string answers_text(const hub::Answers& answers) {
  if (answers.unknown() == answers.total) return "unknown";
  const auto unknown = answers.unknown() > 0 ? fmt::format(" ({} unknown)", answers.unknown()) : "";
  return fmt::format("{}/{}{}", answers.answering, answers.total, unknown);
}

Colour colour_of_answers(const hub::Answers& answers, bool down) {
  if (down) return Colour::red;
  return answers.answering < answers.total ? Colour::yellow : Colour::plain;
}

std::string api_text(const hub::ClusterHealth& health) {
  const bool down = health.api_answers == false;
  const auto words = down ? "no API server answers" : "API servers " + answers_text(health.api_servers);
  return paint(words, colour_of_answers(health.api_servers, down));
}

std::string etcd_text(const hub::ClusterHealth& health) {
  const bool lost = health.quorum == hub::Quorum::lost;
  auto words = "etcd " + answers_text(health.etcd_members);
  if (lost) words += ", quorum lost";
  if (health.quorum == hub::Quorum::at_risk) words += ", no member to spare";
  return paint(words, colour_of_answers(health.etcd_members, lost));
}

std::string snapshot_text(const hub::ClusterHealth& health, bool ages) {
  if (!health.snapshots_known) return "snapshot unknown";
  if (health.newest_snapshot == TimePoint()) return paint("no snapshot", Colour::yellow);
  const auto age = std::max<Duration>(wall_time() - health.newest_snapshot, 1s);
  return paint("snapshot " + (ages ? format_duration(age) + " old" : "of " + format_time(health.newest_snapshot)),
               age > old_snapshot ? Colour::yellow : Colour::plain);
}

std::vector<std::string> cluster_parts(const hub::ClusterHealth& health, bool ages) {
  std::vector parts{api_text(health), etcd_text(health), snapshot_text(health, ages)};
  if (const auto left = health.certificates_expire - wall_time();
      !health.certificates_node.empty() && left < certificate_notice) {
    const auto when =
        ages && left > 0ms ? "in " + format_duration(left) : "at " + format_time(health.certificates_expire);
    parts.push_back(paint(fmt::format("a certificate of {} {} {}", text::one_line(health.certificates_node),
                                      left > 0ms ? "expires" : "expired", when),
                          left > 0ms ? Colour::yellow : Colour::red));
  }
  return parts;
}

std::string operation_text(const hub::OperationProgress& operation) {
  const auto state = operation.halted ? "halted" : operation.state;
  return paint(text::one_line(fmt::format("operation {} ({}) {}, {}/{} done", operation.id, operation.kind, state,
                                          operation.done, operation.nodes)),
               operation.holdup ? Colour::red : Colour::plain);
}

}  // namespace

std::string operation_line(const hub::OperationProgress& operation) {
  if (!operation.holdup) return paint("Cluster:", Colour::bold) + " " + operation_text(operation);
  return paint("Attention:", Colour::bold) + " " + operation_text(operation) +
         text::one_line(fmt::format(", at {}: {}", operation.holdup->node, operation.holdup->reason));
}

std::vector<std::string> health_lines(const hub::Health& health, bool ages) {
  std::vector<std::string> lines;
  for (const auto& cluster : health.clusters) {
    auto parts = cluster_parts(cluster, ages);
    for (const auto& operation : health.operations) {
      if (cluster.cluster.empty() && !operation.holdup) parts.push_back(operation_text(operation));
    }
    const auto name = cluster.cluster.empty() ? "Cluster" : "Cluster " + text::one_line(cluster.cluster);
    lines.push_back(paint(name + ":", Colour::bold) + " " + text::join(parts, "; "));
  }
  for (const auto& operation : health.operations) {
    if (operation.holdup) lines.push_back(operation_line(operation));
  }
  return lines;
}

}  // namespace drover::cli
