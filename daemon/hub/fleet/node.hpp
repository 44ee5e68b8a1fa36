// One enrolled node as the hub knows it, in three parts: what is stored, what is observed, and what is desired.
// Everything sees a node as constant; only Fleet::update() changes one.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/task.hpp"
#include "hub/fleet/rendered.hpp"
#include "hub/fleet/summary.hpp"
#include "model/messages.hpp"
#include "model/node_spec.hpp"
#include "model/requests.hpp"

namespace drover::hub {

// A Node's labels and taints, as far as they come from drover.
struct LabelsAndTaints {
  model::Labels labels;
  std::vector<model::Taint> taints;
  bool operator==(const LabelsAndTaints&) const = default;
};
DROVER_JSON(LabelsAndTaints, (labels, taints))

// Of a node that was imported, until it gets a plan that changes something.
struct Imported {
  std::string version;  // empty until the node has told how it is set up
  model::ConfigValues config;
  bool follows_file = false;  // the operator has applied a cluster.yaml since
  bool operator==(const Imported&) const = default;
};
DROVER_JSON(Imported, (version, config, follows_file))

// What outlasts a restart of the hub.
struct Stored {
  std::string id;  // the first half of its credential
  std::string secret_hash;
  bool revoked = false;
  std::string machine_id;
  std::int64_t number = 0;  // in the order of enrolment
  TimePoint enrolled;
  std::string peer;
  std::string version;
  bool report_only = false;
  std::string cluster;    // of a node that only reports
  model::NodeSpec asked;  // at enrolment
  model::NodeSpec spec;   // the same, with the operator's changes

  std::string via;       // the id of the server that its plan names
  std::string join_url;  // empty in the founding plan
  int rejoins = 0;       // how often it was sent to another server before it had joined
  bool joined = false;
  bool wiped = false;                 // it has come back knowing of no plan
  bool restored = false;              // its stored plan comes from a backup
  LabelsAndTaints labelling;          // what its Node was last given
  std::int64_t given_revision = 0;    // of cluster.yaml: that which its plan stands for
  std::int64_t running_revision = 0;  // and that with which it was last back
  std::string epoch;
  std::optional<Imported> imported;
  bool on_trial = false;     // it was restarted for a change that other nodes still wait for
  bool was_ready = false;    // its Node was Ready before that
  bool maintenance = false;  // an operator has drained it
  bool drained = false;      // for the plan that it was given
  // These three are as it last observed them.
  std::string runtime_version;
  std::string own_address;
  std::string own_node_name;
  std::string move;           // the id of the hub's last move that it has stored
  bool move_settled = false;  // and it has nothing left to do for that one

  // These two have a row of their own.
  std::shared_ptr<const Rendered> given;
  std::string delivery;
  bool removed = false;

  bool operator==(const Stored&) const = default;
};
DROVER_JSON(
    Stored,
    (id, secret_hash, revoked, machine_id, number, enrolled, peer, version, report_only, cluster, asked, spec, via,
     join_url, rejoins, joined, wiped, restored, labelling, given_revision, running_revision, epoch, imported, on_trial,
     was_ready, maintenance, drained, runtime_version, own_address, own_node_name, move, move_settled),
    .required = "id asked spec",
    .omit_empty =
        "imported on_trial was_ready maintenance drained runtime_version own_address own_node_name move move_settled",
    .flatten = "labelling")

struct QueuedRequest {
  model::Request request;
  std::shared_ptr<const SharedFiles> shared;  // of the plan in it, if any
};

// A live stream. Its writer sends whatever differs from what it has sent, so nothing queues for a slow node.
struct Link {
  std::vector<std::string> capabilities;
  bool greeted = false;
  TimePoint heard;
  std::string closing;  // why the hub ends it
  std::deque<QueuedRequest> requests;
  std::map<std::string, std::optional<Result<json::Object>>> replies;  // of the requests that someone waits for
  Signal news;
  Signal replied;

