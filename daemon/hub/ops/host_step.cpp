// The steps that a node's own agent carries out, and those that put a restored cluster in order.
#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "hub/ops/step_run.hpp"
#include "model/faults.hpp"
#include "model/requests.hpp"
#include "model/state_bounds.hpp"
#include "net/backoff.hpp"

namespace drover::hub {
namespace {

// A server can spend this long in its firmware.
constexpr auto usual_reboot = 15min;
constexpr auto usual_step = 3min;

class HostStep : public StepRun {
 public:
  using StepRun::StepRun;

 private:
  Task<> work() override {
    return is<ops::Fetch>() ? keep_fetching() : is<ops::StopRuntime>() ? stop_runtime() : see_action_through();
  }

  Task<> until_plan_is_not(std::shared_ptr<const Rendered> plan) {
    while (node_->desired.plan.value_or(nullptr) == plan) co_await sleep_for(500ms);
  }

  Task<> keep_fetching() {
    for (net::Backoff backoff(1s, 30s);;) {
      const auto plan = node_->desired.plan.value_or(nullptr);
      std::optional<Result<model::Forecast>> reply;
      if (plan) {
        co_await race(detail::store_result(ask_to_prepare(node_, *plan, true, 1h), reply), until_plan_is_not(plan));
      }
      if (reply && !*reply && reply->error().code == refusals::unsupported) {
        co_return change_job(
            [](ops::Job& job) { job.finish(ops::StepState::skipped, "Its agent cannot download ahead."); });
      }
      if (reply && *reply) {
        const auto& findings = (*reply)->findings;
        const auto obstacle = std::ranges::find_if(findings, &model::Finding::blocking);
        if (obstacle == findings.end()) co_return change_job([](ops::Job& job) { job.finish(ops::StepState::done); });
        auto fault = std::get<model::Finding>(model::shortened(*obstacle));
        report(fault.summary, fault);
      } else if (reply) {
        report(reply->error().message, {});
      }
      if (reply || !plan) co_await race(sleep_for(backoff.next()), until_plan_is_not(plan));
    }
  }

  Task<> stop_runtime() {
    while (resumed_ && !node_->online() && hub_.fleet.expects_reconnections()) co_await sleep_for(250ms);
    const model::Retire request{.stop = true};
    const auto reply = co_await ask(node_, request, 3min);
    change_job([&](ops::Job& job) {
      job.finish(reply ? ops::StepState::done : ops::StepState::skipped,
                 reply ? "" : "Its runtime was not stopped: " + reply.error().message);
    });
  }

  // The same id is sent until the agent says that the action is over, so a lost reply repeats nothing.
  Task<> see_action_through() {
    if (step_.attempt.empty()) co_await begin_attempt();
    for (net::Backoff backoff(1s, 30s);;) {
      co_await hub_.store.until_committed();
      if (job_now() == nullptr) co_return;
      const auto status = co_await send_action();
      const auto why = text::shorten(text::one_line(status ? status->error : status.error().message), 2 * limits::kib);
      if (!status || status->state == model::ActionState::running) {
        say_what_it_waits_for(why, Clock::now() - began_ > (is<ops::Reboot>() ? usual_reboot : usual_step));
        if (!status) co_await sleep_for(500ms);
        continue;
      }
      agents_.clear();
      if (ends_with(*status, why)) co_return;
      say_what_it_waits_for(why, true);
      co_await sleep_for(backoff.next());
      co_await begin_attempt();
    }
  }

  bool ends_with(const model::ActionStatus& status, const std::string& why) {
    const bool done = status.state == model::ActionState::done;
    // These two may have taken effect unless the agent says that they have failed, and are safe to ask for again.
    const bool in_doubt = is<ops::ResetEtcd, ops::RotateToken>() && status.state != model::ActionState::failed;
    if (!done && (in_doubt || step_.on_failure == ops::OnFailure::retry)) return false;
    const auto otherwise = step_.on_failure == ops::OnFailure::skip ? ops::StepState::skipped : ops::StepState::failed;
    const auto result = text::shorten(text::one_line(status.result), limits::kib);
    change_job([&](ops::Job& job) { job.finish(done ? ops::StepState::done : otherwise, done ? result : why); });
    return true;
  }

  void say_what_it_waits_for(const std::string& why, bool overdue) {
    if (why.empty() || !overdue) return report(why, {});
    report(why, model::make_finding(
                    faults::cluster::step_stuck,
                    fmt::format("The step {} of operation {} does not succeed: {}", step_.name(), operation_, why)));
  }

  // A control plane that has only just been restored does not count as joined yet.
  NodePtr agent_to_ask() const {
    if (step_.is_on_host() || node_->roles().control_plane) return node_;
    const auto servers = hub_.fleet.servers_to_ask();
    return servers.empty() ? nullptr : servers.front();
  }

  Task<Result<model::ActionStatus>> send_action() {
    const auto agent = agent_to_ask();
    if (!agent) co_return fail("no control plane is online");
    if (!agent->online())
      co_return fail(is<ops::Reboot>() ? "the host has not come back yet" : "its agent is not connected");
    model::RunAction request{
        .id = step_.attempt, .time_limit = is<ops::ResetEtcd, ops::Reboot>() ? 12h : 1h, .wait = 2s};
    std::visit(
        [&]<typename Each>(const Each& action) {
          if constexpr (std::is_assignable_v<model::Action, Each>) request.action = action;
        },
        step_.action);
    if (is<ops::Readmit>()) request.action = ops::Readmit{node_->node_name()};
    if (!is<ops::ResetEtcd, ops::RotateToken>()) agents_.insert(agent);
    co_return co_await ask(agent, std::move(request), 60s);
  }
};

}  // namespace

std::shared_ptr<StepRun> host_step(Hub& hub, NodePtr node, ops::OperationId operation, ops::Step step, bool resumed) {
  return std::make_shared<HostStep>(hub, std::move(node), operation, std::move(step), resumed);
}

}  // namespace drover::hub
