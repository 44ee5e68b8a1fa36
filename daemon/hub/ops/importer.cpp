#include "hub/ops/importer.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "base/text.hpp"
#include "hub/fleet/delivery.hpp"
#include "hub/log.hpp"
#include "net/backoff.hpp"

namespace drover::hub {
namespace {

// Settings of the store. The second is "true" while the file in force is the one that the hub has written.
constexpr const char* imported_ca = "imported-ca";
constexpr const char* learning = "learning";
constexpr std::size_t largest_config_bytes = 256 * limits::kib;

Failure refused_import(std::string message, std::string remedy = {}) {
  return fail(
      Error{.code = faults::cluster::import_refused, .message = std::move(message), .remedy = std::move(remedy)});
}

bool has_members(const Fleet& fleet) {
  return std::ranges::any_of(fleet.nodes(), [](const NodePtr& node) { return node->stored.given != nullptr; });
}

}  // namespace

Status check_import_order(Hub& hub, const model::Roles& roles) {
  if (has_members(hub.fleet)) return {};
  if (hub.planner.in_force() && hub.store.setting(learning) != "true") {
    return refused_import("this hub has a cluster.yaml for a new cluster",
                          "Import into a hub that was started with no cluster.yaml, in an empty data folder.");
  }
  const auto will_be_first = [](const NodePtr& node) { return node->stored.imported && node->roles().etcd; };
  if (roles.etcd || std::ranges::any_of(hub.fleet.nodes(), will_be_first)) return {};
  return refused_import("no etcd node has been imported yet", "Import the servers first, beginning with an etcd node.");
}

void end_learning(Hub& hub) {
  if (hub.store.setting(learning) == "true") hub.store.set(learning, "false");
  for (const auto& node : hub.fleet.nodes()) {
    if (!node->stored.imported || node->awaits_import()) continue;
    hub.fleet.update(*node, [](Node& changed) { changed.stored.imported->follows_file = true; });
  }
}

void Importer::take_over(const NodePtr& node) {
  if (!node->awaits_import() || !node->online() || (!node->roles().etcd && !has_members(hub_.fleet))) return;
  if (under_way_.insert(node->stored.id).second) work_.spawn(keep_trying(node));
}

Task<> Importer::keep_trying(NodePtr node) {
  for (net::Backoff backoff(1s, 10s); node->online() && !node->stored.removed; co_await sleep_for(backoff.next())) {
    auto found = co_await ask(node, model::DescribeInstallation(), 60s);
    if (node->stored.removed) break;
    const auto learnt = found ? learn(*node, std::move(*found)) : fail(found);
    if (learnt) break;
    auto fault =
        model::finding_from(fail(learnt, "The hub cannot import this node").value(), faults::cluster::import_refused);
    hub_.fleet.update(*node, [&](Node& changed) { changed.observed.import_fault = std::move(fault); });
  }
  under_way_.erase(node->stored.id);
}

// The CA is known only of a cluster that was imported.
Status Importer::check_same_cluster(const model::Installation& found) const {
  const auto& store = hub_.store;
  const auto has = [&](const char* name) { return same_bytes(found.token.reveal(), store.setting(name)); };
  const auto ca = store.setting(imported_ca);
  if (ca.empty() ? has("server-token") || has("agent-token") : ca == found.ca_checksum) return {};
  return refused_import("it belongs to another cluster than the hub's other nodes",
                        "A hub has one cluster. Import this one into another hub.");
}

// Only until the operator applies a file, or a new node runs with this one.
Status Importer::rewrite_cluster(const Node& newest) {
  std::vector<plans::RunningNode> found;
  for (const auto& node : hub_.fleet.nodes()) {
    if (!node->stored.given) continue;
    if (!node->stored.imported || hub_.store.setting(learning) != "true") return {};
    found.push_back(as_found(*node));
  }
  found.push_back(as_found(newest));
  std::ranges::stable_partition(found, [](const plans::RunningNode& node) { return node.spec.roles.server(); });
  auto definition = Definition::parse({plans::cluster_yaml_for(found), "/imported/cluster.yaml"}, false);
  if (!definition)
    return refused_import("its config and that of the other nodes make no valid cluster: " + definition.error().message,
                          definition.error().remedy);
  hub_.planner.put_in_force(std::move(*definition));
  hub_.store.set(learning, "true");
  return {};
}

Status Importer::learn(const Node& node, model::Installation found) {
  const bool first = !has_members(hub_.fleet);
  if (auto fits = first ? check_import_order(hub_, node.roles()) : check_same_cluster(found); !fits) return fits;
  if (first && (found.token.empty() || found.agent_token.empty()))
    return refused_import("it has not told the cluster's tokens");
  if (json::dump(json::encode(found.config)).size() > largest_config_bytes) {
    return refused_import("its config is larger than the limit of " + text::format_bytes(largest_config_bytes));
  }
  const auto server = text::join(found.config["server"], "");
  Node learnt{node.stored};
  learnt.stored.imported = {found.version, std::move(found.config)};
  const auto own = cluster_as_found(learnt);
  if (!own) return refused_import(own.error().message, own.error().remedy);
  if (auto written = rewrite_cluster(learnt); !written) return written;
  if (first) {
    hub_.store.set("server-token", found.token.reveal());
    hub_.store.set("agent-token", found.agent_token.reveal());
    hub_.store.set(imported_ca, text::shorten(found.ca_checksum, 64));
  }
  const auto plan = plans::watching_plan(*own, node.stored.spec);
  hub_.fleet.update(node, [&](Node& changed) {
    auto& stored = changed.stored;
    stored.imported = learnt.stored.imported;
    stored.given = hub_.fleet.ready_to_send(plan);
    stored.delivery = new_delivery(*stored.given);
    stored.join_url = server;
    stored.joined = true;
    stored.labelling = {plans::node_labels(*own, stored.spec), plans::node_taints(*own, stored.spec)};
    stored.given_revision = stored.running_revision = hub_.planner.in_force()->revision;
    changed.observed.import_fault.reset();
    changed.desired.generation = 0;
  });
  log_info(fmt::format("{} is imported, with {}", node.name(), own->version.text));
  return {};
}

}  // namespace drover::hub