  void close(std::string reason);
};

// The boots of the hosts that have shown a node's credential, by which a copy of the host is told from the host itself.
struct Boots {
  std::string connected;
  std::vector<std::string> displaced;  // while their links were up
  std::vector<std::string> copies;
  std::string copy_peer;  // of the last attempt by one of those
  std::chrono::steady_clock::time_point copy_seen;
};

// What the node and the cluster have said.
struct Observed {
  std::shared_ptr<Link> link;
  TimePoint seen;         // on an earlier link
  bool has_left = false;  // a link has ended since the hub started
  model::NodeState state;
  bool reported = false;                     // it has sent a result on this link
  std::optional<model::PlanResult> result;   // of its delivery
  std::map<std::string, bool> probes;        // the latest, kept while a plan that restarts nothing runs
  std::optional<model::Observation> latest;  // on this link
  Boots boots;

  std::string step_waits_for;  // the pods or the error that its operation's step waits on
  std::optional<model::Finding> step_fault;
  std::optional<model::Finding> labelling_fault;
  std::optional<model::Finding> import_fault;
};

// What the hub has worked out for it. All of it is made anew after a restart.
struct Desired {
  std::uint64_t generation = 0;  // of the planner; 0 where the plan must be made again
  std::string join_url;
  int rejoins = 0;
  Result<std::shared_ptr<const Rendered>> plan;  // null while there is no cluster, or its release is being looked up
  LabelsAndTaints labelling;

  std::vector<model::Finding> notice;
  std::string waits_for;  // a node's name
  std::optional<Turn> turn;
};

struct Node {
  Stored stored;
  Observed observed;
  Desired desired;

  const std::string& name() const { return stored.spec.name(); }
  // Its Node's name, which a cloud provider or with-node-id can make another.
  const std::string& node_name() const { return stored.own_node_name.empty() ? name() : stored.own_node_name; }
  const model::Roles& roles() const { return stored.spec.roles; }
  bool gets_plans() const { return !stored.report_only && roles().any(); }
  bool online() const { return observed.link && observed.link->greeted; }
  TimePoint last_seen() const { return online() ? observed.link->heard : observed.seen; }
  bool has_outcome(model::Outcome outcome) const { return observed.result && observed.result->outcome == outcome; }
  bool passes(const std::string& probe) const;
  bool serves_api() const { return roles().control_plane && stored.joined && passes("kube-apiserver"); }
  bool is_ready() const;
  bool can(const char* capability) const { return online() && lacks({capability}).empty(); }
  bool awaits_import() const { return stored.imported && stored.imported->version.empty(); }
  // Where other nodes reach it.
  const std::string& address() const;
  // The first of these capabilities that its agent lacks, or the empty string.
  std::string lacks(const std::vector<std::string>& capabilities) const;
  bool has_desired_plan() const { return stored.given && desired.plan.value_or(nullptr) == stored.given; }
  // It got another plan after the backup was made, so the stored one is never sent.
  bool outran_backup() const;
  // Its plan would start a second cluster on an empty host.
  bool would_found_again() const { return stored.wiped && stored.given && stored.join_url.empty(); }
};

using NodePtr = std::shared_ptr<const Node>;

Task<Result<json::Object>> send_request(NodePtr node, std::string method, json::Object params, Duration limit,
                                        std::shared_ptr<const SharedFiles> shared = nullptr);

// Sends one of model/requests.hpp down the node's stream, and waits for the reply.
template <typename Request>
Task<Result<typename Request::Reply>> ask(NodePtr node, Request request, Duration limit = 30s,
                                          std::shared_ptr<const SharedFiles> shared = nullptr) {
  const std::string method(json::tag_of<Request>);
  const auto answer = co_await send_request(node, method, json::encode(request), limit, std::move(shared));
  if (!answer) co_return fail(answer);
  auto reply = json::decode<typename Request::Reply>(*answer);
  if (!reply) co_return fail(node->name() + " gave a faulty reply to " + method + ": " + reply.error().message);
  co_return reply;
}

inline Task<Result<model::Forecast>> ask_to_prepare(NodePtr node, const Rendered& plan, bool download, Duration limit) {
  return ask(std::move(node), model::Prepare{plan.own, download}, limit, plan.shared);
}

}  // namespace drover::hub
