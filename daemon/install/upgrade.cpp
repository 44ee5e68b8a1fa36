#include "install/upgrade.hpp"

#include <algorithm>
#include <csignal>
#include <unistd.h>

#include <fmt/format.h>

#include "base/copy.hpp"
#include "base/crypto.hpp"
#include "base/text.hpp"
#include "host/process.hpp"
#include "host/systemd.hpp"
#include "install/installation.hpp"
#include "install/policies.hpp"
#include "install/upgrade_guard.hpp"
#include "model/control.hpp"
#include "net/local_socket.hpp"
#include "plans/rke2/release.hpp"

namespace drover::install {
namespace {

using UpgradeSay = std::function<void(std::string_view)>;

constexpr const char* packaged_program = "/usr/bin/drover";
constexpr Duration upgrade_poll = 100ms;
// A binary that says READY=1 and then dies has not come up.
constexpr Duration upgrade_settling = 2s;
// However little time the new binary was given, the old one gets this long to come back.
constexpr Duration least_patience_with_old = 30s;

struct UpgradeTarget {
  Path binary;
  std::string unit;  // empty where no service runs

  Path beside(std::string_view suffix) const { return binary.string() + std::string(suffix); }
};

Path program_of(const std::string& process) {
  std::error_code gone;
  return text::replace_all(std::filesystem::read_symlink("/proc/" + process + "/exe", gone).string(), " (deleted)", "");
}

// The service's binary, whichever copy of drover was asked; on a host that has not joined, this one.
Task<Result<UpgradeTarget>> find_target(const node::Paths& paths) {
  const auto record = load_installation(paths);
  if (!record) co_return fail(record);
  UpgradeTarget found{path_exists(record->binary) ? record->binary : own_program()};
  const auto& unit = record->unit;
  if (unit.empty() || !host::systemd_is_running()) co_return found;
  const auto state = co_await host::unit_state(unit);
  if (!state) co_return fail(state);
  if (!state->running()) co_return found;
  found.unit = unit;
  if (const auto running = program_of(std::to_string(state->main_pid)); running.filename() == "drover") {
    found.binary = running;
  }
  co_return found;
}

Status check_upgradable(const UpgradeTarget& installed) {
  if (installed.binary == packaged_program) {
    return fail(Error{.message = "/usr/bin/drover belongs to a package, so its package manager must replace it",
                      .remedy = "Run: apt install ./drover_*.deb, or: rpm -U drover-*.rpm"});
  }
  if (!installed.unit.empty() && text::contains(read_file("/proc/self/cgroup").value_or(""), "/" + installed.unit)) {
    return fail(
        Error{.message = "a plan cannot upgrade drover: the restart would wait for the plan, and the plan for it",
              .remedy = "Have the plan run it outside the service: systemd-run drover upgrade FILE"});
  }
  return {};
}

Result<std::string> expected_sum(const UpgradeOrder& order, const UpgradeSay& say) {
  auto actual = sha256_of_file(order.file);
  if (!actual) return bad_input(actual.error().message, "Name a drover binary, such as drover-linux-amd64.");
  if (!order.sha256.empty()) {
    auto given = text::lower(order.sha256);
    if (!is_sha256_hex(given)) return bad_input("--sha256 takes 64 hexadecimal digits");
    return given;
  }
  const auto sums = plans::parse_checksums(read_file(order.file.parent_path() / "SHA256SUMS").value_or(""));
  if (const auto listed = sums.find(order.file.filename()); listed != sums.end()) return listed->second;
  say("No --sha256, and no SHA256SUMS beside the file lists it: drover can only check that it runs.");
  return actual;
}

Task<Result<std::string>> version_of_program(const Path& program) {
  std::string printed;
  const host::OutputHandler collect = [&](host::Pipe, std::string_view bytes) {
    if (printed.size() < limits::kib) printed += bytes;
  };
  const host::Process process{program, {"--version"}, host::environment()};
  const auto ended = co_await within(30s, host::run_process(process, collect));
  if (!ended) co_return fail("--version did not end");
  if (!*ended) co_return fail(*ended);
  const auto words = text::split_list(text::one_line(printed), ' ');
  if ((*ended)->code == 0 && words.size() == 2 && words[0] == "drover") co_return words[1];
  co_return fail(
      fmt::format("--version gave {} and '{}'", (*ended)->describe(), text::shorten(text::one_line(printed), 200)));
}

// Tried beside the installed binary, since the folder that it was downloaded to may be mounted noexec.
Task<Result<std::string>> stage_candidate(const Path& file, const std::string& sum, const Path& candidate) {
  if (auto copied = copy_into_place(file, candidate, 0755, sum); !copied) co_return fail(copied, "nothing was changed");
  co_await admit_program(candidate);
  auto version = co_await version_of_program(candidate);
  co_await forget_program(candidate);
  if (version) co_return version;
  std::ignore = remove_path(candidate);
  co_return fail(Error{.message = fmt::format("nothing was changed: {} is no drover that runs here: {}", file.string(),
                                              version.error().message),
                       .remedy = "Fetch the binary for this host's architecture."});
}

Task<Status> move_program(const Path& from, const Path& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) {
    const int error_number = errno;
    co_return os_failure(error_number, "replacing " + to.string());
  }
  co_await admit_program(to);
  co_return sync_directory(to.parent_path());
}

// Empty where the service does not answer.
Task<Open<model::Stage>> service_stage(const node::Paths& paths) {
  const auto status = co_await within(5s, net::call_local(paths.control_socket(), model::GetStatus()));
  co_return status && *status ? (*status)->state.stage : Open<model::Stage>();
}

// Gives the unit's new invocation. The old service may take as long as its plan does.
Task<Result<std::string>> restart_service(const std::string& unit) {
  const auto before = co_await host::unit_state(unit);
  if (!before) co_return fail(before);
  if (auto queued = co_await host::queue_job(host::Job::restart, unit); !queued) co_return fail(queued);
  for (;; co_await sleep_for(upgrade_poll)) {
    const auto state = co_await host::unit_state(unit);
    if (!state) continue;  // the plan may be restarting D-Bus
    if (!state->invocation.empty() && state->invocation != before->invocation) co_return state->invocation;
    if (!state->job_pending && state->active_state != "deactivating") co_return fail(unit + " was not started again");
  }
}

// A node that was ready must be ready again. Of any other, only an answer is expected.
Task<Status> await_service(const std::string& unit, const std::string& invocation, bool was_ready,
                           const UpgradeOrder& order) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + order.timeout;
  for (auto last_unwell = Clock::now();; co_await sleep_for(upgrade_poll)) {
    const auto state = co_await host::unit_state(unit);
    if (state && (state->invocation != invocation || !state->running() || state->sub_state == "auto-restart")) {
      co_return fail(fmt::format("it ended ({}, status {})", state->result, state->exit_status));
    }
    const auto stage = co_await service_stage(order.paths);
    if (state && state->active() && !stage.empty() && (!was_ready || stage == model::Stage::ready)) {
      if (Clock::now() - last_unwell >= upgrade_settling) co_return Status();
      continue;
    }
    last_unwell = Clock::now();
    if (last_unwell < deadline) continue;
    co_return fail(fmt::format("after {} {}", format_duration(order.timeout),
                               stage.empty() ? "it does not answer" : "its stage is " + stage.name()));
  }
}

