// The one gate for every disruption. It holds the only rules on etcd's quorum, the API servers and concurrency.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "plans/ops/cluster_view.hpp"
#include "plans/ops/operation.hpp"

namespace drover::plans::ops {

enum class Reason {
  none,
  paused,
  cancelled,  // the rollout that was to restart it
  role_missing,
  founder,          // the first etcd node has not come up
  etcd,             // no etcd node answers
  control_plane,    // none answers
  version_skew,     // its kubelet would be newer than an API server
  server_ahead,     // servers go one at a time, and before workers
  workers_ahead,    // as many are out as may be
  halted,           // a node did not come back
  quorum,           // etcd cannot spare this member
  last_api_server,  // no other one answers
  only_etcd,        // these two hold until another node has joined
  only_control_plane,
  snapshot,      // one is being saved
  canary,        // as many nodes have the change as were to have it first
  earlier_step,  // another node has not finished the operation's last stage
  restore,
  token,  // it is being rotated
};

struct Verdict {
  Reason reason = Reason::none;
  std::optional<NodeIndex> waits_for;

  bool allowed() const { return reason == Reason::none; }
  bool operator==(const Verdict&) const = default;
};

// A node's unfinished job of one kind, if it has one.
struct Assignment {
  const Operation* operation = nullptr;
  const Job* job = nullptr;

  bool begun() const { return job != nullptr && job->begun; }
};

struct Assignments {
  Assignment restart;
  Assignment removal;
  // Of the other kinds, oldest first. A later one may be the cure for the halt of an earlier one.
  std::vector<Assignment> all_upkeep;

  // The one of those that is to go on: that which an agent is busy with, or else the latest.
  Assignment upkeep() const;
  bool out() const;
  bool leaving() const { return removal.job != nullptr && removal.operation->state == State::running; }
};

// Whether an operation of this kind may bring back a node that is down.
constexpr bool can_cure(Kind kind) {
  return kind == Kind::fix || kind == Kind::restart || kind == Kind::reapply;
}

// Counts the cluster once, so that each question costs the same however large it is. What it lets through counts
// against all later questions. The view and the operations must outlive it.
class Gate {
 public:
  Gate(const ClusterView& view, std::span<const Operation> operations);

  const Assignments& jobs_of(NodeIndex node) const { return jobs_[node]; }

  // Asked before a job begins, and again before its step that stops the node.
  Verdict may_disrupt(NodeIndex node, Kind kind, const Job& job) const;
  // For a node that gets its first plan, or another one before it has joined.
  Verdict may_join(NodeIndex node) const;
  Verdict unless_paused() const { return {view_.paused ? Reason::paused : Reason::none}; }
  bool api_answers() const { return api_answering_ > 0; }
  bool has_etcd() const { return etcd_members_ > 0; }

  // The node's job has begun.
  void take_out(NodeIndex node);
  // The node is about to stop.
  void count_as_down(NodeIndex node);
  void count_as_joining(NodeIndex node);

 private:
  using Place = std::optional<NodeIndex>;

  void count(NodeIndex node);
  Verdict check_last_of_role(NodeIndex node) const;
  Verdict check_concurrency(NodeIndex node, Kind kind, bool cures) const;
  Verdict check_quorum(NodeIndex node, Kind kind) const;

  const ClusterView& view_;
  std::vector<Assignments> jobs_;
  std::vector<bool> out_;
  std::vector<bool> down_;
  std::vector<NodeIndex> servers_;
  bool roles_missing_;
  bool rotating_token_ = false;
  std::size_t etcd_members_ = 0;
  std::size_t etcd_answering_ = 0;
  std::size_t api_answering_ = 0;
  std::size_t workers_ = 0;
  std::size_t workers_out_ = 0;
  Place halted_at_, relapsed_, server_out_, server_joining_, worker_out_, server_due_, old_api_, saving_;
};

}  // namespace drover::plans::ops
