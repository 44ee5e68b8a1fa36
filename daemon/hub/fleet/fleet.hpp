// All enrolled nodes, in memory and in the store.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "hub/fleet/node.hpp"
#include "hub/fleet/plan_store.hpp"
#include "hub/store/store.hpp"

namespace drover::hub {

struct UpdateOptions {
  bool save_state = false;  // `observed.state` can be large, so it is not compared
  bool wake = true;         // false for what cannot bear on any decision
};

class Fleet {
 public:
  explicit Fleet(Store& store) : store_(store), plans_(store) {}
  Status load();

  // In the order of enrolment.
  const std::vector<NodePtr>& nodes() const { return nodes_; }
  // These two give null where there is none.
  NodePtr with_id(const std::string& id) const;
  NodePtr with_machine_id(const std::string& machine_id) const;
  // In the order of enrolment.
  std::vector<NodePtr> named(const std::string& name) const;
  // The control planes that can be asked, the most promising first, and `last` last.
  std::vector<NodePtr> servers_to_ask(const Node* last = nullptr) const;
  // By what an operator writes: a name, "cluster/name" or an id.
  Result<NodePtr> find(const std::string& name) const;
  // The node whose credential this is. An error has the code enroll.credential-revoked.
  Result<NodePtr> authenticate(std::string_view credential) const;

  NodePtr add(Stored record);
  void remove(const NodePtr& node);

  // A plan in the form in which a node has it. It is stored once it is the node's `stored.given`.
  std::shared_ptr<const Rendered> ready_to_send(plans::Plan plan) { return plans_.ready_to_send(std::move(plan)); }

  // The one way to change a node. It saves what differs in `stored`, publishes the node, and wakes its stream and the
  // reconciler.
  void update(const Node& node, const std::function<void(Node&)>& change, UpdateOptions options = {});
  std::function<void(const Node&)> on_change;

  // Something has changed that bears on who gets which plan. Many calls lead to one round.
  void reconsider();
  // Until reconsider() has been called since the last wait, or `limit` has passed.
  Task<> until_reconsidered(Duration limit);

  // After a start of the hub, the agents take a while to connect again.
  bool expects_reconnections() const { return std::chrono::steady_clock::now() - started_ < 60s; }

  bool paused() const { return store_.setting("paused") == "true"; }
  void set_paused(bool paused);

 private:
  using ByNumber = std::map<std::pair<std::int64_t, std::string>, NodePtr>;  // and by id

  void index(const NodePtr& node);
  void index_spec(const NodePtr& node);
  void unindex_spec(const Stored& stored);
  void save(const Stored& stored);

  Store& store_;
  PlanStore plans_;
  std::vector<NodePtr> nodes_;
  std::unordered_map<std::string, NodePtr> by_id_;
  std::unordered_map<std::string, NodePtr> by_machine_id_;
  std::unordered_map<std::string, ByNumber> by_name_;
  ByNumber control_planes_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  bool stale_ = true;
  Signal went_stale_;
};

}  // namespace drover::hub
