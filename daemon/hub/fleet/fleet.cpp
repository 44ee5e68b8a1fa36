#include "hub/fleet/fleet.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "base/state_file.hpp"
#include "base/text.hpp"
#include "hub/log.hpp"
#include "hub/store/tokens.hpp"

namespace drover::hub {
namespace {

// A row of id, record, seen and state.
Result<NodePtr> node_from_row(const Row& row, PlanStore& plans) {
  auto record = record_in<Stored>(row, 1);
  if (!record) return fail(record, "loading the node " + row.text(0));
  auto node = std::make_shared<Node>(Node{std::move(*record)});
  if (const auto loaded = plans.load(node->stored); !loaded) return fail(loaded);
  node->observed.seen = TimePoint(Duration(row.integer(2)));
  node->observed.state = json::parse_as<model::NodeState>(row.text(3)).value_or(model::NodeState());
  return node;
}

template <typename Map>
std::vector<NodePtr> nodes_in(const Map& index) {
  std::vector<NodePtr> nodes;
  nodes.reserve(index.size());
  for (const auto& entry : index) nodes.push_back(entry.second);
  return nodes;
}

}  // namespace

Status Fleet::load() {
  const auto rows =
      store_.read_now({"SELECT id, record, seen, state FROM nodes LEFT JOIN states ON states.node = nodes.id"});
  if (!rows) return fail(rows);
  for (const auto& row : *rows) {
    const auto node = node_from_row(row, plans_);
    if (!node) return fail(node);
    index(*node);
  }
  std::ranges::sort(nodes_, {}, [](const NodePtr& node) { return node->stored.number; });
  return {};
}

void Fleet::index(const NodePtr& node) {
  nodes_.push_back(node);
  by_id_[node->stored.id] = node;
  by_machine_id_[node->stored.machine_id] = node;
  index_spec(node);
}

void Fleet::index_spec(const NodePtr& node) {
  const std::pair place(node->stored.number, node->stored.id);
  by_name_[node->name()][place] = node;
  if (node->roles().control_plane) control_planes_[place] = node;
}

void Fleet::unindex_spec(const Stored& stored) {
  auto& namesakes = by_name_[stored.spec.name()];
  namesakes.erase({stored.number, stored.id});
  if (namesakes.empty()) by_name_.erase(stored.spec.name());
  control_planes_.erase({stored.number, stored.id});
}

std::vector<NodePtr> Fleet::named(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::vector<NodePtr>() : nodes_in(found->second);
}

std::vector<NodePtr> Fleet::servers_to_ask(const Node* last) const {
  auto servers = nodes_in(control_planes_);
  std::erase_if(servers, [](const NodePtr& node) { return !node->stored.joined || !node->online(); });
  std::ranges::stable_sort(servers, {}, [&](const NodePtr& node) {
    return std::tuple(!node->serves_api(), node.get() == last, !node->lacks({model::capability::actions}).empty());
  });
  return servers;
}

NodePtr Fleet::with_id(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second;
}

NodePtr Fleet::with_machine_id(const std::string& machine_id) const {
  const auto found = by_machine_id_.find(machine_id);
  return found == by_machine_id_.end() ? nullptr : found->second;
}

Result<NodePtr> Fleet::find(const std::string& name) const {
  if (auto node = with_id(name)) return node;
  std::vector<std::string> ids;
  for (const auto& node : named(text::lower(name.substr(name.rfind('/') + 1)))) {
    if (node->name() == text::lower(name) || node->stored.cluster + "/" + node->name() == name)
      ids.push_back(node->stored.id);
  }
  if (ids.size() == 1) return with_id(ids.front());
  if (ids.empty()) return bad_input(fmt::format("no node is named '{}'", name), "See: drover-hub nodes");
  return bad_input(fmt::format("{} nodes are named '{}'", ids.size(), name),
                   fmt::format("Write CLUSTER/NAME, or one of these ids: {}", text::join(ids, ", ")));
}

Result<NodePtr> Fleet::authenticate(std::string_view credential) const {
  const Presented presented(credential);
  auto node = with_id(presented.id);
  const bool known = node && presented.proves(node->stored.secret_hash);
  if (known && !node->stored.revoked) return node;
  return fail(Error{
      .code = faults::enroll::credential_revoked,
      .message = known ? "the hub has revoked this node's credential"
                       : "the hub does not know this credential: the node was removed, or the hub's data was replaced",
      .remedy = "If drover-hub nodes still lists the node, remove it there. Then run drover leave --purge on the node, "
                "and join again."});
}

NodePtr Fleet::add(Stored record) {
  record.id = random_hex(16);
  record.number = nodes_.empty() ? 1 : nodes_.back()->stored.number + 1;
  record.enrolled = wall_time();
  const NodePtr node = std::make_shared<Node>(Node{std::move(record)});
  index(node);
  save(node->stored);
  update(*node, [](Node&) {});
  return node;
}

void Fleet::remove(const NodePtr& node) {
  if (node->observed.link) node->observed.link->close("the node was removed from the hub");
  std::erase(nodes_, node);
  unindex_spec(node->stored);
  by_id_.erase(node->stored.id);
  by_machine_id_.erase(node->stored.machine_id);
  update(*node, [](Node& changed) { changed.stored.removed = true; });
  plans_.forget(node->stored);
  for (const char* sql : {"DELETE FROM nodes WHERE id = ?", "DELETE FROM states WHERE node = ?",
                          "DELETE FROM epochs WHERE node = ?", "DELETE FROM events WHERE node = ?"}) {
    store_.write({sql, {node->stored.id}});
  }
  log_info(fmt::format("{} is removed", node->name()));
}

void Fleet::update(const Node& node, const std::function<void(Node&)>& change, UpdateOptions options) {
  const auto before = node.stored;
  change(const_cast<Node&>(node));
  if (before.removed) return;
  const auto& [stored, observed, desired] = node;
  if (stored.spec != before.spec) {
    unindex_spec(before);
    index_spec(with_id(stored.id));
  }
  if (stored.delivery != before.delivery) plans_.save(stored, before.given.get());
  if (stored != before) save(stored);
  if (options.save_state) {
    store_.write({"REPLACE INTO states VALUES (?, ?, ?)",
                  {stored.id, node.last_seen().time_since_epoch().count(), json::dump(json::encode(observed.state))}});
  }
  if (on_change) on_change(node);
  if (observed.link) observed.link->news.notify();
  if (options.wake) reconsider();
}

void Fleet::save(const Stored& stored) {
  store_.write({"REPLACE INTO nodes VALUES (?, ?)", {stored.id, sealed(json::encode(stored))}});
}

void Fleet::reconsider() {
  stale_ = true;
  went_stale_.notify();
}

Task<> Fleet::until_reconsidered(Duration limit) {
  if (!stale_) co_await went_stale_.wait_for(limit);
  stale_ = false;
}

void Fleet::set_paused(bool paused) {
  store_.set("paused", paused ? "true" : "false");
  for (const auto& node : nodes_) {
    if (node->observed.link) node->observed.link->news.notify();
  }
  reconsider();
}

}  // namespace drover::hub
