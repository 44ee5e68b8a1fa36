#include "diagnose/installation.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/cluster_token.hpp"
#include "base/crypto.hpp"
#include "base/text.hpp"
#include "diagnose/collect/collectors.hpp"
#include "host/release.hpp"
#include "plans/rke2/runtimes.hpp"
#include "plans/rke2/spelling.hpp"

namespace drover::diagnose {
namespace {

Failure refuse_import(std::string message, std::string remedy) {
  return fail(
      Error{.code = faults::cluster::import_refused, .message = std::move(message), .remedy = std::move(remedy)});
}

Secret password_in(std::string_view token) {
  return Secret(std::string(split_token(token).password));
}

Status check_importable(const Look& look) {
  const auto& runtime = look.facts.runtime;
  if (runtime.name.empty() || !runtime.state || !runtime.state->active()) {
    return refuse_import(runtime.name.empty() ? "this host runs neither RKE2 nor K3s" : runtime.unit + " is not up",
                         "Only a node that works can be imported. For a new node, join without --import.");
  }
  if (look.tree.exists(plans::config_directory(runtime.name) + "/50-rancher.yaml")) {
    return refuse_import("Rancher manages this node", "To put drover in its agent's place, run: drover adopt");
  }
  if (!runtime.config_errors.empty()) return refuse_import(runtime.config_errors.front().text, "Correct that file.");
  if (runtime.server && !runtime.runs_etcd() && !runtime.enabled("disable-etcd") &&
      runtime.value("datastore-endpoint").empty()) {
    return refuse_import("this K3s server keeps its data in SQLite, and the hub's servers run etcd",
                         "Restart it once with cluster-init: true in its config, which moves the data to etcd.");
  }
  std::vector<std::string> flags;
  for (const auto& setting : runtime.config) {
    const bool of_unit = setting.file == runtime.state->fragment_path;
    if (of_unit && !plans::is_one_of(setting.key, "cluster-init server token")) flags.push_back("--" + setting.key);
  }
  if (flags.empty()) return {};
  return refuse_import(fmt::format("{} has {} on its command line, which would override cluster.yaml", runtime.unit,
                                   text::join(flags, ", ")),
                       fmt::format("Move them to {}, and run systemctl daemon-reload. That needs no restart.",
                                   plans::config_path(runtime.name)));
}

Result<RunningInstallation> read_running_installation(Facts& facts) {
  Look look(facts);
  collect_runtime(look, std::nullopt);
  collect_runtime_files(look);
  if (auto fit = check_importable(look); !fit) return fail(fit);
  const auto& runtime = facts.runtime;
  const auto stored = [&](const char* name) { return look.tree.read(Path(runtime.data_dir) / name); };
  RunningInstallation found{
      .roles = {runtime.server && !runtime.enabled("disable-etcd"), runtime.runs_api_server(), !runtime.server}};
  auto& installation = found.installation;
  for (const auto& [key, setting] : look.config.settings) {
    if (key != "token" && key != "agent-token") installation.config[key] = look.config.texts(key);
  }
  installation.ca_checksum = sha256_hex(stored("agent/server-ca.crt"));
  installation.token = password_in(runtime.server ? stored("server/token") : look.config.text("token"));
  if (!runtime.server) return found;
  if (installation.token.empty())
    return refuse_import(runtime.data_dir + "/server/token is missing", "Restart the server, which writes it.");
  installation.agent_token = password_in(stored("server/agent-token"));
  if (installation.agent_token.empty()) installation.agent_token = installation.token;
  return found;
}

}  // namespace

Task<std::string> installed_version(std::string runtime) {
  for (const auto& prefix : plans::layout_of(runtime).prefixes()) {
    if (const auto program = Path(prefix) / "bin" / runtime; path_exists(program))
      co_return co_await host::release_of(program);
  }
  co_return "";
}

Task<Result<RunningInstallation>> describe_running_installation() {
  Facts facts;
  auto found = co_await offload([&] { return read_running_installation(facts); });
  if (!found) co_return found;
  found->installation.version = co_await installed_version(facts.runtime.name);
  if (!found->installation.version.empty()) co_return found;
  co_return refuse_import(
      fmt::format("{} is not in one of its usual places, or does not give its version", facts.runtime.name),
      "It must be in /usr/local/bin, /usr/bin, /opt/rke2/bin or /opt/bin.");
}

}  // namespace drover::diagnose
