#include "plans/rollout/rollout.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace drover::plans::rollout {
namespace {

using Place = std::optional<std::size_t>;

bool offers_etcd(const Member& member) {
  return member.roles.etcd && member.joined && member.online && member.etcd_up;
}

bool offers_api(const Member& member) {
  return member.roles.control_plane && member.joined && member.online && member.api_up;
}

Decision waiting(Reason reason, Place on = {}) {
  return {Verdict::wait, reason, on};
}

// One pass over the members, in the order in which they may go. Each decision counts against those after it.
class Round {
 public:
  Round(const std::vector<Member>& members, const Policy& policy)
      : members_(members), policy_(policy), roles_missing_(missing_roles(members).any()) {
    for (std::size_t index = 0; index < members.size(); ++index) survey(index);
  }

  std::vector<Decision> run() {
    std::vector<std::size_t> order(members_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t index) { return rank(members_[index]); });
    std::vector<Decision> decisions(members_.size());
    for (const auto index : order) decisions[index] = decide_for(index);
    return decisions;
  }

 private:
  static void note(Place& place, std::size_t index, bool applies) {
    if (applies && !place) place = index;
  }

  void survey(std::size_t index) {
    const auto& member = members_[index];
    const bool server = member.roles.server();
    const bool in_etcd = member.roles.etcd && member.started;
    etcd_members_ += in_etcd ? 1 : 0;
    etcd_answering_ += offers_etcd(member) ? 1 : 0;
    workers_out_ += member.in_turn && !server ? 1 : 0;
    api_answers_ = api_answers_ || offers_api(member);
    founded_ = founded_ || (member.roles.etcd && member.joined);
    note(any_etcd_, index, member.roles.etcd);
    note(etcd_down_, index, in_etcd && !offers_etcd(member));
    note(any_api_, index, member.roles.control_plane);
    note(started_api_, index, member.roles.control_plane && member.started);
    note(halted_at_, index, member.in_turn && (member.stalled || !member.online));
    note(server_out_, index, server && (member.in_turn || (member.started && !member.joined)));
    note(worker_out_, index, member.in_turn && !server);
    note(server_due_, index,
         server && member.joined && (member.change == Change::restart || member.change == Change::unknown));
  }

  // Updates before joins, so that a new server meets the settings that it has itself. Of the updates, a node that is
  // down already goes first, since the change may be its cure. Of the joins, a control plane goes first while none
  // answers, since the workers wait for it.
  std::tuple<bool, bool, bool, bool> rank(const Member& member) const {
    const bool wanted_api = etcd_members_ > 0 && !api_answers_ && member.roles.control_plane;
    if (!member.started) return {!member.roles.server(), true, !wanted_api, !member.roles.etcd};
    return {!member.roles.server(), false, member.healthy, !member.roles.etcd};
  }

  Decision decide_for(std::size_t index) {
    const auto& member = members_[index];
    if (!member.started && roles_missing_) return waiting(Reason::role_missing);
    if (member.change == Change::none || member.change == Change::unknown || !member.online) return {};
    if (policy_.paused) return waiting(Reason::paused);
    if (!member.started) return member.roles.server() ? join_server(index) : join_worker();
    if (!member.joined || member.change == Change::in_place) return {Verdict::update};
    if (member.urgent) return take_out(index);
    // A drain or a failed try takes time, in which another member may have gone down.
    if (member.in_turn) return costs_quorum(member) ? waiting(Reason::quorum, etcd_down_) : Decision{Verdict::update};
    if (halted_at_) return waiting(Reason::halted, halted_at_);
    return member.roles.server() ? restart_server(index) : restart_worker(index);
  }

