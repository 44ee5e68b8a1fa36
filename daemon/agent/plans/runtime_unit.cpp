#include "agent/plans/runtime_unit.hpp"

#include <fmt/format.h>

#include "agent/plans/checkpoints.hpp"
#include "base/state_file.hpp"
#include "base/text.hpp"
#include "host/hold.hpp"
#include "host/process.hpp"
#include "host/systemd.hpp"

namespace drover::apply {
namespace {

// What the unit was last started with.
struct Started {
  std::optional<std::string> stamp;
  std::string replaced_invocation;  // while a restart is under way
  // A unit that has never been active may not be able to be yet: on the first etcd node it waits for an API server.
  bool must_become_active = false;
  std::string checkpoint_settings;
  bool operator==(const Started&) const = default;
};
DROVER_JSON(Started, (stamp, replaced_invocation, must_become_active, checkpoint_settings), .version = 1)

Path started_file(const Path& state_dir) {
  return state_dir / "runtime.json";
}

Started load_started(const Path& state_dir) {
  return load_state<Started>(started_file(state_dir)).value_or(Started());
}

Task<Status> save_started(const Path& state_dir, const Started& started) {
  co_return co_await offload([&] { return save_state(started_file(state_dir), started); });
}

// The runtime pulls images, so it needs the proxy that the host joined with. The operator's own files come after it.
Status pass_on_proxy(const std::string& unit, const Path& state_dir) {
  std::string variables;
  for (const auto& entry : host::environment()) {
    const auto name = entry.substr(0, entry.find('='));
    const auto upper = text::upper(name);
    if (upper != "HTTP_PROXY" && upper != "HTTPS_PROXY" && upper != "NO_PROXY") continue;
    const auto value = text::replace_all(text::replace_all(entry.substr(name.size() + 1), "\\", "\\\\"), "\"", "\\\"");
    variables += fmt::format("{}=\"{}\"\n", name, value);
  }
  const auto drop_in = Path("/etc/systemd/system") / (unit + ".d") / "drover-proxy.conf";
  const auto file = state_dir / "runtime.env";
  if (variables.empty()) return remove_path(drop_in).and_then([&] { return remove_path(file); });
  const auto settings = fmt::format(
      "[Service]\nEnvironmentFile=-{}\nEnvironmentFile=-/etc/default/%N\nEnvironmentFile=-/etc/sysconfig/%N\n",
      file.string());
  return write_state(file, variables).and_then([&] { return write_file(drop_in, settings, {.mode = 0644}); });
}

Path retirement_file(const std::string& unit) {
  return Path("/run/systemd/system") / (unit + ".d") / "drover-retired.conf";
}

// The unit is started whatever fails. Until the caller records the start, a run after a kill does all this again.
Task<Status> start_without(const std::vector<Path>& checkpoints, const std::string& unit) {
  auto moved = co_await stop_runtime(unit);
  if (moved) moved = co_await offload([&] { return move_checkpoints_aside(checkpoints); });
  auto queued = co_await host::queue_job(host::Job::start, unit);
  co_return moved ? queued : moved;
}

// Gives what it did in words, and none where there was nothing to do.
Task<Result<std::string>> enable_and_start(const plans::Runtime& runtime, const Path& state_dir, bool drained) {
  const auto unit = runtime.unit();
  if (auto passed = co_await offload([&] { return pass_on_proxy(unit, state_dir); }); !passed) co_return fail(passed);
  if (auto removed = remove_path(retirement_file(unit)); !removed) co_return fail(removed);
  if (auto enabled = co_await host::enable_unit(unit); !enabled) co_return fail(enabled);
  if (auto reloaded = co_await host::reload_units(); !reloaded) co_return fail(reloaded);
  const auto state = co_await host::unit_state(unit);
  if (!state) co_return fail(state);

  const auto before = load_started(state_dir);
  const bool same_stamp = before.stamp == runtime.restart_stamp;
  if (same_stamp && state->running()) co_return "";
  const bool restarts = !same_stamp && state->running();
  const auto checkpoints =
      co_await offload([&] { return examine_checkpoints(runtime.name, before.checkpoint_settings); });
  if (host::runtime_is_held(state_dir)) {
    // Whoever starts it next, it is with this config.
    const Started next{.stamp = runtime.restart_stamp, .checkpoint_settings = checkpoints.settings};
    Status saved;
    if (!restarts) saved = co_await save_started(state_dir, next);
    co_return saved.map([] { return std::string("a restore holds it, so it was not started"); });
  }
  const bool moves = drained && !same_stamp && !checkpoints.outdated.empty();
  const auto job = restarts ? host::Job::restart : host::Job::start;
  auto starting = moves ? start_without(checkpoints.outdated, unit) : host::queue_job(job, unit);
  const auto queued = co_await std::move(starting);
  if (!queued) co_return fail(queued);
  const bool was_active = state->active_since != TimePoint();
  const Started started{runtime.restart_stamp, restarts ? state->invocation : "", restarts && was_active,
                        checkpoints.settings};
  if (auto saved = co_await save_started(state_dir, started); !saved) co_return fail(saved);
  if (moves) co_return "the kubelet's checkpoints were moved aside; start queued";
  co_return restarts ? "restart queued" : "start queued";
}

}  // namespace

Task<Status> start_runtime(const plans::Runtime& runtime, const Run& run) {
  StepReport step(run.emit, model::Step::start, runtime.unit());
  const auto started = co_await enable_and_start(runtime, run.workplace.paths.state_dir, run.drained);
  if (!started) co_return step.failed(started.error());
  if (started->empty()) {
    step.skipped("it runs with this config already");
  } else {
    step.done(*started);
  }
  co_return Status();
}

Task<Status> stop_runtime(const std::string& unit) {
  const auto state = co_await host::run_job(host::Job::stop, unit, 2min);
  if (!state) co_return fail(state);
  if (state->job_pending || state->running()) co_return fail(unit + " has not stopped within 2 minutes");
  co_return Status();
}

Task<Status> retire_runtime(const std::string& unit, bool stop) {
  if (auto written = write_file(retirement_file(unit), "[Service]\nRestart=no\n", {.mode = 0644}); !written)
    co_return written;
  if (auto disabled = co_await host::disable_unit(unit); !disabled) co_return disabled;
  if (auto reloaded = co_await host::reload_units(); !reloaded || !stop) co_return reloaded;
  if (auto stopped = co_await stop_runtime(unit); !stopped) co_return stopped;
  if (auto removed = remove_path(retirement_file(unit)); !removed) co_return removed;
  co_return co_await host::reload_units();
}

std::optional<std::string> started_stamp(const Path& state_dir) {
  return load_started(state_dir).stamp;
}

Task<Status> expect_restart(const Path& state_dir, std::string replaced_invocation, bool must_become_active) {
  auto started = load_started(state_dir);
  started.replaced_invocation = std::move(replaced_invocation);
  started.must_become_active = must_become_active;
  co_return co_await save_started(state_dir, started);
}

Task<std::optional<std::string>> unfinished_restart(const plans::Runtime& runtime, const Path& state_dir) {
  const auto unit = runtime.unit();
  if (host::runtime_is_held(state_dir)) co_return fmt::format("a restore holds {}", unit);
  const auto started = load_started(state_dir);
  if (started.replaced_invocation.empty() && !started.must_become_active) co_return std::nullopt;
  const auto state = co_await host::unit_state(unit);
  if (!state) co_return state.error().message;
  if (state->invocation == started.replaced_invocation || (started.must_become_active && !state->active()) ||
      load_started(state_dir) != started) {
    co_return fmt::format("{} has not finished restarting", unit);
  }
  // If this is lost, the same question gets the same answer next time.
  std::ignore = co_await expect_restart(state_dir, "", false);
  co_return std::nullopt;
}

}  // namespace drover::apply
