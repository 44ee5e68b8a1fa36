// What a host can run out of: disk, memory, inotify and ports.
#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>

#include "base/limits.hpp"
#include "base/text.hpp"
#include "diagnose/rules/rules.hpp"
#include "plans/rke2/runtimes.hpp"

namespace drover::diagnose {
namespace {

void check_space(const Facts& facts, const Disk& disk, Findings& found) {
  if (disk.total_bytes == 0 || disk.read_only) return;
  // The runtime's own binaries alone unpack to more than this.
  const std::uint64_t needed = facts.before_install && disk.holds_runtime
                                   ? 256 * limits::mib
                                   : std::min<std::uint64_t>(32 * limits::mib, disk.total_bytes / 20);
  const bool no_inodes = disk.total_inodes > 0 && disk.free_inodes < 16;
  const bool full = no_inodes || disk.free_bytes < needed;
  // The kubelet evicts pods below 5%.
  const bool evicts = disk.holds_runtime && disk.free_bytes < disk.total_bytes / 20;
  if (!full && !evicts) return;
  const auto amount =
      no_inodes ? fmt::format("nearly all of its {} inodes are in use", disk.total_inodes)
                : fmt::format("less than {} of {} is free", text::format_bytes(full ? needed : disk.total_bytes / 20),
                              text::format_bytes(disk.total_bytes));
  const auto* state = no_inodes ? "has no inodes left" : full ? "has no room left" : "is over 95% full";
  auto& finding =
      add(found, faults::host::disk_full,
          fmt::format("The file system {}, which holds {}, {}.", disk.mount_point, disk.path, state),
          {{disk.mount_point, amount}}, {{"mount", disk.mount_point}, {"short_of", no_inodes ? "inodes" : "bytes"}});
  finding.subject = disk.mount_point;
  finding.severity = blocking_if(full);
}

void check_mount_options(const Disk& disk, Findings& found) {
  if (disk.read_only) {
    add(found, faults::host::read_only, fmt::format("{} cannot be written: its file system is read-only.", disk.path),
        {{"/proc/mounts", disk.mount_point + " is mounted ro"}}, {{"mount", disk.mount_point}})
        .subject = disk.mount_point;
  }
  if (disk.noexec && disk.runs_programs) {
    add(found, faults::host::noexec,
        fmt::format("Programs in {} cannot run: its file system is mounted noexec.", disk.path),
        {{"/proc/mounts", disk.mount_point + " is mounted noexec"}}, {{"mount", disk.mount_point}})
        .subject = disk.mount_point;
  }
}

void check_memory(const Facts& facts, Findings& found) {
  const auto& host = facts.host;
  const auto& unit = facts.runtime.state;
  const auto total = text::format_bytes(host.memory_bytes);
  if (unit && unit->result == "oom-kill" && !unit->active()) {
    add(found, faults::host::out_of_memory, fmt::format("The kernel killed {} for lack of memory.", facts.runtime.unit),
        {{facts.runtime.unit, "Result=oom-kill"}});
  } else if (host.memory_bytes > 0 && host.available_memory_bytes < 48 * limits::mib) {
    add(found, faults::host::out_of_memory, "The host has almost no memory left.",
        {{"/proc/meminfo", fmt::format("less than 48 MiB of {} is available", total)}})
        .severity = blocking_if(!facts.before_install && !runtime_is_up(facts));
  } else if (facts.before_install && facts.runtime.server && host.memory_bytes > 0 &&
             host.memory_bytes < 1800 * limits::mib) {
    add(found, faults::host::out_of_memory, "The host has less than the 2 GiB of memory that a server needs to start.",
        {{"/proc/meminfo", "MemTotal: " + total}})
        .severity = model::Severity::warning;
  }
}

void check_inotify(const Facts& facts, Findings& found) {
  const auto& limit = facts.host.exhausted_inotify_limit;
  if (limit.empty()) return;
  add(found, faults::host::inotify_limit, "No more files can be watched, which the kubelet and containerd need to do.",
      {{"fs.inotify." + limit, "the limit is reached"}}, {{"limit", limit}})
      .severity = blocking_if(!runtime_is_up(facts));
}

bool belongs_to_runtime(const Process& process, const Runtime& runtime) {
  const auto in_cgroup = [&](std::string_view part) { return text::contains(process.cgroup, part); };
  return process.name.starts_with(runtime.name) || process.executable.starts_with(runtime.data_dir + "/") ||
         in_cgroup("/" + runtime.name) || in_cgroup("kubepods") || in_cgroup("k8s.io");
}

// Stopping one of these may take a cluster down, this one or another.
bool serves_a_cluster(const Process& process, std::int64_t port) {
  const auto named = [&](std::string_view start) { return process.name.starts_with(start); };
  return std::ranges::any_of(std::array{"etcd", "kube", "k3s", "rke2", "k0s"}, named) ||
         ((port == 2379 || port == 2380) && text::contains(process.cgroup, "etcd"));
}

bool needs_port(const Runtime& runtime, std::int64_t port) {
  switch (port) {
    case 10248:
    case 10250:
      return !runtime.enabled("disable-agent");
    case plans::rke2.supervisor_port:
      return runtime.server && runtime.name == "rke2";
    case plans::api_server_port:
      return runtime.runs_api_server() && runtime.value("https-listen-port").empty();
    case 6444:
      return !runtime.server && runtime.value("lb-server-port").empty();
    case 10257:
    case 10259:
      return runtime.runs_api_server();
    case 2379:
    case 2380:
      return runtime.runs_etcd();
    default:
      return false;
  }
}

// The service at the end of a cgroup's path, if it is one.
std::string service_of(const Process& process) {
  const auto last = process.cgroup.substr(process.cgroup.rfind('/') + 1);
  return last.ends_with(".service") ? last : "";
}

void check_ports(const Facts& facts, Findings& found) {
  std::set<std::int64_t> seen;
  for (const auto& [port, address, owner, uses_data_dir] : facts.host.listeners) {
    if (owner.pid == 0 || !needs_port(facts.runtime, port) || belongs_to_runtime(owner, facts.runtime)) continue;
    // A process that exits, as a replaced static pod does, loses its program and its arguments before its ports.
    if (owner.executable.empty()) continue;
    if (uses_data_dir || runtime_is_up(facts) || !seen.insert(port).second) continue;
    const auto service = service_of(owner);
    add(found, faults::host::port_in_use,
        fmt::format("Port {}, which {} needs, is held by {}.", port, facts.runtime.name, owner.name),
        {{fmt::format("{} port {}", address, port),
          fmt::format("process {} ({}){}", owner.pid, owner.executable, service.empty() ? "" : " of " + service)}},
        {{"port", std::to_string(port)},
         {"pid", std::to_string(owner.pid)},
         {"service", service},
         {"case", serves_a_cluster(owner, port) ? "cluster" : ""}})
        .subject = std::to_string(port);
  }
}

}  // namespace

void check_resources(const Facts& facts, Findings& found) {
  for (const auto& disk : facts.host.disks) {
    check_space(facts, disk, found);
    check_mount_options(disk, found);
  }
  check_memory(facts, found);
  check_inotify(facts, found);
  check_ports(facts, found);
}

}  // namespace drover::diagnose
