#include "cli/agent/uninstall.hpp"

#include <unistd.h>

#include <fmt/format.h>

#include "agent/plans/runtime_scripts.hpp"
#include "base/text.hpp"
#include "cli/common/output.hpp"
#include "cli/common/question.hpp"
#include "diagnose/collect/collectors.hpp"
#include "host/process.hpp"

namespace drover::cli {
namespace {

Path find_uninstaller() {
  for (const Path folder : {"/usr/local/bin", "/opt/rke2/bin", "/opt/bin", "/usr/bin"}) {
    for (const char* name : {"rke2-uninstall.sh", "k3s-uninstall.sh", "k3s-agent-uninstall.sh"}) {
      if (path_exists(folder / name)) return folder / name;
    }
  }
  // An older drover installed K3s without its scripts.
  for (const Path folder : {"/usr/local/bin", "/opt/bin"}) {
    if (path_exists(folder / "k3s")) return folder / "k3s-uninstall.sh";
  }
  return {};
}

bool operator_agrees(const Path& uninstaller, const std::string& data_dir) {
  if (::isatty(STDIN_FILENO) == 0) return false;
  return agrees_to(fmt::format("Run {} too? It stops every pod here and deletes {}, with any etcd data and snapshots.",
                               uninstaller.string(), data_dir));
}

}  // namespace

Result<bool> uninstall_runtime(bool agreed) {
  const auto uninstaller = find_uninstaller();
  if (uninstaller.empty()) {
    if (agreed) note("This host has no rke2-uninstall.sh or k3s-uninstall.sh to run.");
    return false;
  }
  // The uninstaller takes the data directory from its environment, not from the config.
  const std::string runtime = uninstaller.filename().string().starts_with("k3s") ? "k3s" : "rke2";
  std::vector<diagnose::Unchecked> unread;
  const auto config = plans::merge_config(diagnose::read_config_files(diagnose::Tree(unread), runtime));
  const auto data_dir = plans::data_directory(config.value_or(plans::Config()), runtime);
  if (!agreed && !operator_agrees(uninstaller, data_dir)) return false;

  if (!path_exists(uninstaller)) {
    if (const auto placed = apply::place_k3s_scripts(uninstaller.parent_path(), true); !placed) return fail(placed);
  }
  host::Process process{uninstaller, {}, host::environment()};
  process.environment.push_back(fmt::format("{}_DATA_DIR={}", text::upper(runtime), data_dir));
  note("Running " + uninstaller.string());
  const host::OutputHandler show = [](host::Pipe, std::string_view bytes) {
    std::ignore = write_all(STDERR_FILENO, bytes, "standard error");
  };
  const auto ended = run_to_end(host::run_process(process, show));
  if (!ended) return fail(ended);
  if (ended->code == 0) return true;
  return fail(
      Error{.message = fmt::format("drover has left, but {} ended with {}", uninstaller.string(), ended->describe()),
            .remedy = "Mend what it reports above, and run it again."});
}

}  // namespace drover::cli