Task<Status> restart_and_await(const std::string& unit, bool was_ready, const UpgradeOrder& order) {
  const auto invocation = co_await restart_service(unit);
  if (!invocation) co_return fail(invocation);
  co_return co_await await_service(unit, *invocation, was_ready, order);
}

Task<Failure> roll_back(const UpgradeTarget& installed, UpgradeOrder order, const Error& cause) {
  order.timeout = std::max(order.timeout, least_patience_with_old);
  const auto what = "the new drover did not become ready: " + cause.message;
  auto restored = co_await move_program(installed.beside(".previous"), installed.binary);
  // One that never came up runs no plan, and may not heed the SIGTERM that systemd waits an hour on.
  if (const auto state = co_await host::unit_state(installed.unit);
      state && state->active_state == "activating" && state->main_pid != 0) {
    ::kill(static_cast<pid_t>(state->main_pid), SIGKILL);
  }
  if (restored) restored = co_await restart_and_await(installed.unit, false, order);
  co_return fail(Error{.message = restored ? what + ". The old one is back, and running"
                                           : what + ". Going back failed too: " + restored.error().message,
                       .remedy = "See why with: journalctl -u " + installed.unit});
}

Task<Status> try_out_program(const UpgradeTarget& installed, const UpgradeOrder& order, const UpgradeSay& say) {
  const auto candidate = installed.beside(".new");
  const auto previous = installed.beside(".previous");
  // One that is there already was left by an upgrade that was killed, and is the last that is known to work.
  auto replaced = path_exists(previous) ? Status() : copy_into_place(installed.binary, previous, 0755);
  const auto stage = co_await service_stage(order.paths);
  if (replaced) replaced = co_await move_program(candidate, installed.binary);
  if (!replaced) co_return replaced;
  say(fmt::format("Restarting {}{}", installed.unit,
                  stage == model::Stage::applying ? ", once the running plan has finished" : ""));
  const auto ready = co_await restart_and_await(installed.unit, stage == model::Stage::ready, order);
  if (!ready) co_return co_await roll_back(installed, order, ready.error());
  // From here on the upgrade stands, whatever happens.
  co_return remove_path(previous).and_then([&] { return sync_directory(previous.parent_path()); });
}

Task<Status> replace_program(const UpgradeTarget& installed, const UpgradeOrder& order, const UpgradeSay& say) {
  if (installed.unit.empty()) co_return co_await move_program(installed.beside(".new"), installed.binary);
  auto replaced = co_await post_upgrade_guard(installed.binary, installed.unit, order.paths);
  if (replaced) {
    replaced = co_await try_out_program(installed, order, say);
  } else {
    replaced = fail(replaced, "nothing was changed");
  }
  co_await dismiss_upgrade_guard();
  co_return replaced;
}

}  // namespace

Path own_program() {
  return program_of("self");
}

bool is_packaged() {
  return own_program() == packaged_program;
}

Task<Result<Upgraded>> upgrade(const UpgradeOrder& order, const UpgradeSay& say) {
  const auto sum = expected_sum(order, say);
  if (!sum) co_return fail(sum);
  const auto installed = co_await find_target(order.paths);
  if (!installed) co_return fail(installed);
  if (auto allowed = check_upgradable(*installed); !allowed) co_return fail(allowed);
  const auto lock = path_exists(order.paths.config_dir) ? lock_installation(order.paths) : Fd();
  if (!lock) co_return fail(lock);

  const auto candidate = installed->beside(".new");
  const auto version = co_await stage_candidate(order.file, *sum, candidate);
  if (!version) co_return fail(version);
  if (!order.version.empty() && *version != order.version) {
    std::ignore = remove_path(candidate);
    co_return fail(fmt::format("nothing was changed: the new binary is drover {}, not {}", *version, order.version));
  }
  const bool changed = sha256_of_file(installed->binary) != *sum;
  Status replaced;
  if (changed) replaced = co_await replace_program(*installed, order, say);
  std::ignore = remove_path(candidate);
  if (!replaced) co_return fail(replaced);
  co_return Upgraded{installed->binary, *version, changed, changed && !installed->unit.empty()};
}

}  // namespace drover::install
