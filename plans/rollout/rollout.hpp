// Who gets a plan next, and why the others wait: the order of joining, and rolling updates.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "model/node_spec.hpp"

namespace drover::plans::rollout {

// How the plan that a node should have differs from the one that it was given.
enum class Change {
  none,
  in_place,  // nothing restarts
  restart,   // also a first plan
  unknown,   // its plan cannot be made, or cannot be sent
};

// A node that has a role.
struct Member {
  model::Roles roles;
  Change change = Change::none;
  bool online = false;
  bool started = false;  // it was given a plan, so it may hold cluster state
  bool joined = false;   // it came up once
  bool in_turn = false;  // it was taken out for a restart, and is not back
  bool etcd_up = false;  // these two are what its probes say now
  bool api_up = false;
  bool healthy = false;  // every probe passes
  bool stalled = false;  // its plan failed or is held, or it has a blocking finding
  bool urgent = false;   // the operator lets it go, whatever that costs
};

struct Policy {
  std::size_t worker_concurrency = 1;
  bool paused = false;
};

enum class Verdict {
  stay,       // nothing to give it
  found,      // its first plan starts the cluster
  join,       // its first plan
  update,     // its new plan, at once: it costs nothing more
  take_turn,  // its new plan, after a drain if one is asked for; the others wait until it is back
  wait,
};

enum class Reason {
  none,
  paused,
  role_missing,
  founder,        // the first etcd node has not come up
  etcd,           // no etcd node answers
  control_plane,  // none answers
  server_ahead,   // servers go one at a time, and before workers
  workers_ahead,  // as many are out as may be
  halted,         // a node did not come back
  quorum,         // etcd cannot spare this member
};

struct Decision {
  Verdict verdict = Verdict::stay;
  Reason reason = Reason::none;
  std::optional<std::size_t> waits_for;
  bool operator==(const Decision&) const = default;
};

// One decision for each member. Among equals, the earlier member goes first. Linear in the number of members.
std::vector<Decision> decide(const std::vector<Member>& members, const Policy& policy);

// Of etcd and control plane, those that no member has.
model::Roles missing_roles(const std::vector<Member>& members);

// The servers that a node may name as `server:`. Servers join through etcd nodes, and workers through control planes.
class Entrances {
 public:
  explicit Entrances(const std::vector<Member>& members);

  // A node keeps `current`, unless it has yet to join and that server does not answer while another does. Nothing
  // where there is no other server, which is so for the founder until a second etcd node has joined.
  std::optional<std::size_t> choose(std::size_t member, std::optional<std::size_t> current) const;

 private:
  const std::vector<Member>& members_;
  std::vector<std::size_t> servers_;
};

}  // namespace drover::plans::rollout
