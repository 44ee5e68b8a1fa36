#include "rancher/fleet.hpp"

#include <map>

#include <fmt/format.h>

#include "kube/collection.hpp"
#include "kube/objects.hpp"

namespace drover::rancher {
namespace {

Failure refusal_to_reader(const kube::Config& config, const kube::Response& response) {
  auto refusal = kube::refusal(config, response);
  refusal.value().remedy = response.status == 410 ? "The list changed too much while it was read. Try again."
                                                  : "Use a kubeconfig for Rancher's local cluster, with the Role in "
                                                    "fleet-reader.yaml (docs/reference/fleet.md).";
  return refusal;
}

struct GroupVersion {
  std::string version;
};
DROVER_JSON(GroupVersion, (version), .required = "version")

struct ApiGroup {
  GroupVersion preferred_version;
};
DROVER_JSON(ApiGroup, (preferred_version), .required = "preferred_version", .camel_case = true)

struct NodeReference {
  std::string name;
};
DROVER_JSON(NodeReference, (name))

struct MachineStatus {
  NodeReference node_ref;
};
DROVER_JSON(MachineStatus, (node_ref), .camel_case = true)

struct Machine {
  kube::Metadata metadata;
  MachineStatus status;
};
DROVER_JSON(Machine, (metadata, status), .required = "metadata")

using MachinesByName = std::map<std::string, FleetMachine>;

// Cluster API's version differs between Rancher's releases; the keys read here do not.
Task<Result<MachinesByName>> read_machines(const kube::Config& config, const std::string& space) {
  const kube::Request discovery{.path = "/apis/cluster.x-k8s.io"};
  const auto response = co_await kube::call(config, discovery);
  if (!response) co_return fail(response);
  if (!response->ok()) co_return kube::refusal(config, *response);
  const auto group = json::decode<ApiGroup>(response->object);
  if (!group) co_return fail(group, "reading " + discovery.path);
  const kube::Collection all{fmt::format("{}/{}/namespaces/{}/machines", discovery.path,
                                         net::percent_encode(group->preferred_version.version),
                                         net::percent_encode(space))};
  MachinesByName machines;
  const auto listed = co_await kube::list(config, all, [&](const json::Object& item) {
    return json::decode<Machine>(item).map([&](const Machine& machine) {
      machines[machine.metadata.name] = {machine.metadata.uid, machine.status.node_ref.name};
    });
  });
  if (!listed) co_return fail(listed);
  co_return machines;
}

}  // namespace

Task<Result<Fleet>> read_fleet(const kube::Config& config, const std::string& space) {
  const auto now = wall_time();
  std::vector<FleetNode> nodes;
  std::vector<std::string> warnings;
  const kube::Collection secrets{
      .path = fmt::format("/api/v1/namespaces/{}/secrets", net::percent_encode(space)),
      .field_selector = "type=rke.cattle.io/machine-plan",
      .refused = [&](const kube::Response& response) { return refusal_to_reader(config, response); }};
  const auto listed = co_await kube::list(config, secrets, [&](const json::Object& item) {
    const auto secret = plan_secret_from_json(item);
    if (secret) nodes.push_back(fleet_node_from(*secret, now));
    if (!secret) warnings.push_back("a plan Secret was passed over: " + secret.error().message);
    return Status();
  });
  if (!listed) co_return fail(listed, "listing the plan Secrets in " + space);
  if (nodes.empty()) warnings.push_back(fmt::format("the namespace {} has no plan Secrets; see --namespace", space));

  const auto machines = co_await read_machines(config, space);
  if (!machines) warnings.push_back("the Machines were not read, so no UID was compared: " + machines.error().message);
  for (auto& node : nodes) {
    if (machines && machines->contains(node.name)) compare_with_machine(node, machines->at(node.name), now);
  }
  explain_missing_plans(nodes);
  co_return Fleet{std::move(nodes), std::move(warnings)};
}

}  // namespace drover::rancher
