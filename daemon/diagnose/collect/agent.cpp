// The node's agent: what drover's join or the stock installer left on the host, and the servers named there.
#include "base/crypto.hpp"
#include "base/text.hpp"
#include "base/yaml.hpp"
#include "diagnose/collect/collectors.hpp"
#include "enroll/settings.hpp"
#include "enroll/stock_config.hpp"
#include "net/kube.hpp"
#include "plans/format/plan.hpp"

namespace drover::diagnose {
namespace {

struct StockConnection {
  net::KubeConfig kube;
  std::string secret;  // namespace/name
};

Result<StockConnection> parse_stock_connection(const std::string& content) {
  if (text::trim(content).empty()) return fail("the file is empty");
  const auto document = yaml::parse(content, yaml::RepeatedKeys::last_wins);
  if (!document || !document->has("kubeConfig")) {
    // A file that was cut short still holds the token, so only what cannot be one is quoted.
    const bool is_ours = text::contains(content, "kubeConfig");
    return fail(is_ours ? "it is not valid JSON" : "it holds: " + text::shorten(text::one_line(content), 120));
  }
  auto kube = net::parse_kubeconfig((*document)["kubeConfig"].text);
  if (!kube) return fail(kube);
  return StockConnection{std::move(*kube), (*document)["namespace"].text + "/" + (*document)["secretName"].text};
}

void read_stock_connection(Look& look, const Path& file) {
  auto& agent = look.facts.agent;
  if (!look.tree.open(file)) {
    if (!look.tree.exists(file) && look.tree.live()) agent.corrupt_connection_file = {file, "there is no such file"};
    return;
  }
  auto connection = parse_stock_connection(look.tree.read(file));
  if (!connection) {
    agent.corrupt_connection_file = {file, connection.error().message};
    return;
  }
  look.connection_file = file;
  look.redactor.add(connection->kube.token.reveal());
  // As the agent does, outside strict mode.
  connection->kube.dial.tls.system_roots = true;
  look.servers.push_back({connection->kube.server, file, connection->kube.dial});
}

void read_stock_files(Look& look) {
  auto& agent = look.facts.agent;
  const auto path = look.tree.live() ? enroll::stock_config_path() : Path("/etc/rancher/agent/config.yaml");
  const auto config = yaml::parse(look.tree.read(path), yaml::RepeatedKeys::last_wins);
  if (!config) return look.tree.note_unchecked(path, config.error().message);
  if (!(*config)["remoteEnabled"].as_bool().value_or(false)) return;
  agent.rancher = true;
  read_stock_connection(look, (*config)["connectionInfoFile"].text);
  const auto pending = Path((*config)["interlockDirectory"].text) / "restart-pending";
  if (pending.is_absolute() && look.tree.exists(pending) && !agent.state) agent.restart_pending_file = pending;
  agent.id_file = path.parent_path() / "cattle-id";
  const auto written = look.tree.modified(agent.id_file);
  // A copy has the times of its copying.
  agent.id_older_than_host =
      look.tree.live() && written != TimePoint() && written + 1min < look.tree.modified("/etc/machine-id");
}

void read_drover_files(Look& look) {
  auto paths = look.tree.live() ? enroll::Paths::from_environment() : enroll::Paths();
  auto& agent = look.facts.agent;
  agent.drover = agent.state || look.tree.exists(paths.settings());
  if (!agent.drover || !look.tree.live()) return;
  if (const auto settings = enroll::load_settings(paths); !settings) {
    look.tree.note_unchecked(paths.settings(), settings.error().message);
  } else if (*settings) {
    agent.skipped_checks = (*settings)->skipped_checks;
  }
  const auto hub = enroll::load_hub_credential(paths);
  if (!hub) return look.tree.note_unchecked(paths.hub_credential(), hub.error().message);
  if (!*hub) return;
  look.redactor.add((*hub)->credential.reveal());
  // Under Rancher a hub only listens, and the node does not wait for it.
  if (agent.rancher) return;
  const net::TlsOptions tls{.ca_pem = (*hub)->ca_pem, .system_roots = (*hub)->ca_pem.empty()};
  look.servers.push_back({(*hub)->server, paths.hub_credential(), {.tls = tls}});
}

PlanSecret to_plan_secret(std::string name, const net::KubeResponse& response) {
  const auto data = json::string_map_at(response.object, "data");
  const auto value = [&](const char* key) { return data.contains(key) ? from_base64(data.at(key)).value_or("") : ""; };
  const auto& labels = json::object_at(json::object_at(response.object, "metadata"), "labels");
  const auto flagged = [&](const std::string& label) {
    return json::string_at(labels, "rke.cattle.io/" + label) == "true";
  };
  const auto plan = value("plan");
  const auto parsed = plans::parse_plan(plan);
  const bool this_plan_failed = value("failed-checksum") == plans::checksum_of(plan);
  return {.name = std::move(name),
          .status = response.status,
          .has_plan = !plan.empty(),
          .plan_error = parsed || plan.empty() ? "" : parsed.error().message,
          .failures = this_plan_failed ? text::parse_integer(value("failure-count")).value_or(0) : 0,
          .max_failures = text::parse_integer(value("max-failures")).value_or(-1),
          .roles = {flagged("etcd-role"), flagged("control-plane-role"), flagged("worker-role")},
          .init_node = flagged("init-node")};
}

}  // namespace

void collect_agent(Look& look) {
  auto& agent = look.facts.agent;
  read_stock_files(look);
  read_drover_files(look);
  if (!agent.drover && !agent.rancher) return;
  agent.unit = agent.rancher ? "rancher-system-agent.service" : "drover.service";
  if (!look.tree.live()) return;
  if (!agent.state && host::systemd_is_running()) {
    auto state = host::read_unit_state(agent.unit);
    if (state) agent.unit_state = std::move(*state);
    if (!state) look.tree.note_unchecked(agent.unit, state.error().message);
  }
  const auto proxy = agent.state ? net::ProxySettings::from_environment()
                                 : net::ProxySettings::from(unit_environment(
                                       look, agent.unit, agent.unit_state ? agent.unit_state->main_pid : 0));
  for (auto& server : look.servers) server.dial.proxy = proxy;
}

Task<> collect_plan_secret(Look& look) {
  if (look.connection_file.empty()) co_return;
  auto connection = parse_stock_connection(look.tree.read(look.connection_file));
  if (!connection) co_return;
  connection->kube.dial = look.servers.front().dial;
  connection->kube.dial.connect_timeout = patience;
  const net::KubeRequest request{
      .path = "/api/v1/namespaces/" + text::replace_all(connection->secret, "/", "/secrets/"),
      .idle_timeout = patience};
  const auto response = co_await net::call_kube(connection->kube, request);
  if (response) look.facts.agent.secret = to_plan_secret(connection->secret, *response);
  if (!response || !response->ok()) {
    look.tree.note_unchecked("the plan Secret",
                             response ? "Rancher answers " + response->describe() : response.error().message);
  }
}

}  // namespace drover::diagnose
