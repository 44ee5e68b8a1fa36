// One attempt at a plan: its admission, the record of its start, its run and its outcome.
#include <fmt/format.h>

#include "agent/plan_runner.hpp"
#include "agent/plans/applier.hpp"
#include "agent/plans/history.hpp"

namespace drover::agent {
namespace {

// How often a plan that has to wait asks again.
constexpr Duration admission_interval = 1s;

plans::PlanStatus refusal_of(const plans::Delivery& delivery, const std::string& checksum, model::Outcome outcome,
                             const std::vector<model::Finding>& findings) {
  return {.checksum = checksum, .delivery = delivery.id, .outcome = outcome, .error = findings.front().summary};
}

// The task's result, or nothing if `interruption` came first.
template <typename T>
Task<std::optional<T>> unless(Task<> interruption, Task<T> task) {
  std::optional<T> result;
  co_await race(detail::store_result(std::move(task), result), std::move(interruption));
  co_return result;
}

}  // namespace

Task<> PlanRunner::try_to_run(const plans::Delivery& delivery, const plans::Plan& plan) {
  const auto local = with_local_config(plan, setup_.settings);
  auto ticket = co_await unless(until_disturbed(), admission_.ask(local, record_.past.empty(), approved_));
  if (disturbed_) co_return;
  if (ticket->answer == Ticket::Answer::held) {
    refuse(delivery, Phase::held, ticket->findings);
    co_return co_await until_disturbed();
  }
  if (ticket->answer == Ticket::Answer::go) {
    const auto recorded = co_await record_start(delivery, *ticket);
    if (recorded) co_return co_await run_admitted(delivery, local, *ticket);
    ticket = Ticket{.reason = "no plan runs until its start is on disk",
                    .findings = {model::finding_from(recorded.error(), faults::plan::step_failed)}};
  }
  show(Phase::waiting, ticket->reason, ticket->findings);
  if (ticket->answer == Ticket::Answer::unfit && delivery.refuse_while_unfit) {
    report(refusal_of(delivery, view_.checksum, model::Outcome::held, ticket->findings));
  }
  co_await race(sleep_for(admission_interval), until_disturbed());
}

Task<Status> PlanRunner::record_start(const plans::Delivery& delivery, const Ticket& ticket) {
  if (auto noted = co_await admission_.guard().before_run(ticket.decision, approved_); !noted) co_return noted;
  const auto history = setup_.stock ? setup_.stock->applied_plan_directory : Path();
  Status saved;
  const auto save = [&]() -> Task<> { saved = co_await keeper_.save_start(delivery); };
  std::vector<Task<>> both;
  both.push_back(save());
  // The history is not worth failing a plan for.
  if (!history.empty()) {
    both.push_back(offload([&] { std::ignore = apply::add_to_history(history, delivery.bytes, wall_time()); }));
  }
  co_await all_of(std::move(both));
  co_return saved;
}

Task<> PlanRunner::run_admitted(const plans::Delivery& delivery, const plans::Plan& plan, const Ticket& ticket) {
  retry_asked_ = interrupted_ = false;
  std::erase_if(warnings_,
                [](const model::Finding& warning) { return warning.code != faults::plan::record_unreadable; });
  warnings_.insert(warnings_.end(), ticket.findings.begin(), ticket.findings.end());
  // These warn of the checkpoints, which the run moves aside.
  std::erase_if(warnings_, [&](const model::Finding& warning) {
    return delivery.drained && warning.code == faults::plan::risky_change &&
           warning.subject.ends_with("-manager-policy");
  });
  view_.probes.clear();
  // The last failure stays open while the plan is tried again, so that it does not come and go.
  auto findings = warnings_;
  if (record_.failure) findings.insert(findings.begin(), *record_.failure);
  show(Phase::applying, fmt::format("attempt {}", record_.status.attempt), findings);
  report(record_.status);

  auto run = run_for(plan);
  run.drained = delivery.drained;
  std::optional<model::Finding> failure;
  if (!plan.downloads.empty()) {
    auto fetched = co_await unless(until_disturbed(), apply::fetch_downloads(plan, run));
    if (!fetched) co_return;
    failure = std::move(*fetched);
  }
  if (!failure) {
    // A disk that refuses it fails the plan soon enough.
    std::ignore = co_await offload([&] { return admission_.interlock().enter(); });
    const bool spares_config = ticket.decision.action == plans::GuardAction::run_without_config;
    plans::SavedOutputs outputs;
    const auto allowed = spares_config ? plans::without_runtime_config(plan) : plan;
    const auto ended = co_await unless(until_interrupted(), apply::change_host(allowed, run, outputs));
    failure =
        ended ? *ended : model::make_finding(faults::plan::step_failed, "The plan was interrupted for a restore.");
    record_.status.outputs = std::move(outputs);
  }
  co_await finish_run(delivery, std::move(failure));
  admission_.interlock().leave();
}

Task<> PlanRunner::finish_run(const plans::Delivery& delivery, std::optional<model::Finding> failure) {
  apply::end_run(record_, delivery, std::move(failure), wall_time());
  // The result is reported all the same.
  if (const auto saved = co_await keeper_.save_outcome(); !saved) {
    unsaved_outcome_ = model::finding_from(fail(saved, "saving the plan's outcome").value(), faults::plan::step_failed);
    unsaved_outcome_->severity = model::Severity::warning;
    warnings_.push_back(*unsaved_outcome_);
  }
  if (record_.failure && is_current(delivery)) report(record_.status);
}

void PlanRunner::refuse(const plans::Delivery& delivery, Phase phase, std::vector<model::Finding> findings) {
  const auto status = refusal_of(delivery, view_.checksum,
                                 phase == Phase::held ? model::Outcome::held : model::Outcome::failed, findings);
  view_.probes.clear();
  show(phase, "nothing of the plan was written", std::move(findings));
  report(status);
}

}  // namespace drover::agent
