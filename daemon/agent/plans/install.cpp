#include "agent/plans/install.hpp"

#include <algorithm>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <fmt/format.h>

#include "agent/plans/runtime_scripts.hpp"
#include "base/copy.hpp"
#include "base/text.hpp"
#include "host/release.hpp"
#include "image/unpack.hpp"
#include "plans/rke2/runtimes.hpp"

namespace drover::apply {
namespace {

constexpr const char* usual_prefix = "/usr/local";
constexpr const char* package_prefix = "/usr";
constexpr const char* unpacking_folder = ".drover-unpacking";
constexpr const char* rke2_program = "bin/rke2";
constexpr const char* admin_units = "/etc/systemd/system";

constexpr std::string_view k3s_unit = R"([Unit]
Description=K3s {type}
Wants=network-online.target
After=network-online.target

[Service]
Type=notify
EnvironmentFile=-/etc/default/%N
EnvironmentFile=-/etc/sysconfig/%N
EnvironmentFile=-/etc/systemd/system/%n.env
ExecStartPre=-/sbin/modprobe -a br_netfilter overlay
ExecStart={program} {type}
Restart=always
RestartSec=5s
TimeoutStartSec=0
KillMode=process
Delegate=yes
TasksMax=infinity
LimitNOFILE=1048576
LimitNPROC=infinity
LimitCORE=infinity

[Install]
WantedBy=multi-user.target
)";

Path program_under(const Path& prefix, const plans::Runtime& runtime) {
  return prefix / "bin" / runtime.name;
}

// systemd reads its units before a separate /usr/local is mounted, so it would miss them there.
bool usual_prefix_serves() {
  struct stat local{};
  struct stat parent{};
  struct statvfs mount{};
  return ::stat(usual_prefix, &local) == 0 && ::stat(package_prefix, &parent) == 0 && local.st_dev == parent.st_dev &&
         ::statvfs(usual_prefix, &mount) == 0 && (mount.f_flag & (ST_RDONLY | ST_NOEXEC)) == 0;
}

// Where the runtime is already, or else where it should go.
Path choose_prefix(const plans::Runtime& runtime) {
  const auto& layout = plans::layout_of(runtime.name);
  for (const auto& prefix : layout.prefixes()) {
    if (path_exists(program_under(prefix, runtime))) return prefix;
  }
  return usual_prefix_serves() ? usual_prefix : layout.fallback_prefix;
}

// The program is large, so it is renamed where it can be; admit_runtime() gives it its SELinux label. A link, on either
// side, and a `bin` on another file system need a copy.
Status place_program(const Path& staged, const Path& program) {
  if (auto made = make_directories(program.parent_path()); !made) return made;
  std::error_code ignored;
  const auto file = open_file(staged, O_RDONLY | O_NOFOLLOW);
  const bool moved = file && !std::filesystem::is_symlink(program, ignored) && ::fchmod(file->get(), 0755) == 0 &&
                     ::fsync(file->get()) == 0 && ::rename(staged.c_str(), program.c_str()) == 0;
  return moved ? sync_directory(program.parent_path()) : copy_into_place(staged, program, 0755);
}

Status install_k3s(const plans::Runtime& runtime, const Path& prefix, const Path& unit_directory) {
  const auto program = program_under(prefix, runtime);
  if (auto made = make_directories(program.parent_path()); !made) return made;
  for (const char* tool : {"kubectl", "crictl", "ctr"}) {
    std::error_code taken;
    std::filesystem::create_symlink("k3s", program.parent_path() / tool, taken);
  }
  if (auto placed = place_k3s_scripts(program.parent_path(), runtime.type == "server"); !placed) return placed;
  const auto unit = fmt::format(k3s_unit, fmt::arg("type", runtime.type), fmt::arg("program", program.string()));
  return write_file(unit_directory / runtime.unit(), unit, {.mode = 0644}).and_then([&] {
    return place_program(program_under(prefix / unpacking_folder, runtime), program);
  });
}

Status place_rke2_file(const Path& staged, const Path& relative, const Path& prefix, const Path& unit_directory) {
  std::error_code error;
  const auto mode = static_cast<mode_t>(std::filesystem::status(staged, error).permissions()) & 0755U;
  const bool is_unit = relative.extension() == ".service";
  if (prefix == usual_prefix || !(is_unit || relative.extension() == ".sh")) {
    return copy_into_place(staged, prefix / relative, mode);
  }
  return read_file(staged).and_then([&](const std::string& content) {
    return write_file(is_unit ? unit_directory / relative.filename() : prefix / relative,
                      text::replace_all(content, usual_prefix, prefix.string()), {.mode = mode});
  });
}

// A link is installed as a copy of its target, so one that leads out would install a file of this host.
Result<std::vector<Path>> files_of_release(const Path& staging) {
  std::vector<Path> files;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(staging, error), end; !error && entry != end;
       entry.increment(error)) {
    const auto relative = entry->path().lexically_relative(staging);
    std::error_code ignored;
    if (!entry->exists(ignored)) continue;
    const auto target = std::filesystem::relative(entry->path(), staging, ignored);
    if (target.empty() || *target.begin() == "..") {
      return fail(fmt::format("the link {} leads out of the archive", relative.string()));
    }
    if (entry->is_regular_file(ignored)) files.push_back(relative);
  }
  if (error) return os_failure(error.value(), "reading " + staging.string());
  return files;
}

