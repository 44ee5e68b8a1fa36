#include "cli/agent/waiting.hpp"

#include <algorithm>
#include <unistd.h>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/common/output.hpp"
#include "model/control.hpp"
#include "model/story.hpp"
#include "net/local_socket.hpp"

namespace drover::cli {
namespace {

// A service that is being started or restarted is there within this.
constexpr Duration longest_absence = 30s;

std::string progress_bar(const model::StepChange& step) {
  constexpr std::uint64_t width = 24;
  const auto filled = step.total == 0 ? 0 : std::min(width, step.done * width / step.total);
  return fmt::format("[{:<{}}] {} {}", std::string(filled, '#'), width, text::format_bytes(step.done),
                     text::shorten(text::one_line(title_of(step)), 40));
}

// The events that lead from one state to the other.
std::vector<model::EventBody> changes_between(const model::NodeState& before, const model::NodeState& now) {
  std::vector<model::EventBody> changes;
  for (const auto& step : now.steps) {
    if (std::ranges::find(before.steps, step) == before.steps.end()) changes.emplace_back(step.last);
  }
  for (const auto& probe : now.probes) {
    if (std::ranges::find(before.probes, probe) == before.probes.end()) changes.emplace_back(probe.last);
  }
  if (now.stage != before.stage || now.detail != before.detail || now.plan != before.plan) {
    changes.emplace(now.stage == model::Stage::applying ? changes.begin() : changes.end(),
                    model::StageChange{now.stage, now.detail});
  }
  for (const auto& finding : now.findings) {
    if (std::ranges::find(before.findings, finding) == before.findings.end()) changes.emplace_back(finding);
  }
  for (const auto& finding : before.findings) {
    if (std::ranges::find(now.findings, finding.id(), &model::Finding::id) == now.findings.end()) {
      changes.emplace_back(model::Resolved{finding.id()});
    }
  }
  return changes;
}

// Nothing but a person or another plan changes this.
bool is_final(const model::NodeState& state) {
  const auto ends_waiting = [](const model::Finding& finding) {
    return finding.blocking() && finding.fault().blocks == model::Blocks::plan;
  };
  const bool stuck = state.stage == model::Stage::held || state.stage == model::Stage::failed;
  return state.stage == model::Stage::ready || (stuck && std::ranges::any_of(state.findings, ends_waiting));
}

Task<Status> follow_until_final(const node::Paths& paths, bool as_json, model::NodeState& state) {
  ProgressPrinter printer;
  auto last_heard = std::chrono::steady_clock::now();
  bool heard = false;
  const auto on_state = [&](model::ServiceStatus status) {
    heard = true;
    auto& now = status.state;
    if (as_json) print_json(json::encode(status));
    for (auto& change : as_json ? std::vector<model::EventBody>() : changes_between(state, now)) {
      printer.show({.time = wall_time(), .plan = now.plan, .body = std::move(change)});
    }
    state = std::move(now);
    return !is_final(state);
  };
  for (;;) {
    auto followed = co_await net::follow_local(paths.control_socket(), model::WatchStatus(), on_state);
    if (is_final(state)) co_return Status();
    if (std::exchange(heard, false)) {
      last_heard = std::chrono::steady_clock::now();
    } else if (!followed && followed.error().os_error == EACCES) {
      co_return followed;
    } else if (std::chrono::steady_clock::now() - last_heard > longest_absence) {
      co_return service_down_failure(paths);
    }
    co_await sleep_for(100ms);
  }
}

}  // namespace

bool service_is_down(const Error& error) {
  return error.os_error == ENOENT || error.os_error == ECONNREFUSED;
}

Failure service_down_failure(const node::Paths& paths) {
  return fail(Error{
      .message = fmt::format("the service is not running: nothing listens on {}", paths.control_socket().string()),
      .remedy = path_exists(paths.settings()) ? "See why with: journalctl -t drover"
                                              : "This host has not joined. Run the server's join command.",
  });
}

Exit exit_for(const model::NodeState& state) {
  if (state.root_cause() != nullptr || state.stage == model::Stage::failed || state.stage == model::Stage::held) {
    return Exit::failed;
  }
  return state.stage == model::Stage::ready ? Exit::fine : Exit::not_ready;
}

Result<Exit> wait_until_ready(const node::Paths& paths, Duration timeout, bool as_json) {
  model::NodeState state;
  const Duration limit = timeout > 0ms ? timeout : std::chrono::years(100);
  const auto followed = run_to_end(within(limit, follow_until_final(paths, as_json, state)));
  if (followed && !*followed) return fail(*followed);
  if (followed) return state.stage == model::Stage::ready ? Exit::fine : Exit::failed;
  if (state.stage.empty()) return service_down_failure(paths);
  note(fmt::format("Not ready after {}. Stage {}: {}", format_duration(timeout), state.stage.name(),
                   activity_of(state)));
  return Exit::not_ready;
}

void ProgressPrinter::show(const model::Event& event) {
  const bool is_news = model::is_news(event.body, told_);
  told_.apply(event);
  if (!is_news) return;
  const bool redraws = decorated() && isatty(STDERR_FILENO) == 1;
  const auto* step = std::get_if<model::StepChange>(&event.body);
  const bool is_count = step != nullptr && event.expendable();
  if (is_count && !redraws && event.time - last_count_ < 5s) return;
  if (step != nullptr) last_count_ = event.time;
  // The bar's line is ended like any other, so the cursor goes back up to it.
  const auto* erase = std::exchange(bar_open_, is_count && redraws) ? "\x1b[A\x1b[2K" : "";
  note(fmt::format("{}{} {}", erase, format_time(event.time).substr(11, 8),
                   bar_open_ ? progress_bar(*step) : describe(event)));
}

}  // namespace drover::cli