  Decision join_server(std::size_t index) {
    if (etcd_members_ == 0) {
      if (!members_[index].roles.etcd) return waiting(Reason::founder, any_etcd_);
      etcd_members_ = 1;
      server_out_ = etcd_down_ = index;
      return {Verdict::found};
    }
    if (etcd_answering_ == 0) return waiting(founded_ ? Reason::etcd : Reason::founder, etcd_down_);
    if (server_out_) return waiting(Reason::server_ahead, server_out_);
    server_out_ = index;
    note(started_api_, index, members_[index].roles.control_plane);
    return {Verdict::join};
  }

  Decision join_worker() const {
    if (api_answers_) return {Verdict::join};
    if (!founded_) return waiting(Reason::founder, etcd_down_ ? etcd_down_ : any_etcd_);
    return waiting(Reason::control_plane, started_api_ ? started_api_ : any_api_);
  }

  Decision restart_server(std::size_t index) {
    if (server_out_) return waiting(Reason::server_ahead, server_out_);
    if (worker_out_) return waiting(Reason::workers_ahead, worker_out_);
    return costs_quorum(members_[index]) ? waiting(Reason::quorum, etcd_down_) : take_out(index);
  }

  // One or two members cannot restart with quorum kept, so there it is enough that none is down.
  bool costs_quorum(const Member& member) const {
    return offers_etcd(member) && etcd_answering_ < (etcd_members_ < 3 ? etcd_members_ : etcd_members_ / 2 + 2);
  }

  Decision take_out(std::size_t index) {
    const bool server = members_[index].roles.server();
    (server ? server_out_ : worker_out_) = index;
    workers_out_ += server ? 0 : 1;
    return {Verdict::take_turn};
  }

  Decision restart_worker(std::size_t index) {
    // A kubelet must not be newer than the API server. A server that only joins holds up no worker.
    if (server_out_ && members_[*server_out_].joined) return waiting(Reason::server_ahead, server_out_);
    if (server_due_) return waiting(Reason::server_ahead, server_due_);
    // It could not come back.
    if (!api_answers_) return waiting(Reason::control_plane, started_api_);
    if (workers_out_ >= std::max<std::size_t>(policy_.worker_concurrency, 1)) {
      // Naming one of many would change what every waiting node says each time that any node is back.
      return waiting(Reason::workers_ahead, workers_out_ == 1 ? worker_out_ : Place());
    }
    return take_out(index);
  }

  const std::vector<Member>& members_;
  Policy policy_;
  bool roles_missing_;
  bool founded_ = false;
  bool api_answers_ = false;
  std::size_t etcd_members_ = 0;
  std::size_t etcd_answering_ = 0;
  std::size_t workers_out_ = 0;
  Place any_etcd_, etcd_down_, any_api_, started_api_, halted_at_, server_out_, worker_out_, server_due_;
};

}  // namespace

std::vector<Decision> decide(const std::vector<Member>& members, const Policy& policy) {
  return Round(members, policy).run();
}

model::Roles missing_roles(const std::vector<Member>& members) {
  return {.etcd = std::ranges::none_of(members, [](const Member& each) { return each.roles.etcd; }),
          .control_plane = std::ranges::none_of(members, [](const Member& each) { return each.roles.control_plane; })};
}

Entrances::Entrances(const std::vector<Member>& members) : members_(members) {
  for (std::size_t index = 0; index < members.size(); ++index) {
    if (members[index].roles.server() && members[index].joined) servers_.push_back(index);
  }
}

std::optional<std::size_t> Entrances::choose(std::size_t member, std::optional<std::size_t> current) const {
  const bool server = members_[member].roles.server();
  const auto answers = [&](std::size_t index) { return (server ? offers_etcd : offers_api)(members_[index]); };
  if (current && (members_[member].joined || answers(*current))) return current;
  Place silent = current;
  for (const auto index : servers_) {
    const auto& roles = members_[index].roles;
    if (index == member || !(server ? roles.etcd : roles.control_plane)) continue;
    if (answers(index)) return index;
    if (!silent) silent = index;
  }
  return silent;
}

}  // namespace drover::plans::rollout
