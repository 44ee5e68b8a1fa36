// What a plan Secret, its Machine and the other Secrets of its cluster say of a node.
#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "plans/format/plan.hpp"
#include "rancher/fleet.hpp"
#include "rancher/secret_cause.hpp"
#include "rancher/secret_status.hpp"

namespace drover::rancher {
namespace {

// Probes fail and a Machine is unlinked during every start, so they are findings only this long after the plan came.
constexpr auto usual_start = 5min;

std::string machine_label_in(const plans::Plan& plan) {
  constexpr std::string_view label = "rke.cattle.io/machine=";
  for (const auto& file : plan.files) {
    if (!file.path.ends_with("/50-rancher.yaml")) continue;
    const auto& config = file.content;
    const auto found = config.find(label);
    if (found == std::string::npos) continue;
    const auto from = found + label.size();
    return config.substr(from, config.find_first_of("\"', \r\n]", from) - from);
  }
  return "";
}

// drover-status has no room for evidence or remedies.
model::Finding finding_from_status(const StatusFinding& entry) {
  const auto& id = entry.id;
  const auto slash = id.find('/');
  auto finding = model::make_finding(Code::received(id.substr(0, slash)), entry.summary);
  if (slash != std::string::npos) finding.subject = id.substr(slash + 1);
  finding.severity = entry.severity == "blocking" ? model::Severity::blocking : model::Severity::warning;
  // Nor does it say whether the finding is certain.
  finding.steps = fill_in(finding.fault().remedy, {{"manager", "rancher"}}, model::LastResort::left_out);
  finding.steps.push_back({"For the evidence, ask on the node.", "drover why"});
  return finding;
}

// The first plan of a restore. It has no probes, so the Secret calls the node healthy once the runtime is killed.
bool stops_runtime(const plans::Plan& plan) {
  return std::ranges::count(plan.instructions, "shutdown", &plans::Instruction::name) > 0;
}

void read_probe_statuses(const PlanSecret& secret, model::NodeState& state, TimePoint now) {
  for (const auto& name : failing_probes(secret)) {
    state.probes.push_back({.last = {.probe = name}});
    if (now - state.since < usual_start) continue;
    state.findings.push_back(model::make_finding(faults::probe::failing, fmt::format("The probe {} fails.", name)));
    state.findings.back().subject = name;
  }
  state.stage = state.probes.empty() ? model::Stage::ready : model::Stage::starting;
}

// From the keys that any agent writes.
void read_stock_keys(const PlanSecret& secret, model::NodeState& state, TimePoint now) {
  const auto& progress = secret[key::plan_state];
  if (state.plan.empty()) {
    state.stage = model::Stage::waiting_for_plan;
  } else if (secret[key::failed_checksum] == state.plan || progress == plan_state::failed) {
    state.stage = model::Stage::failed;
    auto finding = model::make_finding(faults::plan::instruction_failed,
                                       fmt::format("The plan failed (failure-count: {}). The Secret does not say why.",
                                                   secret.number(key::failure_count).value_or(1)));
    finding.confidence = model::Confidence::likely;
    finding.steps = {{"On the node, run drover why, or read the agent's log.", "journalctl -u rancher-system-agent"}};
    state.findings.push_back(finding);
  } else if (secret[key::applied_checksum] != state.plan || progress == plan_state::pending ||
             progress == plan_state::in_progress) {
    state.stage = model::Stage::applying;
  } else {
    read_probe_statuses(secret, state, now);
  }
}

bool drop_findings(model::NodeState& state, const model::Fault& fault) {
  return std::erase_if(state.findings, [&](const model::Finding& finding) { return finding.code == fault; }) > 0;
}

// A Machine that is not linked does not name its Node. So the Node first gets the label of its plan, on the host
// itself, and is then found by that.
constexpr std::array relabelling{
    model::StepForm{.text = "In your own config files write node-label+, since node-label erases Rancher's.",
                    .conditions = "node_differs"},
    model::StepForm{.text = "On the machine's host, give the Node the label of its plan.",
                    .command = "drover fix node.machine-label-mismatch",
                    .conditions = "node_differs"},
    model::StepForm{.text = "Check that this machine's Node, and no other, has the label of the plan.",
                    .command = "kubectl get nodes -l rke.cattle.io/machine={planned}",
                    .place = model::Place::in_cluster,
                    .conditions = "planned"},
    model::StepForm{.text = "Set the label to the Machine's metadata.uid.",
                    .command = "kubectl label nodes -l rke.cattle.io/machine={planned} --overwrite "
                               "rke.cattle.io/machine={uid}",
                    .place = model::Place::in_cluster,
                    .conditions = "planned"},
};

model::Finding wrong_label_finding(const FleetNode& node, const FleetMachine& machine, bool node_differs) {
  auto finding = model::make_finding(
      faults::node::machine_label_mismatch,
      fmt::format("The Node's label rke.cattle.io/machine is not the UID of the Machine {}.", node.name));
  finding.evidence = {{"Machine " + node.name, "uid: " + machine.uid}, {"the plan", "label: " + node.machine_label}};
  finding.details = {{"uid", machine.uid}};
  finding.steps =
      model::fill_in(relabelling, {{"uid", machine.uid},
                                   {"node_differs", node_differs ? "yes" : ""},
                                   {"planned", node.machine_label == machine.uid ? "" : node.machine_label}});
  return finding;
}

model::Finding missing_role_finding(const std::string& cluster, const model::Roles& present) {
  const auto names = model::role_names({!present.etcd, !present.control_plane, !present.worker});
  auto finding =
      model::make_finding(faults::cluster::role_missing,
                          fmt::format("The cluster {} has no {} machine, and Rancher sends no plan until it has.",
                                      cluster, text::join(names, " or ")));
  finding.evidence.push_back({"the plan Secrets", "roles that no machine has: " + text::join(names, ", ")});
  finding.steps = {{"Run the cluster's registration command on another host, with --" + text::join(names, " --"), "",
                    model::Where::rancher}};
  return finding;
}

}  // namespace

FleetNode fleet_node_from(const PlanSecret& secret, TimePoint now) {
  const auto& metadata = json::object_at(secret.envelope, "metadata");
  const auto has_role = [&](const std::string& role) {
    return secret.label("rke.cattle.io/" + role + "-role") == "true";
  };
  const auto status = json::parse_as<StatusKey>(secret[key::status]);
  const auto plan = plans::parse_plan(secret[key::plan]).value_or(plans::Plan());
  FleetNode node{.id = secret.uid(),
                 .name = secret.label("rke.cattle.io/machine-name"),
                 .cluster = secret.label("rke.cattle.io/cluster-name"),
                 .roles = {has_role("etcd"), has_role("control-plane"), has_role("worker")},
                 .has_plan = !secret[key::plan].empty(),
                 .imported = secret.imported(),
                 .runs_drover = !secret[key::status].empty(),
                 .machine_label = machine_label_in(plan)};
  if (node.name.empty()) node.name = json::string_at(metadata, "name");
  auto& state = node.state;
  state.plan = node.has_plan ? sha256_hex(secret[key::plan]) : "";
  state.since = secret.plan_updated().value_or(json::time_at(metadata, "creationTimestamp"));
  read_stock_keys(secret, state, now);
  if (state.stage == model::Stage::ready && stops_runtime(plan)) state.stage = model::Stage::stopped;
  // drover's key outlives its plan, and may outlive drover. It can add a fault, but never makes a node look better.
  if (!status || status->plan != state.plan) return node;
  const bool says_well = status->stage == model::Stage::ready || status->stage == model::Stage::linking;
  if (says_well && state.stage != model::Stage::ready) return node;
  state.stage = status->stage;
  state.findings.clear();
  std::ranges::transform(status->findings, std::back_inserter(state.findings), finding_from_status);
  return node;
}

void compare_with_machine(FleetNode& node, const FleetMachine& machine, TimePoint now) {
  auto& state = node.state;
  node.linked_node = machine.node;
  if (!machine.node.empty() || (state.stage != model::Stage::ready && state.stage != model::Stage::linking)) return;
  state.stage = model::Stage::linking;
  state.detail = "Waiting for Node Ref";
  if (node.machine_label.empty()) return;
  // Only drover sees the live Node, whose label may differ from the plan's.
  const bool node_differs = drop_findings(state, faults::node::machine_label_mismatch);
  const bool overdue = drop_findings(state, faults::node::not_linked) || now - state.since >= usual_start;
  if (node_differs || node.machine_label != machine.uid) {
    state.findings.insert(state.findings.begin(), wrong_label_finding(node, machine, node_differs));
  } else if (overdue) {
    state.findings.push_back(model::make_finding(
        faults::node::not_linked, "The Machine has no Node Ref, though the label in its plan is the Machine's UID."));
    state.findings.back().evidence.push_back({"Machine " + node.name, "uid: " + machine.uid});
  }
}

void explain_missing_plans(std::vector<FleetNode>& nodes) {
  std::map<std::string, model::Roles> present;
  std::map<std::string, std::string> unready_servers;
  for (const auto& node : nodes) {
    auto& roles = present[node.cluster];
    roles = {roles.etcd || node.roles.etcd, roles.control_plane || node.roles.control_plane,
             roles.worker || node.roles.worker};
    if (node.has_plan && node.roles.server() && node.state.stage != model::Stage::ready) {
      unready_servers.emplace(node.cluster, node.name);
    }
  }
  for (auto& node : nodes) {
    if (node.has_plan || node.imported) continue;
    // The node has only guessed at these, from its own Secret.
    drop_findings(node.state, faults::cluster::role_missing);
    drop_findings(node.state, faults::cluster::waiting_turn);
    if (!present[node.cluster].includes({true, true, true})) {
      node.state.findings.push_back(missing_role_finding(node.cluster, present[node.cluster]));
      continue;
    }
    node.waits_for = unready_servers[node.cluster];
    auto finding = model::make_finding(
        faults::cluster::waiting_turn,
        node.waits_for.empty() ? "The cluster has every role, and Rancher has sent this machine no plan yet."
                               : fmt::format("Waiting for {}, a server that is not ready.", node.waits_for));
    finding.confidence = model::Confidence::likely;
    finding.steps = {{"If the wait lasts, read the cluster's provisioning log in Rancher.", "", model::Where::rancher}};
    node.state.findings.push_back(finding);
  }
}

}  // namespace drover::rancher
