#include "progress/tracker.hpp"

#include <algorithm>

#include "model/story.hpp"
#include "progress/event_entry.hpp"
#include "progress/stored.hpp"

namespace drover::progress {
namespace {

constexpr std::size_t events_between_checkpoints = 500;

const model::Finding* find_by_id(const std::vector<model::Finding>& findings, const std::string& id) {
  const auto found = std::ranges::find(findings, id, &model::Finding::id);
  return found == findings.end() ? nullptr : &*found;
}

constexpr std::string_view nothing_restarted = "nothing was restarted, and the probes are being checked";

// Every plan passes through `starting`, also one that has left the runtime as it was.
bool only_checks_probes(const model::StageChange& change, const model::NodeState& state) {
  if (change.stage != model::Stage::starting || !change.detail.empty()) return false;
  if (state.stage == model::Stage::starting) return state.detail == nothing_restarted;
  const auto skipped_start = [](const model::StepState& step) {
    return step.last.step == model::Step::start && step.last.state == model::StepStatus::skipped;
  };
  return state.stage == model::Stage::applying && std::ranges::any_of(state.steps, skipped_start);
}

// Stages, steps and probes keep their age, by which they are judged overdue. None can have begun in the future.
void move_times(model::NodeState& state, Duration jump) {
  const auto move = [jump, now = wall_time()](TimePoint& time) {
    if (time != TimePoint()) time = std::min(time + jump, now);
  };
  move(state.since);
  for (auto& probe : state.probes) move(probe.since);
  for (auto& step : state.steps) {
    move(step.started);
    move(step.changed);
  }
}

}  // namespace

Tracker::Tracker(Path state_dir, std::string node)
    : state_dir_(std::move(state_dir)),
      node_(std::move(node)),
      spool_(spool_folder(state_dir_)),
      state_(restore_state(state_dir_, spool_)),
      plan_(state_.plan) {
  state_.node = node_;
  move_times(state_, 0ms);
  spool_.skip_unstored_numbers();
}

void Tracker::follow_clock() {
  const auto jump = clock_.jump();
  if (jump == 0ms) return;
  say(log::Level::warning, "This host's clock was set " + describe_jump(jump));
  move_times(state_, jump);
  // Without it a start goes by the events' own times.
  std::ignore = save_checkpoint(state_dir_, spool_, state_);
}

void Tracker::catch_up() {
  follow_clock();
  log::catch_up();
}

void Tracker::emit(model::EventBody body) {
  follow_clock();
  model::Event event{.time = wall_time(), .node = node_, .plan = plan_, .body = std::move(body)};
  spool_.append(event);
  const bool is_news = model::is_news(event.body, state_);
  state_.apply(event);
  if (is_news) {
    log_new(event);
  } else {
    log_event(log::Level::debug, event, state_.stage);
  }
  // The first event of an epoch may have a state before it that no event of the epoch tells.
  if (++since_checkpoint_ >= events_between_checkpoints || event.seq == 1 || (checkpoint_owed_ && !spool_.fault())) {
    checkpoint();
  }
  changed_.notify();
}

void Tracker::log_new(const model::Event& event) {
  // Byte counts come several times a second. A person reading the journal needs only to see that they move.
  const auto now = std::chrono::steady_clock::now();
  const bool is_step = std::holds_alternative<model::StepChange>(event.body);
  const bool too_soon = is_step && event.expendable() && now - last_step_logged_ < 10s;
  if (is_step && !too_soon) last_step_logged_ = now;
  log_event(too_soon ? log::Level::debug : level_of(event), event, state_.stage);
}

void Tracker::checkpoint() {
  since_checkpoint_ = 0;
  checkpoint_owed_ = !save_checkpoint(state_dir_, spool_, state_);
}

void Tracker::start_new_epoch() {
  say(log::Level::warning, "The hub has events that this host's disk has lost, so a new epoch starts");
  spool_.start_over();
  checkpoint();
}

void Tracker::set_stage(model::StageChange change, const std::string& plan) {
  plan_ = plan;
  if (plan == state_.plan && only_checks_probes(change, state_)) change.detail = nothing_restarted;
  if (change.stage != state_.stage || change.detail != state_.detail || plan != state_.plan) emit(change);
}

void Tracker::set_probe(const model::ProbeChange& change) {
  if (std::ranges::find(state_.probes, change, &model::ProbeState::last) == state_.probes.end()) emit(change);
}

void Tracker::set_findings(std::vector<model::Finding> findings) {
  const auto before = state_.findings;
  model::put_causes_first(findings);
  std::vector<model::Finding> said;
  for (auto& finding : findings) {
    if (find_by_id(said, finding.id()) != nullptr) continue;
    const auto* open = find_by_id(before, finding.id());
    if (open != nullptr) finding.since = open->since;
    if (finding.since == TimePoint()) finding.since = wall_time();
    // As it is written in an event, so that it compares equal after a restart.
    finding.since = std::chrono::floor<std::chrono::seconds>(finding.since);
    if (open == nullptr || *open != finding) emit(finding);
    said.push_back(finding);
  }
  for (const auto& finding : before) {
    if (find_by_id(said, finding.id()) == nullptr) emit(model::Resolved{finding.id()});
  }
  // A finding that is said again unchanged moves to the front, here and at the hub.
  if (!said.empty() && said.front().id() != state_.findings.front().id()) emit(said.front());
}

void Tracker::log_blocking_findings() {
  for (const auto& finding : state_.findings) {
    const model::Event event{.plan = plan_, .body = finding};
    if (finding.blocking()) log_event(level_of(event), event, state_.stage);
  }
}

void Tracker::say(log::Level level, std::string_view message) {
  log::write(level, message, {"DROVER_STAGE=" + state_.stage.name()});
}

}  // namespace drover::progress
