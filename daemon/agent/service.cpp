#include "agent/service.hpp"

#include <algorithm>
#include <malloc.h>

#include <fmt/format.h>
#include <systemd/sd-daemon.h>

#include "agent/agent.hpp"
#include "agent/control.hpp"
#include "agent/mend.hpp"
#include "agent/plans/beat.hpp"
#include "base/text.hpp"
#include "base/version.hpp"

namespace drover::agent {
namespace {

constexpr Duration reminder_interval = 5min;
constexpr Duration status_line_interval = 100ms;

// From the event loop, so that a loop that hangs is noticed.
Task<> feed_watchdog() {
  std::uint64_t microseconds = 0;
  if (sd_watchdog_enabled(0, &microseconds) <= 0) co_return;
  for (;;) {
    sd_notify(0, "WATCHDOG=1");
    co_await sleep_for(apply::until_next_beat(std::max(Duration(microseconds / 1000 / 3), Duration(1))));
  }
}

Task<> keep_status_line(progress::Tracker& tracker) {
  for (std::string shown;;) {
    const auto activity = model::activity_of(tracker.state());
    const auto line = text::shorten(tracker.state().stage.name() + (activity.empty() ? "" : ": " + activity), 400);
    if (std::exchange(shown, line) == line) {
      co_await tracker.changed().wait();
    } else {
      sd_notifyf(0, "STATUS=%s", line.c_str());
      co_await sleep_for(status_line_interval);
    }
  }
}

// Whoever opens the journal hours later sees the cause in its last lines.
Task<> keep_reminding(progress::Tracker& tracker) {
  for (;;) {
    co_await sleep_for(reminder_interval);
    tracker.log_blocking_findings();
  }
}

Task<> ignore_further_stops() {
  for (;;) co_await stop_requested();
}

Task<> until_stopped(Agent& agent) {
  co_await stop_requested();
  sd_notify(0, "STOPPING=1");
  co_await race(agent.finish(), ignore_further_stops());
}

Task<> serve_until_stopped(Agent& agent, net::LocalServer& control) {
  const auto announce = []() -> Task<> {
    sd_notify(0, "READY=1");
    co_return;
  };
  std::vector<Task<>> work;
  work.push_back(announce());
  work.push_back(feed_watchdog());
  work.push_back(agent.run());
  work.push_back(keep_status_line(agent.tracker()));
  work.push_back(keep_reminding(agent.tracker()));
  work.push_back(control.serve([&](const net::LocalCall& call) { return answer_control(agent, call); }));
  co_await race(until_stopped(agent), all_of(std::move(work)));
}

Result<Fd> lock_out_second_agent(const node::Paths& paths) {
  const auto file = paths.run_dir / "agent.lock";
  auto lock = make_directories(paths.run_dir, 0700).and_then([&] { return lock_file(file); });
  if (lock || lock.error().os_error != EWOULDBLOCK) return lock;
  return fail(Error{.code = faults::enroll::second_agent,
                    .message = fmt::format("another drover runs on this host, and holds {}", file.string()),
                    .remedy = "See what it is doing with: drover status"});
}

std::string plan_origin(const Setup& setup) {
  const auto& settings = setup.settings;
  if (settings.server_kind == node::ServerKind::none) return setup.stock->local_plan_directory;
  return (settings.server_kind == node::ServerKind::hub ? "the hub" : "Rancher") +
         (settings.server.empty() ? "" : " at " + settings.server);
}

}  // namespace

Status run_service() {
  // Each further arena would keep memory of its own for the pool's threads, which are idle nearly always.
  mallopt(M_ARENA_MAX, 1);
  const auto setup = load_setup();
  if (!setup) return fail(setup);
  if (setup->settings.server_kind == node::ServerKind::none && !(setup->stock && setup->stock->local_enabled)) {
    return bad_input(fmt::format("this host has not joined: {} names no server", setup->paths().settings().string()),
                     "Run the server's join command, or: drover join --help");
  }
  const auto lock = lock_out_second_agent(setup->paths());
  if (!lock) return fail(lock);
  auto control = net::LocalServer::listen(setup->paths().control_socket());
  if (!control) return fail(control);

  log::start("drover", log::usual_target(), setup->settings.log_level);
  log::info(fmt::format("drover {} starts on {}, with plans from {}", version(), setup->settings.node.name(),
                        plan_origin(*setup)));
  for (const auto& fault : mend_state(setup->paths())) log::warning(fault);
  // A full disk is something to report, not a reason to stay down.
  if (const auto claimed = claim_state(*setup); !claimed) log::error(claimed.error().message);
  progress::Tracker tracker(setup->paths().state_dir, setup->settings.node.name());
  Agent agent(*setup, tracker);
  run_to_end(serve_until_stopped(agent, *control));
  tracker.say(log::Level::info, "drover stops; what it has started keeps running");
  return {};
}

}  // namespace drover::agent
