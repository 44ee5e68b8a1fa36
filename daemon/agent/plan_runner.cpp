#include "agent/plan_runner.hpp"

#include <array>

#include <fmt/format.h>

#include "agent/plans/applier.hpp"
#include "host/hold.hpp"
#include "model/stage.hpp"

namespace drover::agent {

model::Stage stage_of(Phase phase) {
  using model::Stage;
  constexpr std::array stages{Stage::waiting_for_plan, Stage::ready,   Stage::starting, Stage::applying, Stage::held,
                              Stage::failed,           Stage::applying};
  return stages.at(static_cast<std::size_t>(phase));
}

PlanRunner::PlanRunner(const std::string& slot, const Setup& setup, Admission& admission, Listener listener)
    : setup_(setup),
      admission_(admission),
      listener_(std::move(listener)),
      keeper_(setup.paths(), slot, [this] { withdraw_unsaved_outcome(); }),
      record_(keeper_.record()) {
  if (const auto unreadable = keeper_.load()) warnings_ = {*unreadable};
}

bool PlanRunner::is_current(const plans::Delivery& delivery) const {
  return current_ && current_->delivery.id == delivery.id && current_->delivery.bytes == delivery.bytes;
}

void PlanRunner::resume() {
  if (auto bytes = keeper_.stored_plan()) {
    current_ = Current{{.bytes = std::move(*bytes), .id = record_.status.delivery}, false};
  }
}

Task<> PlanRunner::expect(const std::string& bytes) {
  // The start tries again, and says what is wrong.
  std::ignore = co_await keeper_.stage_plan(bytes);
}

void PlanRunner::deliver(plans::Delivery delivery) {
  const bool known = is_current(delivery);
  if (known && current_->confirmed && current_->delivery.max_failures == delivery.max_failures &&
      current_->delivery.probe_period == delivery.probe_period && current_->delivery.drained == delivery.drained) {
    if (reported_) listener_.report(*reported_);
    return;
  }
  if (!known) approved_ = retry_asked_ = false;
  // A restore's plan does not wait for an earlier one, which may have got stuck again.
  if (!known && host::runtime_is_held(setup_.paths().state_dir)) interrupt();
  // Only the terms have changed, which is no reason to give up a download.
  const bool goes_on = known && view_.phase == Phase::applying;
  current_ = Current{std::move(delivery)};
  reported_.reset();
  if (!goes_on) disturb();
}

void PlanRunner::withdraw() {
  current_.reset();
  reported_.reset();
  disturb();
}

Status PlanRunner::retry(bool force) {
  if (view_.phase != Phase::failed || !view_.plan) return fail("there is no failed plan that could run again");
  return run_again(force);
}

Status PlanRunner::reinstall(bool force) {
  if (view_.phase != Phase::starting || !view_.plan) return fail("there is no plan that could run again");
  return run_again(force);
}

Status PlanRunner::run_again(bool force) {
  if (!current_ || !current_->confirmed) {
    return fail("the server has not said yet whether the failed plan is still the current one");
  }
  if (plans::restores_etcd(*view_.plan) && !force) {
    return fail(Error{.message = "the failed plan restores etcd, and would delete this node's etcd data once more",
                      .remedy = "If the snapshot is still there and that is meant, add --force."});
  }
  retry_asked_ = true;
  disturb();
  return {};
}

Status PlanRunner::approve() {
  if (view_.phase != Phase::held) return fail("no plan is held");
  approved_ = true;
  disturb();
  return {};
}

void PlanRunner::interrupt() {
  if (view_.phase != Phase::applying) return;
  interrupted_ = true;
  disturb();
}

Task<> PlanRunner::doubt_probes() {
  if (!watching_) co_return;
  doubted_ = true;
  disturb();
  while (watching_ && doubted_) co_await woken_.wait();
}

void PlanRunner::stop() {
  stopping_ = true;
  disturb();
}

void PlanRunner::disturb() {
  disturbed_ = true;
  woken_.notify();
}

Task<> PlanRunner::until_disturbed() {
  while (!disturbed_) co_await woken_.wait();
}

Task<> PlanRunner::until_interrupted() {
  while (!interrupted_) co_await woken_.wait();
}

Task<> PlanRunner::run() {
  co_await race(serve_until_stopped(), keeper_.keep_saved());
  if (keeper_.unsaved()) std::ignore = co_await keeper_.save();
}

Task<> PlanRunner::serve_until_stopped() {
  while (!stopping_) {
    disturbed_ = false;
    if (const auto current = current_) {
      co_await serve(*current);
      continue;
    }
    view_ = {};
    show(Phase::idle, "", warnings_);
    co_await until_disturbed();
  }
}

Task<> PlanRunner::serve(const Current& current) {
  const auto& delivery = current.delivery;
  const auto checksum = plans::checksum_of(delivery.bytes);
  if (checksum != view_.checksum) view_ = {.checksum = checksum};
  auto parsed = plans::parse_plan(delivery.bytes);
  if (!parsed) {
    refuse(delivery, Phase::failed, {model::finding_from(parsed.error(), faults::plan::invalid)});
    co_return co_await until_disturbed();
  }
  const auto plan = view_.plan = std::make_shared<const plans::Plan>(std::move(*parsed));
  co_await keeper_.inherit(delivery);

  const auto decision = apply::decide(delivery, record_, wall_time());
  if (decision.verdict == apply::Verdict::done && !retry_asked_) co_return co_await watch(current, *plan);
  if (!current.confirmed && record_.status.outcome == model::Outcome::running) {
    show(Phase::idle, "a run was cut short, and goes on once the server confirms the plan", warnings_);
    co_return co_await until_disturbed();
  }
  if (current.confirmed && (decision.verdict == apply::Verdict::run || retry_asked_)) {
    co_await try_to_run(delivery, *plan);
    // A plan that finished while the agent was being stopped is still reported.
    if (stopping_ && apply::decide(delivery, record_, wall_time()).verdict == apply::Verdict::done) {
      co_await watch(current, *plan);
    }
    co_return;
  }
  if (decision.verdict == apply::Verdict::count_failure) {
    const auto summary = fmt::format("The plan was cut short {} times, by a restart of the agent or the host.",
                                     record_.interruptions + 1);
    co_return co_await finish_run(delivery, model::make_finding(faults::plan::step_failed, summary));
  }
  co_await show_failure(current, decision);
}

Task<> PlanRunner::show_failure(const Current& current, apply::Decision decision) {
  auto status = record_.status;
  const bool gave_up =
      current.confirmed ? decision.verdict == apply::Verdict::give_up : status.outcome == model::Outcome::failed;
  status.outcome = gave_up ? model::Outcome::failed : model::Outcome::retrying;
  auto findings = warnings_;
  if (gave_up) {
    auto exhausted =
        model::make_finding(faults::plan::retries_exhausted,
                            fmt::format("The plan failed {}, and is not tried again.",
                                        status.failures == 1 ? "once" : fmt::format("{} times", status.failures)));
    if (record_.failure) exhausted.caused_by = record_.failure->id();
    findings.insert(findings.begin(), exhausted);
  }
  if (record_.failure) findings.insert(findings.begin(), *record_.failure);
  const auto next = gave_up ? "" : "; the next follows in " + format_duration(apply::retry_delay);
  show(Phase::failed, fmt::format("attempt {} failed{}", status.attempt, next), findings);
  if (current.confirmed) report(status);
  if (gave_up || !current.confirmed) co_return co_await until_disturbed();
  co_await race(sleep_for(decision.delay), until_disturbed());
}

void PlanRunner::show(Phase phase, std::string detail, std::vector<model::Finding> findings) {
  view_.phase = phase;
  view_.detail = std::move(detail);
  view_.findings = std::move(findings);
  if (std::exchange(shown_, view_) != view_) listener_.view_changed();
}

void PlanRunner::report(plans::PlanStatus status) {
  if (reported_ == status) return;
  reported_ = std::move(status);
  listener_.report(*reported_);
}

void PlanRunner::withdraw_unsaved_outcome() {
  const auto warning = std::exchange(unsaved_outcome_, std::nullopt);
  if (!warning) return;
  for (auto* findings : {&warnings_, &view_.findings, &shown_.findings}) std::erase(*findings, *warning);
  listener_.view_changed();
}

apply::Run PlanRunner::run_for(const plans::Plan& plan) const {
  return {setup_.workplace, record_.status.checksum, record_.status.attempt, listener_.emit, apply::redactor_for(plan)};
}

}  // namespace drover::agent
