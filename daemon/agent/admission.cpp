#include "agent/admission.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <dirent.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/text.hpp"

namespace drover::agent {
namespace {

// The folders in /proc of the processes whose program has `part` in its path. Every plan waits for this, and a node
// has thousands of processes, so each costs one system call.
std::vector<Path> processes_of(std::string_view part) {
  std::vector<Path> found;
  const std::unique_ptr<DIR, int (*)(DIR*)> all(::opendir("/proc"), ::closedir);
  std::array<char, PATH_MAX> program{};
  while (const auto* entry = all ? ::readdir(all.get()) : nullptr) {
    const std::string name = entry->d_name;
    if (name.front() < '0' || name.front() > '9') continue;
    const auto size = ::readlinkat(::dirfd(all.get()), (name + "/exe").c_str(), program.data(), program.size());
    if (size > 0 && text::contains({program.data(), static_cast<std::size_t>(size)}, part)) {
      found.push_back(Path("/proc") / name);
    }
  }
  return found;
}

// The stock agent takes no lock, so it is looked for among this host's processes. Those of a container do not count.
std::optional<model::Finding> running_stock_agent() {
  std::error_code ignored;
  const auto link = [&](const Path& path) { return std::filesystem::read_symlink(path, ignored); };
  for (const auto& process : processes_of("/rancher-system-agent")) {
    const auto program = link(process / "exe");
    if (!program.filename().string().starts_with("rancher-system-agent") || program == link("/proc/self/exe") ||
        link(process / "ns/pid") != link("/proc/self/ns/pid") ||
        !text::contains(read_file(process / "cmdline").value_or(""), "sentinel")) {
      continue;
    }
    auto finding =
        model::make_finding(faults::enroll::second_agent, "The stock agent runs too, so drover starts no plan.");
    finding.evidence.push_back({process, program});
    return finding;
  }
  return std::nullopt;
}

Ticket waiting_for(std::string reason, std::vector<model::Finding> findings) {
  return {.reason = std::move(reason), .findings = std::move(findings)};
}

}  // namespace

Admission::Admission(const Setup& setup, HostCheck host_check)
    : setup_(setup),
      host_check_(std::move(host_check)),
      guard_(setup.paths().state_dir, setup.settings.guards_hold),
      interlock_(setup.stock ? setup.stock->interlock_directory : Path()) {}

Task<Ticket> Admission::ask(const plans::Plan& plan, bool first, bool approved) {
  auto turn = co_await turns_.lock();
  auto decision = co_await guard_.check(plan, approved);
  if (decision.action == plans::GuardAction::hold) {
    co_return Ticket{.answer = Ticket::Answer::held, .findings = {*decision.held}};
  }
  if (const auto pending = interlock_.restart_pending(std::chrono::steady_clock::now())) {
    co_return waiting_for("waiting for the agent's restart", {*pending});
  }
  if (setup_.stock) {
    if (const auto stock = co_await offload(running_stock_agent)) {
      co_return waiting_for("waiting for the stock agent to stop", {*stock});
    }
  }
  if (first && host_check_ && installs_a_runtime(plan)) {
    auto findings = co_await host_check_(plan);
    if (std::ranges::any_of(findings, &model::Finding::blocking)) {
      co_return Ticket{Ticket::Answer::unfit, "waiting until this host can take the install", std::move(findings)};
    }
  }
  const auto& run_dir = setup_.paths().run_dir;
  auto lock = make_directories(run_dir, 0700).and_then([&] { return lock_file(run_dir / "apply.lock"); });
  if (!lock && lock.error().os_error == EWOULDBLOCK) co_return waiting_for("another drover is applying a plan", {});
  if (!lock)
    co_return waiting_for("cannot take the lock", {model::finding_from(lock.error(), faults::plan::step_failed)});

  auto warnings = decision.warnings;
  if (decision.held) warnings.push_back(*decision.held);
  co_return Ticket{Ticket::Answer::go, {}, std::move(warnings), std::move(decision), std::move(turn), std::move(*lock)};
}

}  // namespace drover::agent