Status unpack_rke2(const plans::Runtime& runtime, const Path& staging) {
  if (auto unpacked = image::unpack_archive(runtime.archive, staging); !unpacked) return unpacked;
  if (const auto files = files_of_release(staging); !files) return fail(files, runtime.archive);
  for (const auto& needed : {Path(rke2_program), Path("lib/systemd/system") / runtime.unit()}) {
    if (!path_exists(staging / needed)) {
      return fail(fmt::format("{} is no release of RKE2: it lacks {}", runtime.archive, needed.string()));
    }
  }
  return {};
}

Status place_rke2(const Path& staging, const Path& prefix, const Path& unit_directory) {
  const auto files = files_of_release(staging);
  if (!files) return fail(files);
  for (const auto& relative : *files) {
    if (relative == rke2_program) continue;
    if (auto placed = place_rke2_file(staging / relative, relative, prefix, unit_directory); !placed) return placed;
  }
  return place_program(staging / rke2_program, prefix / rke2_program);
}

// One that cannot be asked passes, as under fapolicyd, which admits it only in its final place.
Task<Status> check_program(const plans::Runtime& runtime, const Path& program) {
  const auto found = co_await host::release_of(program);
  if (found.empty() || found == runtime.version) co_return Status();
  co_return fail(
      Error{.code = faults::plan::wrong_release,
            .message = fmt::format("{} holds {} {}, and the plan names {}", Path(runtime.archive).filename().string(),
                                   runtime.name, found, runtime.version)});
}

Task<Status> stage_and_check(const plans::Runtime& runtime, const Path& prefix) {
  auto staged = co_await offload([&] { return stage_release(runtime, prefix); });
  if (staged) staged = co_await check_program(runtime, program_under(prefix / unpacking_folder, runtime));
  if (!staged) co_await offload([&] { std::ignore = remove_path(prefix / unpacking_folder); });
  co_return staged;
}

Status check_replaceable(const plans::Runtime& runtime, const Path& prefix, const std::string& installed) {
  if (prefix != package_prefix && !runtime.archive.empty()) return {};
  return fail(Error{
      .message = fmt::format("the plan asks for {} {}, and {}", runtime.name, runtime.version,
                             prefix == package_prefix ? fmt::format("a package has installed {} as {}", installed,
                                                                    program_under(prefix, runtime).string())
                                                      : "names no archive to install it from"),
      .remedy = "Install that version with the package manager, or set kubernetesVersion to the installed one.",
  });
}

}  // namespace

Status stage_release(const plans::Runtime& runtime, const Path& prefix) {
  const auto staging = prefix / unpacking_folder;
  auto staged = remove_path(staging).and_then([&] {
    return runtime.name == "k3s" ? copy_into_place(runtime.archive, program_under(staging, runtime), 0755)
                                 : unpack_rke2(runtime, staging);
  });
  if (!staged) std::ignore = remove_path(staging);
  return staged;
}

Status place_release(const plans::Runtime& runtime, const Path& prefix, const Path& unit_directory) {
  // Files but the program are copied from here, not renamed, so that each gets the SELinux label of its own folder.
  const auto staging = prefix / unpacking_folder;
  auto placed = runtime.name == "k3s" ? install_k3s(runtime, prefix, unit_directory)
                                      : place_rke2(staging, prefix, unit_directory);
  std::ignore = remove_path(staging);
  return placed;
}

Task<Status> check_release(const plans::Runtime& runtime) {
  const auto prefix = choose_prefix(runtime);
  const auto installed = co_await host::release_of(program_under(prefix, runtime));
  if (installed == runtime.version) co_return Status();
  if (auto replaceable = check_replaceable(runtime, prefix, installed); !replaceable) co_return replaceable;
  auto checked = co_await stage_and_check(runtime, prefix);
  co_await offload([&] { std::ignore = remove_path(prefix / unpacking_folder); });
  co_return checked;
}

Task<Status> install_runtime(const plans::Runtime& runtime, const Run& run) {
  StepReport step(run.emit, model::Step::install, runtime.name);
  const auto prefix = choose_prefix(runtime);
  const auto program = program_under(prefix, runtime);
  const auto installed = co_await host::release_of(program);
  if (installed == runtime.version) {
    // An install that was killed just after it had placed the program has left a whole release there.
    co_await offload([&] { std::ignore = remove_path(prefix / unpacking_folder); });
    if (prefix != package_prefix) {
      // An older drover installed K3s without them. It runs all the same where they cannot be written.
      if (runtime.name == "k3s")
        co_await offload([&] { std::ignore = place_k3s_scripts(prefix / "bin", runtime.type == "server"); });
      const auto admitted = co_await admit_runtime(runtime.name, prefix, Install::unchanged);
      if (!admitted) co_return step.failed(admitted.error());
    }
    step.skipped(fmt::format("{} is {} already", program.string(), installed));
    co_return Status();
  }
  if (auto replaceable = check_replaceable(runtime, prefix, installed); !replaceable)
    co_return step.failed(replaceable.error());
  const auto install = path_exists(program) ? Install::upgrade : Install::first;
  auto done = co_await stage_and_check(runtime, prefix);
  if (done) done = co_await offload([&] { return place_release(runtime, prefix, admin_units); });
  if (!done) co_return step.failed(fail(done, "installing " + runtime.name).value());
  if (auto admitted = co_await admit_runtime(runtime.name, prefix, install); !admitted)
    co_return step.failed(admitted.error());
  step.done(fmt::format("{} under {}", runtime.version, prefix.string()));
  co_return Status();
}

}  // namespace drover::apply
