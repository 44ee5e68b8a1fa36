#include "rancher/secret_status.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "rancher/secret_write.hpp"

namespace drover::rancher {
namespace {

constexpr std::size_t status_summary_bytes = 400;
constexpr std::size_t status_id_bytes = 200;
constexpr Duration status_settle_time = 500ms;
constexpr Duration status_write_cost = 15s;
constexpr int status_burst = 5;

StatusKey without_numbers(std::string_view encoded) {
  auto status = json::parse_as<StatusKey>(encoded).value_or(StatusKey());
  for (auto& finding : status.findings) finding.summary = text::without_digits(finding.summary);
  return status;
}

// The roles that this machine does not hold itself.
std::vector<std::string> roles_left_to_others(const PlanSecret& secret) {
  std::vector<std::string> roles;
  for (const auto* role : {"etcd", "control-plane", "worker"}) {
    if (secret.label(fmt::format("rke.cattle.io/{}-role", role)) != "true") roles.emplace_back(role);
  }
  return roles;
}

// A node can read no Secret but its own. Once every role is registered, Rancher at once marks one etcd machine as the
// init node. So only an etcd machine has any evidence of a missing role, and every cluster that lacks a worker has one.
model::Finding why_empty(const PlanSecret& secret) {
  const auto roles = roles_left_to_others(secret);
  const auto others = text::join(roles, " or ");
  const bool has_every_role = roles.empty() || secret.label("rke.cattle.io/init-node") == "true";
  if (!has_every_role && secret.label("rke.cattle.io/etcd-role") == "true") {
    // A further etcd machine that waits for the first has the very same Secret, so both readings are given.
    auto finding = model::make_finding(
        faults::cluster::role_missing,
        fmt::format(
            "Rancher has sent no plan. Either another etcd machine goes first and this one only waits its turn, "
            "or the cluster has no {} machine yet. This node cannot see which.",
            others));
    finding.steps.insert(
        finding.steps.begin(),
        {"Read the cluster's status in Rancher. Unless it is \"waiting for at least one control plane, "
         "etcd, and worker node\", no role is missing, and nothing needs doing here.",
         "", model::Where::rancher});
    return finding;
  }
  auto finding = model::make_finding(
      faults::cluster::waiting_turn,
      has_every_role
          ? "Rancher has sent no plan, though the cluster has every role. It may be waiting for another machine."
          : fmt::format(
                "Rancher has sent no plan yet. It starts the etcd machines first, then the control planes, then "
                "the workers, and none while the cluster has no {} machine.",
                others));
  finding.severity = model::Severity::warning;
  finding.steps = {{"If the wait lasts, read the cluster's provisioning log in Rancher: it names what it waits for.",
                    "", model::Where::rancher}};
  return finding;
}

}  // namespace

std::string encode_status(const model::NodeState& state) {
  StatusKey status{.plan = state.plan, .stage = state.stage};
  auto encoded = json::dump(json::encode(status));
  for (const auto& finding : state.findings) {
    status.findings.push_back({text::shorten(finding.id(), status_id_bytes), std::string(to_string(finding.severity)),
                               text::shorten(text::one_line(finding.summary), status_summary_bytes)});
    auto longer = json::dump(json::encode(status));
    if (longer.size() > status_key_bytes) break;
    encoded = std::move(longer);
  }
  return encoded;
}

bool same_status(std::string_view a, std::string_view b) {
  return a == b || without_numbers(a) == without_numbers(b);
}

Duration StatusPace::delay(Instant changed, Instant now) const {
  auto due = changed + status_settle_time;
  if (paid_until_) due = std::max(due, *paid_until_ - ((status_burst - 1) * status_write_cost));
  return std::max(std::chrono::ceil<Duration>(due - now), Duration::zero());
}

void StatusPace::spend(Instant now) {
  paid_until_ = std::max(paid_until_.value_or(now), now) + status_write_cost;
}

std::optional<model::Finding> why_no_plan(const std::optional<PlanSecret>& secret, const std::string& name) {
  const auto source = "Secret " + name;
  if (!secret) {
    auto finding =
        model::make_finding(faults::plan::secret_missing, fmt::format("Rancher has no plan Secret {}.", name));
    finding.evidence.push_back({source, "not found"});
    return finding;
  }
  if (!(*secret)[key::plan].empty()) {
    const auto state = text::shorten(text::one_line((*secret)[key::plan_state]), status_id_bytes);
    auto finding = model::make_finding(faults::plan::held, fmt::format("Rancher has marked the plan as {}.", state));
    finding.evidence.push_back({source, "plan-state: " + state});
    finding.steps = {{"Resume or repeat the operation in Rancher. The plan runs once it is pending again.", "",
                      model::Where::rancher}};
    return finding;
  }
  if (secret->imported()) return std::nullopt;
  auto finding = why_empty(*secret);
  finding.confidence = model::Confidence::likely;
  finding.origin = model::Origin::rancher;
  finding.evidence.push_back({source, "exists, and holds no plan"});
  return finding;
}

}  // namespace drover::rancher
