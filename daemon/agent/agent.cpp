#include "agent/agent.hpp"

#include <algorithm>

#include "agent/plans/beat.hpp"
#include "agent/sources/hub.hpp"
#include "agent/sources/local.hpp"
#include "agent/sources/rancher.hpp"
#include "host/hold.hpp"
#include "host/memory.hpp"
#include "install/upgrade.hpp"
#include "model/stage.hpp"

namespace drover::agent {
namespace {

constexpr Duration diagnosis_interval = 2s;
constexpr Duration healthy_diagnosis_interval = 15s;
// After a plan has run, a hub waits for the node to stay well, and must hear of a relapse at once.
constexpr Duration attentive_time = 1min;
constexpr Duration least_diagnosis_pause = 50ms;
// After a start, findings that were open stay so until the sources have had this long to raise them again.
constexpr Duration start_grace = 5s;
constexpr Duration flush_time = 3s;

}  // namespace

Agent::Agent(const Setup& setup, progress::Tracker& tracker)
    : setup_(setup),
      tracker_(tracker),
      admission_(setup,
                 [this](const plans::Plan& plan) -> Task<std::vector<model::Finding>> {
                   const auto turn = co_await diagnosing_.lock();
                   auto view = agent_view();
                   view.plan = std::make_shared<const plans::Plan>(plan);
                   co_return co_await diagnoser_.check_before_install(view);
                 }),
      actions_(parts_for_actions(), [&tracker](model::StepChange step) { tracker.emit(std::move(step)); }),
      snapshots_(setup.paths().state_dir, [this] { return host::runtime_is_held(setup_.paths().state_dir); }),
      restored_findings_(tracker.state().findings) {
  const auto& paths = setup.paths();
  const auto kind = setup.settings.server_kind;
  if (kind == node::ServerKind::rancher)
    feeds_.push_back({sources::make_rancher_source(*setup.stock, paths, setup.settings.cause_in_rancher)});
  if (kind == node::ServerKind::hub || path_exists(paths.hub_credential())) {
    feeds_.push_back({sources::make_hub_source(paths, tracker, kind == node::ServerKind::hub)});
  }
  if (setup.stock && setup.stock->local_enabled) {
    feeds_.push_back({sources::make_local_source(setup.stock->local_plan_directory)});
  }
  const auto& state = tracker.state();
  if (state.stage == model::Stage::ready || state.stage == model::Stage::linking ||
      state.stage == model::Stage::stopped) {
    observed_stage_ = {state.stage, state.detail};
    needs_no_plan_ = kind == node::ServerKind::rancher && state.plan.empty();
  }
}

actions::AgentParts Agent::parts_for_actions() {
  return {
      .paths = setup_.paths(),
      .turn = [this] { return admission_.turn(); },
      .planned_runtime = [this] { return front().plan ? front().plan->runtime : std::nullopt; },
      .look_again = [this] { ask_for_diagnosis(); },
      .doubt_probes = [this] { return doubt_probes(); },
      .interrupt_plan = [this] { interrupt_plans(); },
      .forget_guarded_values = [this] { return admission_.guard().forget(); },
  };
}

Task<> Agent::doubt_probes() {
  if (runners_.contains(plans::server_slot)) co_await runners_.at(plans::server_slot)->doubt_probes();
  // As after a plan, the hub waits for the node to stay well.
  restarted_ = true;
  diagnoser_.expect_restart();
}

void Agent::interrupt_plans() {
  preparation_outdated_.notify();
  for (const auto& [slot, runner] : runners_) runner->interrupt();
}

Task<> Agent::run() {
  tracker_.log_blocking_findings();
  if (setup_.settings.server_kind != node::ServerKind::none) {
    runner_for(plans::server_slot, *feeds_.front().source).resume();
  }
  for (auto& feed : feeds_) tasks_.spawn(run_feed(feed));
  if (setup_.settings.server_kind == node::ServerKind::hub) tasks_.spawn(actions_.run());
  if (setup_.settings.server_kind == node::ServerKind::hub) tasks_.spawn(snapshots_.run());
  tasks_.spawn(keep_sources_informed());
  tasks_.spawn(keep_diagnosing());
  tasks_.spawn(follow_node_while_linking());
  tasks_.spawn(node_events_.run());
  co_await tasks_.run();
}

Task<> Agent::finish() {
  stopping_ = true;
  for (const auto& feed : feeds_) feed.source->prepare_to_stop();
  if (front().phase == Phase::applying) {
    tracker_.say(log::Level::info, "Asked to stop; the running plan finishes first");
  }
  for (const auto& [slot, runner] : runners_) runner->stop();
  while (runners_at_work_ > 0) co_await runner_ended_.wait();
  const auto deadline = std::chrono::steady_clock::now() + flush_time;
  const auto flushed = [](const Feed& feed) { return feed.source->flushed(); };
  while (!std::ranges::all_of(feeds_, flushed) && std::chrono::steady_clock::now() < deadline) co_await sleep_for(10ms);
  for (const auto& feed : feeds_) {
    if (const auto warning = feed.source->left_behind(); !warning.empty()) tracker_.say(log::Level::warning, warning);
  }
  co_await tracker_.spool().sync();
}

Task<> Agent::run_feed(Feed& feed) {
  sources::Inbox inbox;
  inbox.deliver = [&](plans::Delivery delivery) {
    if (stopping_) return;
    preparation_outdated_.notify();
    auto& runner = runner_for(delivery.slot, *feed.source);
    runner.deliver(std::move(delivery));
  };
  inbox.expect = [&](const std::string& bytes) { return runner_for(plans::server_slot, *feed.source).expect(bytes); };
  inbox.withdraw = [&](const std::string& slot) {
    if (runners_.contains(slot)) runners_.at(slot)->withdraw();
  };
  inbox.set_needs_no_plan = [this](bool needs_none) {
    if (std::exchange(needs_no_plan_, needs_none) != needs_none) ask_for_diagnosis();
  };
  inbox.set_findings = [&](std::vector<model::Finding> findings) {
    if (std::exchange(feed.has_spoken, true) && findings == feed.findings) return;
    feed.findings = std::move(findings);
    ask_for_diagnosis();
  };
  inbox.request = [this](std::string method, json::Object params) {
    return answer(std::move(method), std::move(params));
  };
  co_await feed.source->run(std::move(inbox));
}

PlanRunner& Agent::runner_for(const std::string& slot, sources::Source& source) {
  auto& runner = runners_[slot];
  if (runner) return *runner;
  PlanRunner::Listener listener{
      [this](model::EventBody body) { tracker_.emit(std::move(body)); },
      [&source, slot](const plans::PlanStatus& status) { source.report(slot, status); },
      [this] {
        show_stage();
        ask_for_diagnosis();
      },
      [this](TimePoint since) { return diagnoser_.node_turned_ready(since); },
  };
  runner = std::make_unique<PlanRunner>(slot, setup_, admission_, std::move(listener));
  ++runners_at_work_;
  tasks_.spawn(run_runner(*runner));
  return *runner;
}

Task<> Agent::run_runner(PlanRunner& runner) {
  // Whoever made the runner gives it its plan first.
  co_await sleep_for(0ms);
  co_await runner.run();
  --runners_at_work_;
  runner_ended_.notify();
}

// The plan that the node's stage speaks of. A server that has sent none yet outranks local plans that are done.
const RunnerView& Agent::front() const {
  static const RunnerView none;
  const RunnerView* chosen = nullptr;
  for (const auto& [slot, runner] : runners_) {
    const auto& view = runner->view();
    const bool behind_server = runners_.contains(plans::server_slot) && view.phase == Phase::passing;
    if (chosen == nullptr || (view.phase > chosen->phase && !behind_server)) chosen = &view;
  }
  return chosen == nullptr ? none : *chosen;
}

// Its probes pass, or the node has no plan and needs none.
bool Agent::plan_is_done() const {
  return front().phase == Phase::passing || (front().phase == Phase::idle && needs_no_plan_);
}

PlanRunner* Agent::runner_in(Phase phase) {
  for (const auto& [slot, runner] : runners_) {
    if (runner->view().phase == phase) return runner.get();
  }
  return nullptr;
}

void Agent::show_stage() {
  const auto& view = front();
  model::StageChange change{stage_of(view.phase), view.detail};
  restarted_ = restarted_ || (view.phase == Phase::applying && setup_.settings.server_kind == node::ServerKind::hub);
  if (view.phase == Phase::passing && std::exchange(restarted_, false))
    attentive_until_ = std::chrono::steady_clock::now() + attentive_time;
  if (!plan_is_done() || view.checksum != tracker_.state().plan) {
    observed_stage_.reset();
    ++times_not_passing_;
  }
  if (observation_ && (!plan_is_done() || view.probe_wavers || view.checksum != observation_->runs_plan)) {
    auto doubted = *observation_;
    doubted.runs_plan.clear();
    publish(std::move(doubted));
  }
  if (plan_is_done()) change = observed_stage_.value_or(model::StageChange{model::Stage::starting});
  // A probe that fails comes before the stage that follows from it; those of a new plan come after its stage.
  const bool same_plan = view.checksum == tracker_.state().plan;
  if (!same_plan) tracker_.set_stage(change, view.checksum);
  for (const auto& probe : view.probes) tracker_.set_probe(probe);
  if (same_plan) tracker_.set_stage(change, view.checksum);
}

void Agent::publish(model::Observation observation) {
  if (observation_ == observation) return;
  observation_ = std::move(observation);
  snapshots_.observed(observation_->newest_snapshot);
  for (const auto& feed : feeds_) feed.source->observed(*observation_);
}

void Agent::ask_for_diagnosis() {
  diagnosis_wanted_ = true;
  wake_diagnosis_.notify();
}

diagnose::AgentView Agent::agent_view() const {
  diagnose::AgentView view{setup_.settings, tracker_.state(), front().plan};
  const auto is_held = [](const model::Finding& finding) { return finding.code == faults::plan::held; };
  view.plan_has_run = (front().phase == Phase::starting || front().phase == Phase::passing) &&
                      std::ranges::none_of(front().findings, is_held);
  const auto add = [&](const std::vector<model::Finding>& findings) {
    view.reported.insert(view.reported.end(), findings.begin(), findings.end());
  };
  for (const auto& [slot, runner] : runners_) {
    auto findings = runner->view().findings;
    // Several local plans can fail in the same way.
    for (auto& finding : findings) {
      if (slot == plans::server_slot || !finding.subject.empty()) continue;
      finding.subject = Path(slot).filename();
      model::refine(finding, {{"plan_file", slot}});
      if (!finding.caused_by.empty()) finding.caused_by += "/" + finding.subject;
      finding.evidence.push_back({slot, "is the plan"});
    }
    add(findings);
  }
  for (const auto& feed : feeds_) add(feed.findings);
  if (const auto& fault = tracker_.spool().fault()) {
    add({model::finding_from(fail(*fault, "Events are kept in memory only").value(), faults::host::read_only)});
  }
  return view;
}

Task<> Agent::diagnose_now(bool thorough) {
  const auto turn = co_await diagnosing_.lock();
  diagnosis_wanted_ = false;
  tracker_.spool().recover();
  tracker_.catch_up();
  const bool reboot_required = co_await patches_.reboot_required();
  const auto seen = times_not_passing_;
  const bool passing = plan_is_done();
  auto view = agent_view();
  view.thorough = thorough;
  view.probe_wavers = front().probe_wavers;
  auto diagnosis = co_await diagnoser_.diagnose(view);

  unchecked_ = std::move(diagnosis.unchecked);
  if (std::chrono::steady_clock::now() - started_ >= start_grace || std::ranges::all_of(feeds_, &Feed::has_spoken)) {
    restored_findings_.clear();
  }
  std::ranges::copy(restored_findings_, std::back_inserter(diagnosis.findings));
  tracker_.set_findings(std::move(diagnosis.findings));
  node_events_.note(tracker_.state(), diagnoser_.own_node());
  auto observation = diagnoser_.observed();
  observation.packaged = install::is_packaged();
  observation.reboot_required = reboot_required;
  if (passing && seen == times_not_passing_) {
    if (diagnosis.stage.stage != model::Stage::starting && !front().probe_wavers)
      observation.runs_plan = front().checksum;
    observed_stage_ = std::move(diagnosis.stage);
  }
  publish(std::move(observation));
  show_stage();
  // The diagnoser must see the node ready once, or it takes a probe that fails later for one that is still starting.
  if (view.state.stage != model::Stage::ready && tracker_.state().stage == model::Stage::ready) ask_for_diagnosis();
}

Task<> Agent::keep_diagnosing() {
  // The pause lets a burst of changes, and at the start the resumed plan, come before the round.
  for (bool asked = true;;) {
    if (asked || diagnosis_wanted_) co_await sleep_for(least_diagnosis_pause);
    show_stage();
    co_await diagnose_now();
    if (diagnosis_wanted_) continue;
    host::release_free_heap();
    const auto& state = tracker_.state();
    const bool healthy = state.stage == model::Stage::ready && state.root_cause() == nullptr && !front().probe_wavers &&
                         restored_findings_.empty();
    const auto now = std::chrono::steady_clock::now();
    const bool calm = healthy && now >= attentive_until_ && observation_->reaches_api != false;
    const auto pause = calm ? apply::until_next_beat(healthy_diagnosis_interval) : diagnosis_interval;
    asked = co_await wake_diagnosis_.wait_for(pause);
  }
}

Task<> Agent::until_linking(bool linking) {
  while ((tracker_.state().stage == model::Stage::linking) != linking) co_await tracker_.changed().wait();
}

// All that this stage waits for shows in the Node, so a watch ends it sooner than the next round would.
Task<> Agent::follow_node_while_linking() {
  for (;;) {
    co_await until_linking(true);
    co_await race(until_linking(false), diagnoser_.follow_node([this] { ask_for_diagnosis(); }));
  }
}

Task<> Agent::keep_sources_informed() {
  for (std::optional<model::NodeState> shown;; co_await tracker_.changed().wait()) {
    const auto& state = tracker_.state();
    if (shown && shown->stage == state.stage && shown->plan == state.plan && shown->findings == state.findings)
      continue;
    shown = state;
    for (const auto& feed : feeds_) feed.source->show(state);
  }
}

model::ServiceStatus Agent::status() const {
  return {tracker_.state(), unchecked_, observation_};
}

}  // namespace drover::agent
