#include "hub/ops/reconciler.hpp"

#include <algorithm>
#include <unordered_map>

#include <fmt/format.h>

#include "base/overloaded.hpp"
#include "hub/fleet/clones.hpp"
#include "hub/fleet/delivery.hpp"
#include "hub/log.hpp"
#include "hub/ops/batching.hpp"
#include "hub/ops/hub_steps.hpp"
#include "hub/ops/notices.hpp"
#include "hub/pace.hpp"
#include "plans/ops/upkeep.hpp"

namespace drover::hub {
namespace {

// Sending a joining node to another server restarts it. This outlasts a restart of that server's agent, or of the hub.
constexpr auto patience_with_a_server = 45s;
// However often the plans' inputs change while they are rendered, the round after so many decides.
constexpr int most_postponed_rounds = 3;
constexpr std::size_t most_plans_a_round = 200;

// What a kubelet registers its Node with.
LabelsAndTaints at_registration(LabelsAndTaints labelling) {
  std::erase_if(labelling.labels, [](const auto& label) { return !model::kubelet_may_set_label(label.first); });
  return labelling;
}

void put_on_trial(Node& node) {
  if (!node.stored.joined || node.stored.wiped) return;
  node.stored.on_trial = true;
  node.stored.was_ready = node.stored.was_ready || node.is_ready();
}

Turn turn_of(const ops::Job& job) {
  if (job.at<ops::Drain>()) return Turn::draining;
  if (job.restores || job.step().is_on_host() || job.at<ops::Fetch>() || job.at<ops::AwaitHealthy>())
    return Turn::updating;
  return job.at<ops::Uncordon>() ? Turn::returning : Turn::drained;
}

}  // namespace

Task<> Reconciler::run() {
  std::vector<Task<>> workers;
  workers.push_back(sync_.run());
  workers.push_back(runner_.run());
  workers.push_back(importer_.run());
  co_await race(run_rounds(), all_of(std::move(workers)));
}

Task<> Reconciler::run_rounds() {
  // Commands go by the desired plans and labels, and after a start there are none. So the first round is never put off.
  round();
  while (true) {
    // However busy a large fleet is, rounds take a fifth of the loop's time at most.
    co_await sleep_for(std::min<Duration>(std::chrono::duration_cast<Duration>(round_took_ * 4), 1s));
    const auto settles_in =
        next_settled_ ? std::chrono::ceil<Duration>(*next_settled_ - Clock::now()) : Duration::max();
    co_await hub_.fleet.until_reconsidered(std::clamp<Duration>(settles_in, 0ms, 5s));
    int postponed = 0;
    while (postponed < most_postponed_rounds && !co_await round_or_render()) ++postponed;
    if (postponed == most_postponed_rounds) round();
  }
}

void Reconciler::round(Clock::time_point now) {
  note_progress();
  Survey survey(hub_);
  const auto choices = choose_plans(survey, now);
  for (const auto& each : choices.unrendered) hub_.planner.refresh(*each.node, each.join_url, each.rejoins);
  decide(survey, choices.vias, now);
}

Task<bool> Reconciler::round_or_render() {
  const auto now = Clock::now();
  note_progress();
  Survey survey(hub_);
  const auto choices = choose_plans(survey, now);
  Pace pace;
  bool rested = false;
  for (const auto& each : choices.unrendered) {
    if (pace.slice_is_over()) {
      rested = true;
      co_await pace.rest_if_due();
    }
    hub_.planner.refresh(*each.node, each.join_url, each.rejoins);
  }
  // After a rest the survey is out of date.
  if (rested) {
    co_await sleep_for(1ms);
    co_return false;
  }
  decide(survey, choices.vias, now);
  round_took_ = Clock::now() - now;
  co_return true;
}

// Nothing is awaited between the survey and the end of this, so all that a round writes is committed together.
void Reconciler::decide(Survey& survey, const std::vector<std::string>& vias, Clock::time_point now) {
  for (std::size_t index = 0; index < survey.nodes.size(); ++index) {
    const auto& node = *survey.nodes[index];
    auto& member = survey.view.members[index];
    member.change = change_of(node);
    member.fetches = member.change == ops::Change::restart && node.stored.given &&
                     node.stored.given->version != (*node.desired.plan)->version &&
                     node.can(model::capability::prepare);
  }
  judge_trials(survey, now);
  const auto waits = carry_out(survey, vias);
  const auto& definition = hub_.planner.in_force();
  for (std::size_t index = 0; index < survey.nodes.size(); ++index) {
    const auto& node = *survey.nodes[index];
    sync_.sync(survey.nodes[index]);
    importer_.take_over(survey.nodes[index]);
    if (!definition || !node.has_desired_plan()) continue;
    if (node.stored.given_revision == definition->revision && node.stored.via == vias[index]) continue;
    hub_.fleet.update(node, [&](Node& changed) {
      changed.stored.given_revision = definition->revision;
      changed.stored.via = vias[index];
    });
  }
  update_notices(survey, waits);
}

void Reconciler::note_progress() {
  const bool api_answers = any_api_answers(hub_.fleet);
  for (const auto& node : hub_.fleet.nodes()) {
    const auto& stored = node->stored;
    if (!stored.report_only && !node->gets_plans()) {
      set_notice(*node, {*obstacle_of(*node, hub_.planner.in_force() != nullptr)});
    }
    if (!node->gets_plans() || !node->online() || !has_come_up(*node)) continue;
    const auto running =
        !stored.joined || is_steady(*node, api_answers) ? stored.given_revision : stored.running_revision;
    if (stored.joined && !stored.wiped && stored.running_revision == running) continue;
    if (!stored.joined) log_info(fmt::format("{} has joined", node->name()));
    hub_.fleet.update(*node, [&](Node& changed) {
      if (stored.wiped) changed.stored.labelling = at_registration(stored.labelling);
      changed.stored.running_revision = running;
      changed.stored.joined = true;
      changed.stored.wiped = false;
    });
  }
}

Reconciler::Choices Reconciler::choose_plans(const Survey& survey, Clock::time_point now) {
  const auto& members = survey.view.members;
  std::map<std::string_view, ops::NodeIndex> servers;
  for (ops::NodeIndex index = 0; index < members.size(); ++index) {
    const auto& member = members[index];
    if (!member.roles.server()) continue;
    servers[member.id] = index;
    if (!answered_.contains(member.id) || (member.online && (member.etcd_up || member.api_up)))
      answered_[member.id] = now;
  }
  std::erase_if(answered_, [&](const auto& entry) { return !servers.contains(entry.first); });
  const auto& definition = hub_.planner.in_force();
  const ops::JoinTargets targets(members);
  const auto restored = ops::restored_servers(members, hub_.operations.running(ops::Kind::restore));
  Choices choices{std::vector<std::string>(members.size())};
  std::map<ops::NodeIndex, std::string> urls;
  for (ops::NodeIndex index = 0; index < members.size(); ++index) {
    const auto& node = *survey.nodes[index];
    const auto& stored = node.stored;
    const auto known = servers.find(stored.via);
    const auto current = known == servers.end() ? std::nullopt : std::optional(known->second);
    const bool patient = current && now - answered_.at(stored.via) < patience_with_a_server;
    auto target = patient ? current : targets.choose(index, current);
    // With no server left to name, a plan keeps the old one: without any it would found a cluster.
    auto join_url = stored.given || node.roles().etcd ? stored.join_url : server_to_come;
    if (restored) {
      target = members[index].roles.server() ? restored->etcd : restored->control_plane;
      if (target == index) target.reset();
      if (!target) join_url.clear();
    }
    if (target && definition) {
      const auto& fixed = definition->cluster.registration_address;
      auto& url = urls[*target];
      if (url.empty())
        url = plans::supervisor_url(definition->cluster, fixed.empty() ? survey.nodes[*target]->address() : fixed);
      join_url = url;
      choices.vias[index] = members[*target].id;
    }
    const bool redirected = stored.given && !stored.joined && join_url != stored.join_url;
    const int rejoins = stored.rejoins + (redirected ? 1 : 0);
    if (!hub_.planner.is_fresh(node, join_url, rejoins))
      choices.unrendered.push_back({survey.nodes[index], std::move(join_url), rejoins});
  }
  return choices;
}

// The trials end when every node that can be reached has had its turn.
void Reconciler::judge_trials(Survey& survey, Clock::time_point now) {
  auto& members = survey.view.members;
  const bool api_answers = any_api_answers(hub_.fleet);
  const auto is_due = [](const ops::Member& member) {
    return member.joined && member.presence != ops::Presence::lost &&
           (member.change == ops::Change::restart || member.change == ops::Change::unknown);
  };
  const auto is_out = [](const ops::Operation& operation) {
    return std::ranges::any_of(operation.jobs,
                               [](const auto& entry) { return entry.second.begun && !entry.second.finished(); });
  };
  const bool over = std::ranges::none_of(members, is_due) && std::ranges::none_of(hub_.operations.open(), is_out);
  auto before = std::exchange(well_since_, {});
  // Such a node may look well until the action has stopped it.
  for (const auto& operation : hub_.operations.open()) {
    for (const auto& [id, job] : operation.jobs) {
      if (job.occupies_agent() && job.step().stops_node()) before.erase(id);
    }
  }
  next_settled_.reset();
  for (ops::NodeIndex index = 0; index < members.size(); ++index) {
    auto& member = members[index];
    const auto& node = *survey.nodes[index];
    if (member.on_trial && over) {
      hub_.fleet.update(node, [](Node& changed) { changed.stored.on_trial = changed.stored.was_ready = false; },
                        {.wake = false});
      member.on_trial = false;
    }
    if (!member.on_trial) continue;
    member.settling = true;
    const auto since = before.try_emplace(member.id, now).first->second;
    const auto settled = since + survey.view.settle_time_for(member);
    // Once it has settled, one failed try of a probe is no relapse.
    if (!(since < now && settled <= last_round_ ? is_well : is_steady)(node, api_answers)) continue;
    well_since_[member.id] = since;
    member.settling = now < settled;
    if (member.settling) next_settled_ = std::min(settled, next_settled_.value_or(settled));
  }
  last_round_ = now;
}

Reconciler::Waits Reconciler::carry_out(const Survey& survey, const std::vector<std::string>& vias) {
  namespace effect = ops::effect;
  auto& operations = hub_.operations;
  auto effects = ops::advance(survey.view, operations.open());
  Waits waits{.for_next_round = put_off_plans(effects, survey.view, most_plans_a_round)};
  std::map<std::string, ops::OperationId> running;
  for (auto& each : effects) {
    std::visit(Overloaded{
                   [&](effect::StartRollout) {
                     operations.join_rollout("Restart the nodes whose plans differ", "drover-hub");
                   },
                   [&](effect::SaveJob& save) { operations.save(save.operation, std::move(save.job)); },
                   [&](effect::Conclude end) {
                     if (end.closed && end.state == ops::State::succeeded)
                       follow_up(hub_, *operations.find(end.operation));
                     operations.conclude(end.operation, end.state, end.closed);
                   },
                   [&](effect::GivePlan give) { give_plan(*survey.nodes[give.node], vias[give.node], give); },
                   [&](effect::BeginTrial trial) { hub_.fleet.update(*survey.nodes[trial.node], put_on_trial); },
                   [&](effect::ChangeHub& change) { take_hub_step(hub_, *survey.nodes[change.node], change.action); },
                   [&](effect::RunStep step) { running[survey.view.members[step.node].id] = step.operation; },
                   [&](effect::ForgetNode gone) { hub_.fleet.remove(survey.nodes[gone.node]); },
                   [&](effect::Wait wait) { waits.verdicts.emplace(wait.node, wait.why); },
               },
               each);
  }
  runner_.run_only(running);
  return waits;
}

void Reconciler::give_plan(const Node& node, const std::string& via, const ops::effect::GivePlan& give) {
  const bool restarts = give.restores || change_of(node) == ops::Change::restart;
  hub_.fleet.update(node, [&](Node& changed) {
    auto& [stored, observed, desired] = changed;
    if (!stored.given) stored.labelling = at_registration(desired.labelling);
    if (restarts && !give.restores) put_on_trial(changed);
    stored.wiped = stored.wiped && !give.restores;
    stored.drained = give.drained;
    stored.imported.reset();
    stored.given = *desired.plan;
    stored.delivery = new_delivery(*stored.given);
    stored.restored = false;
    stored.via = via;
    stored.join_url = desired.join_url;
    stored.rejoins = desired.rejoins;
    stored.given_revision = hub_.planner.in_force()->revision;
    observed.result.reset();
    if (restarts) observed.probes.clear();
  });
  const auto& url = node.stored.join_url;
  log_info(fmt::format("{} gets the plan {}, {}", node.name(), model::short_checksum(node.stored.given->checksum),
                       url.empty() ? "as the first server" : "with the server " + url));
}

void Reconciler::update_notices(const Survey& survey, const Waits& waits) {
  std::unordered_map<std::string_view, Turn> turns;
  for (const auto& operation : hub_.operations.open()) {
    for (const auto& [id, job] : operation.jobs) {
      if (job.begun && !job.finished()) turns[id] = turn_of(job);
    }
  }
  const auto& members = survey.view.members;
  const bool has_cluster = hub_.planner.in_force() != nullptr;
  const bool has_workers = std::ranges::any_of(members, [](const auto& member) { return member.roles.worker; });
  const bool restoring = hub_.operations.running(ops::Kind::restore) != nullptr;
  std::map<std::string_view, const Node*> cut_off;  // by the id of the server that it cannot reach
  for (const auto& node : survey.nodes) {
    const auto* cause = node->stored.joined || !node->online() ? nullptr : own_cause(*node);
    if (cause != nullptr && cause->code == faults::runtime::supervisor_unreachable)
      cut_off.emplace(node->stored.via, node.get());
  }
  std::map<std::tuple<ops::Reason, const Node*, bool>, model::Finding> worded;
  for (ops::NodeIndex index = 0; index < members.size(); ++index) {
    if (waits.for_next_round.contains(index)) continue;
    const auto& node = *survey.nodes[index];
    std::vector<model::Finding> notice;
    if (auto obstacle = obstacle_of(node, has_cluster)) {
      if (node.stored.joined && !node.stored.wiped) obstacle->severity = model::Severity::warning;
      notice.push_back(std::move(*obstacle));
    }
    const Node* ahead = nullptr;
    if (const auto wait = waits.verdicts.find(index); wait != waits.verdicts.end() && has_cluster) {
      const auto& [reason, waits_for] = wait->second;
      if (waits_for) ahead = survey.nodes[*waits_for].get();
      auto& finding = worded[{reason, ahead, node.stored.joined}];
      if (finding.code.empty()) {
        finding = reason == ops::Reason::role_missing ? role_missing_finding(ops::missing_roles(members))
                                                      : waiting_finding(reason, ahead, node.stored.joined, restoring);
      }
      notice.push_back(finding);
    }
    if (const auto& fault = node.observed.step_fault ? node.observed.step_fault : node.observed.labelling_fault) {
      notice.push_back(*fault);
    }
    if (auto copied = copy_finding(node)) notice.push_back(std::move(*copied));
    if (const auto lost = cut_off.find(node.stored.id); lost != cut_off.end() && members[index].healthy) {
      notice.push_back(unreachable_finding(node, *lost->second));
    }
    if (!has_workers && node.stored.given) notice.push_back(no_workers_finding());
    const auto turn = turns.find(node.stored.id);
    set_notice(node, std::move(notice), ahead == nullptr ? "" : ahead->name(),
               turn == turns.end() ? std::nullopt : std::optional(turn->second));
  }
}

void Reconciler::set_notice(const Node& node, std::vector<model::Finding> notice, const std::string& waits_for,
                            std::optional<Turn> turn) {
  const auto& before = node.desired;
  for (auto& finding : notice) {
    const auto earlier = std::ranges::find(before.notice, finding.code, &model::Finding::code);
    finding.origin = model::Origin::hub;
    finding.since = earlier == before.notice.end() ? wall_time() : earlier->since;
  }
  if (notice == before.notice && waits_for == before.waits_for && turn == before.turn) return;
  const auto change = [&](Node& changed) {
    changed.desired.notice = std::move(notice);
    changed.desired.waits_for = waits_for;
    changed.desired.turn = turn;
  };
  // Those who wait for it quote its notice.
  hub_.fleet.update(node, change, {.wake = node.roles().server() || turn.has_value()});
}

}  // namespace drover::hub
