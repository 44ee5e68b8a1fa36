// The processes that matter: other agents, the kubelet, and whoever listens on the runtime's ports.
#include <algorithm>
#include <array>
#include <unistd.h>

#include "base/text.hpp"
#include "diagnose/collect/collectors.hpp"
#include "plans/rke2/runtimes.hpp"

namespace drover::diagnose {
namespace {

// A process can end at any moment, so a failure to read about one is no news.
std::string read_quietly(const Path& path) {
  return read_file(path).value_or("");
}

std::string link_of(const Path& path) {
  std::error_code ignored;
  return std::filesystem::read_symlink(path, ignored);
}

Process describe_process(const Path& folder) {
  Process process{.pid = text::parse_integer(folder.filename().string()).value_or(0),
                  .name = std::string(text::trim(read_quietly(folder / "comm")))};
  for (const auto& line : text::split_list(read_quietly(folder / "cgroup"), '\n')) {
    const bool systemds = line.starts_with("0::") || text::contains(line, ":name=systemd:");
    const auto path = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (systemds && path.size() > process.cgroup.size()) process.cgroup = path;
  }
  // The state follows the name, which stands in parentheses and may hold any character.
  const auto status = read_quietly(folder / "stat");
  if (const auto end = status.rfind(") "); end != std::string::npos) process.state = status.substr(end + 2, 1);
  // This is read last: if it is still there, the process had not begun to exit while the rest was read.
  process.executable = link_of(folder / "exe");
  return process;
}

// RKE1's node agent and the cluster agent are the same program, in the same image.
bool is_legacy_agent(const Path& folder) {
  const auto variables = text::split_list(read_quietly(folder / "environ"), '\0');
  const auto has = [&](std::string_view start) {
    return std::ranges::any_of(variables, [&](const std::string& variable) { return variable.starts_with(start); });
  };
  return has("CATTLE_SERVER=") && !has("CATTLE_CLUSTER=true") && !has("CATTLE_K8S_MANAGED=true");
}

void inspect_process(Look& look, const Path& folder, const std::string& own_namespace) {
  auto& facts = look.facts;
  const auto comm = read_quietly(folder / "comm");
  const auto name = text::trim(comm);
  const auto arguments = [&] { return text::split_list(read_quietly(folder / "cmdline"), '\0'); };
  // Not that of a container, or of a whole host inside one.
  const auto on_this_host = [&] { return link_of(folder / "ns/pid") == own_namespace; };
  if (name == "agent" && is_legacy_agent(folder)) {
    facts.agent.legacy_agents.push_back(describe_process(folder));
  } else if (name == "rancher-system-" && on_this_host() && std::ranges::count(arguments(), "sentinel") > 0) {
    if (auto process = describe_process(folder); process.pid != ::getpid()) facts.agent.stock_agents.push_back(process);
  } else if (name == "kubelet" && on_this_host()) {
    facts.runtime.kubelet.pid = describe_process(folder).pid;
    facts.runtime.kubelet.arguments = arguments();
  } else if (name == "firewalld" && on_this_host()) {
    facts.host.firewalls.emplace_back("firewalld");
  } else if (name == "fapolicyd" && on_this_host()) {
    facts.host.fapolicyd_running = true;
  }
}

// By the link that each socket has in /proc/PID/fd.
std::map<std::string, Listener> listeners_on_runtime_ports(const Tree& tree) {
  constexpr std::array ports{2379,  2380, plans::api_server_port, 6444, plans::rke2.supervisor_port, 10248, 10250,
                             10257, 10259};
  std::map<std::string, Listener> listeners;
  for (const std::string table : {"tcp", "tcp6"}) {
    // The kernel lists the listening sockets first, and a busy node has megabytes of others.
    const auto file = tree.open("/proc/net/" + table);
    std::string rows;
    for (std::string piece(8192, '\0'); file && !text::contains(rows, " 01 ") && rows.size() < limits::mib;) {
      const auto count = read_some(file.get(), piece.data(), piece.size(), table).value_or(0);
      if (count == 0) break;
      rows.append(piece, 0, count);
    }
    for (const auto& line : text::split_list(rows, '\n')) {
      const auto row = words_of(line);
      if (row.size() < 10 || row[3] != "0A") continue;
      const auto port = text::parse_integer(row[1].substr(row[1].find(':') + 1), 16).value_or(0);
      if (std::ranges::count(ports, port) > 0) listeners["socket:[" + row[9] + "]"] = {.port = port, .address = table};
    }
  }
  return listeners;
}

void find_owners(Look& look, const std::vector<Path>& processes) {
  auto unowned = listeners_on_runtime_ports(look.tree);
  // The latest first: where systemd has passed a socket on, the service says more than init does.
  for (auto folder = processes.rbegin(); folder != processes.rend() && !unowned.empty(); ++folder) {
    for (const auto& descriptor : list_directory(*folder / "fd").value_or(std::vector<Path>())) {
      auto held = unowned.extract(link_of(descriptor));
      if (!held) continue;
      held.mapped().uses_data_dir =
          text::contains(read_quietly(*folder / "cmdline"), look.facts.runtime.data_dir + "/");
      held.mapped().owner = describe_process(*folder);
      look.facts.host.listeners.push_back(std::move(held.mapped()));
    }
  }
  std::ranges::sort(look.facts.host.listeners, {}, &Listener::port);
  for (const auto& [link, listener] : unowned) {
    look.tree.note_unchecked("who holds port " + std::to_string(listener.port), "its process cannot be seen from here");
  }
}

}  // namespace

void collect_processes(Look& look) {
  if (!look.tree.live()) return;
  auto processes = look.tree.list("/proc");
  std::erase_if(processes, [](const Path& path) { return !text::parse_integer(path.filename().string()); });
  const auto own_namespace = link_of("/proc/self/ns/pid");
  for (const auto& folder : processes) inspect_process(look, folder, own_namespace);
  // Reading every descriptor of every process is the costly part.
  const auto& state = look.facts.agent.state;
  if (!look.facts.runtime.name.empty() && !(state && state->stage == model::Stage::ready)) find_owners(look, processes);
}

}  // namespace drover::diagnose
