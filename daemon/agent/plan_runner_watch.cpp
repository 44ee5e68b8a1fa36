// What a runner shows, reports and saves of a plan that has run, while its probes and periodic instructions go on.
#include <utility>

#include "agent/plan_runner.hpp"

namespace drover::agent {
namespace {

// How long a stopping agent waits for a finished plan's first probe results, without which it cannot be reported.
constexpr Duration settling_time = 3s;

}  // namespace

Task<> PlanRunner::watch(const Current& current, const plans::Plan& plan) {
  std::optional<PlanWatch> watch;
  bool in_force = false;
  bool noting_values = false;
  const auto changed = [&]() -> Task<> {
    const bool first_pass = !in_force && watch->passing();
    if (first_pass) {
      in_force = noting_values = true;
      std::erase_if(warnings_, [&](const auto& warning) {
        return warning.code != faults::plan::held && warning != unsaved_outcome_;
      });
    }
    show_watch(*watch, current.confirmed);
    woken_.notify();
    // Both are tried again: the guard's values with the next watch, the record with the next change.
    if (first_pass) {
      std::ignore = co_await admission_.guard().plan_is_in_force(with_local_config(plan, setup_.settings));
      noting_values = false;
      woken_.notify();
    }
    std::ignore = co_await keeper_.save();
  };
  watch.emplace(plan, run_for(plan), record_.status, current.delivery.probe_period, changed,
                listener_.node_turned_ready);
  if (!current.confirmed) watch->wind_down();
  watching_ = true;
  co_await changed();
  std::vector<Task<>> work;
  work.push_back(watch->run_periodic_instructions());
  work.push_back(watch->run_probes());
  co_await race(all_of(std::move(work)), watch_until_disturbed(*watch, noting_values));
  watching_ = false;
  if (!std::exchange(doubted_, false)) co_return;
  watch->fail_probes("the runtime is about to stop or start");
  show_watch(*watch, false);
  if (current.confirmed && is_current(current.delivery)) report(record_.status);
  woken_.notify();
}

Task<> PlanRunner::watch_until_disturbed(PlanWatch& watch, const bool& noting_values) {
  co_await until_disturbed();
  const auto deadline = std::chrono::steady_clock::now() + settling_time;
  while (stopping_ && !watch.settled() && std::chrono::steady_clock::now() < deadline) co_await woken_.wait_for(100ms);
  watch.wind_down();
  // The next plan is guarded by those values, however soon it comes.
  while (watch.busy() || noting_values) co_await woken_.wait();
  std::ignore = co_await keeper_.save();
}

void PlanRunner::show_watch(const PlanWatch& watch, bool confirmed) {
  view_.probes = watch.probes();
  view_.probe_wavers = watch.wavering();
  auto findings = watch.findings();
  findings.insert(findings.end(), warnings_.begin(), warnings_.end());
  show(watch.passing() ? Phase::passing : Phase::starting, "", std::move(findings));
  if (!confirmed || (disturbed_ && !stopping_)) return;
  // A success without its probes would look like a healthy node, and let a rolling update move on.
  auto status = record_.status;
  if (!watch.settled()) {
    status.outcome = model::Outcome::running;
    status.probes.clear();
  }
  report(std::move(status));
}

}  // namespace drover::agent
