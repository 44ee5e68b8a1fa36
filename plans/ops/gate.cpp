#include "plans/ops/gate.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_map>

namespace drover::plans::ops {
namespace {

void note_first(std::optional<NodeIndex>& place, NodeIndex node, bool applies) {
  if (applies && !place) place = node;
}

template <typename Test>
std::optional<NodeIndex> first_of(const std::vector<NodeIndex>& nodes, Test test) {
  const auto found = std::ranges::find_if(nodes, test);
  return found == nodes.end() ? std::nullopt : std::optional(*found);
}

bool is_being_deleted(const Assignment& removal) {
  return removal.begun() && removal.job->is_deleting();
}

}  // namespace

Assignment Assignments::upkeep() const {
  const auto busy = std::ranges::find_if(all_upkeep, [](const Assignment& each) { return each.job->occupies_agent(); });
  return busy != all_upkeep.end() ? *busy : all_upkeep.empty() ? Assignment() : all_upkeep.back();
}

bool Assignments::out() const {
  return restart.begun() || removal.begun() || std::ranges::any_of(all_upkeep, &Assignment::begun);
}

Gate::Gate(const ClusterView& view, std::span<const Operation> operations)
    : view_(view),
      jobs_(view.members.size()),
      out_(view.members.size()),
      down_(view.members.size()),
      roles_missing_(missing_roles(view.members).any()) {
  std::unordered_map<std::string_view, Assignments> by_id;
  for (const auto& operation : operations) {
    rotating_token_ = rotating_token_ || operation.runs(Kind::token);
    for (const auto& [id, job] : operation.jobs) {
      if (job.finished()) continue;
      auto& jobs = by_id[id];
      (operation.kind == Kind::rollout   ? jobs.restart
       : operation.kind == Kind::removal ? jobs.removal
                                         : jobs.all_upkeep.emplace_back()) = {&operation, &job};
    }
  }
  for (NodeIndex node = 0; node < jobs_.size(); ++node) {
    if (const auto found = by_id.find(view.members[node].id); found != by_id.end()) jobs_[node] = found->second;
    count(node);
  }
}

void Gate::count(NodeIndex node) {
  const auto& member = view_.members[node];
  const auto& jobs = jobs_[node];
  const bool server = member.roles.server();
  if (server) servers_.push_back(node);
  workers_ += member.roles.worker && !server ? 1 : 0;
  etcd_members_ += member.roles.etcd && member.started ? 1 : 0;
  etcd_answering_ += member.offers_etcd() ? 1 : 0;
  api_answering_ += member.offers_api() ? 1 : 0;
  if (jobs.out()) take_out(node);
  if (is_being_deleted(jobs.removal)) count_as_down(node);
  note_first(halted_at_, node, jobs.restart.begun() && (member.stalled || !member.online));
  for (const auto& [operation, job] : jobs.all_upkeep) {
    if (job->occupies_agent() && job->step().stops_node()) count_as_down(node);
    note_first(halted_at_, node, job->at<AwaitHealthy>() && (member.stalled || !member.online));
    note_first(saving_, node, operation->runs(Kind::snapshot));
  }
  // One that is due for another restart may be cured by it.
  note_first(
      relapsed_, node,
      member.on_trial && !jobs.out() && !jobs.leaving() && member.change != Change::restart && !member.is_back());
  note_first(server_joining_, node, server && member.started && !member.joined);
  note_first(old_api_, node, member.roles.control_plane && member.joined && member.outdated);
  note_first(server_due_, node,
             server && member.joined && (member.change == Change::restart || member.change == Change::unknown));
}

void Gate::take_out(NodeIndex node) {
  const auto& member = view_.members[node];
  if (out_[node]) return;
  out_[node] = true;
  note_first(member.roles.server() ? server_out_ : worker_out_, node, true);
  workers_out_ += member.roles.server() ? 0 : 1;
}

void Gate::count_as_down(NodeIndex node) {
  if (down_[node]) return;
  down_[node] = true;
  etcd_answering_ -= view_.members[node].offers_etcd() ? 1 : 0;
  api_answering_ -= view_.members[node].offers_api() ? 1 : 0;
}

void Gate::count_as_joining(NodeIndex node) {
  const auto& member = view_.members[node];
  if (member.started || !member.roles.server()) return;
  server_joining_ = node;
  etcd_members_ += member.roles.etcd ? 1 : 0;
}

Verdict Gate::may_disrupt(NodeIndex node, Kind kind, const Job& job) const {
  const auto& member = view_.members[node];
  const bool removal = kind == Kind::removal;
  if (removal && member.joined && !job.forced) {
    if (const auto verdict = check_last_of_role(node); !verdict.allowed()) return verdict;
  }
  if (view_.paused) return {Reason::paused};
  if (job.forced || (!member.joined && !(member.roles.etcd && member.etcd_up))) return {};
  if (kind == Kind::rollout && saving_) return {Reason::snapshot, saving_ == node ? Place() : saving_};
  const bool cures = member.is_down() && can_cure(kind);
  // A server that serves nothing cannot be made worse, and several may need the cure before any comes back.
  if (cures && (member.roles.server() ? !member.offers_etcd() && !member.offers_api() : kind == Kind::fix)) return {};
  if (!removal && !cures && relapsed_ && relapsed_ != node && !job.at<AwaitHealthy>())
    return {Reason::halted, relapsed_};
  // A host that is gone takes nobody's turn, and removing it may be what lets the others go on.
  const bool lost = removal && (member.presence == Presence::lost || !member.joined);
  if (!out_[node] && !lost) {
    if (const auto verdict = check_concurrency(node, kind, cures); !verdict.allowed()) return verdict;
  }
  return kind == Kind::drain ? Verdict() : check_quorum(node, kind);
}

Verdict Gate::check_last_of_role(NodeIndex node) const {
  const auto is_only = [&](bool model::Roles::* role) {
    return view_.members[node].roles.*role && !first_of(servers_, [&](NodeIndex other) {
             const auto& member = view_.members[other];
             return other != node && member.roles.*role && member.joined && !is_being_deleted(jobs_[other].removal);
           });
  };
  if (is_only(&model::Roles::etcd)) return {Reason::only_etcd};
  return {is_only(&model::Roles::control_plane) ? Reason::only_control_plane : Reason::none};
}

Verdict Gate::check_concurrency(NodeIndex node, Kind kind, bool cures) const {
  if (kind != Kind::removal && !cures && halted_at_) return {Reason::halted, halted_at_};
  if (server_out_) return {Reason::server_ahead, server_out_};
  if (view_.members[node].roles.server()) {
    if (server_joining_) return {Reason::server_ahead, server_joining_};
    return {worker_out_ ? Reason::workers_ahead : Reason::none, worker_out_};
  }
  // A kubelet must not be newer than the API server. A server that only joins holds up no worker.
  if (kind == Kind::rollout && server_due_) return {Reason::server_ahead, server_due_};
  const auto at_once = std::max(view_.strategy.worker_concurrency.of(static_cast<int>(workers_)), 1);
  if (workers_out_ < static_cast<std::size_t>(at_once)) return {};
  // Naming one of many would change what every waiting node says each time that any node is back.
  return {Reason::workers_ahead, workers_out_ == 1 ? worker_out_ : Place()};
}

Verdict Gate::check_quorum(NodeIndex node, Kind kind) const {
  const auto& member = view_.members[node];
  const bool removal = kind == Kind::removal;
  const auto silent = [&](bool model::Roles::* role, bool (Member::*offers)() const) {
    return first_of(servers_, [&](NodeIndex other) {
      const auto& server = view_.members[other];
      return other != node && server.roles.*role && server.started && (down_[other] || !(server.*offers)());
    });
  };
  const auto members = etcd_members_ + view_.other_etcd_members;
  if (member.roles.etcd && (removal || member.offers_etcd()) && members > 1) {
    const auto others = etcd_answering_ + view_.other_etcd_answering - (member.offers_etcd() && !down_[node] ? 1 : 0);
    const auto after = members - (removal ? 1 : 0);
    // One or two members cannot restart with quorum kept, so there it is enough that the other one is up.
    const auto needed = !removal && after < 3 ? after - 1 : after / 2 + 1;
    if (others < needed) return {Reason::quorum, silent(&model::Roles::etcd, &Member::offers_etcd)};
  }
  if (!member.joined || api_answering_ > (member.offers_api() && !down_[node] ? 1U : 0U)) return {};
  // Without an API server no Node can be deleted, and no worker can come back. A server's restart may be the cure.
  const auto other = silent(&model::Roles::control_plane, &Member::offers_api);
  if (member.offers_api()) return {other ? Reason::last_api_server : Reason::none, other};
  return removal || (!member.roles.server() && !out_[node]) ? Verdict{Reason::control_plane, other} : Verdict();
}

Verdict Gate::may_join(NodeIndex node) const {
  const auto& member = view_.members[node];
  const auto server_that = [&](auto test) {
    return first_of(servers_, [&](NodeIndex other) { return test(view_.members[other]); });
  };
  if (!member.started && roles_missing_) return {Reason::role_missing};
  if (view_.paused) return {Reason::paused};
  if (member.roles.server() && rotating_token_) return {Reason::token};
  if (!member.roles.server() && old_api_) return {Reason::version_skew, old_api_};
  if (member.started || (member.roles.server() ? member.roles.etcd && !has_etcd() : api_answers())) return {};
  if (!server_that([](const Member& each) { return each.roles.etcd && each.joined; })) {
    const auto founder = server_joining_ && view_.members[*server_joining_].roles.etcd ? server_joining_ : Place();
    return {Reason::founder, founder ? founder : server_that([](const Member& each) { return each.roles.etcd; })};
  }
  if (!member.roles.server()) {
    auto next = server_that([](const Member& each) { return each.roles.control_plane && each.started; });
    if (!next && server_joining_ && view_.members[*server_joining_].roles.control_plane) next = server_joining_;
    return {Reason::control_plane,
            next ? next : server_that([](const Member& each) { return each.roles.control_plane; })};
  }
  if (etcd_answering_ == 0) {
    return {Reason::etcd, server_that([](const Member& each) { return each.roles.etcd && each.started; })};
  }
  // A server that is out may itself be waiting for a control plane, if none is left.
  const bool needed = member.roles.control_plane &&
                      !server_that([](const Member& each) { return each.roles.control_plane && each.joined; });
  const auto ahead = server_out_ && !needed ? server_out_ : server_joining_;
  return {ahead ? Reason::server_ahead : Reason::none, ahead};
}

}  // namespace drover::plans::ops
