#include "node/settings.hpp"

#include <array>
#include <cstdlib>

#include <fmt/format.h>

#include "base/state_file.hpp"
#include "base/text.hpp"
#include "model/faults.hpp"
#include "node/fields.hpp"

namespace drover::node {
namespace {

constexpr int settings_version = 1;
constexpr std::array<const char*, 3> kind_names{"none", "hub", "rancher"};  // in ServerKind's order

constexpr std::string_view settings_preamble =
    "# drover's settings, written by `drover join`. After a change to kubelet_args, skipped_checks, guards,\n"
    "# allow_legacy_tls or log_level, restart the service. A change to remote counts at once. The other keys\n"
    "# record the join.\n";

struct StoredCredential {
  std::string machine_id;
  std::string server;
  std::string stream;
  std::string ca;
  Secret credential;
};
DROVER_JSON(StoredCredential, (machine_id, server, stream, ca, credential), .version = 1,
            .required = "server stream credential", .revealed = "credential")

Result<model::NodeSpec> read_node(const yaml::Node& map) {
  Fields fields(map);
  model::NodeSpec node{
      .roles = fields.checked("roles", model::parse_roles(fields.list("roles"))),
      .node_name = fields.text("node_name"),
      .hostname = fields.text("hostname"),
      .architecture = fields.text("architecture"),
      .addresses = fields.list("addresses"),
      .internal_addresses = fields.list("internal_addresses"),
      .taints = fields.checked("taints", model::parse_taints(fields.list("taints"))),
  };
  const auto& labels = fields.any("labels");
  if (!labels.is_map() && !labels.is_null()) fields.refuse("labels", "expected 'key: value' lines");
  for (const auto& label : labels.children) node.labels[label.key] = label.text;
  fields.refuse_other_keys();
  if (!fields.status()) return fail(fields.status());
  return node;
}

Result<Settings> parse_settings(std::string_view source) {
  const auto root = yaml::parse(source);
  if (!root) return fail(root);
  if (root->is_null()) return fail("the file is empty");
  Fields fields(*root);
  if (const auto version = fields.text("version", "1"); text::parse_integer(version) != settings_version) {
    fields.refuse("version",
                  fmt::format("this drover reads version {}, not {}", settings_version, text::one_line(version)));
  }
  const auto kind = fields.choice("server_kind", {kind_names.begin(), kind_names.end()});
  Settings settings{
      .server_kind = kind == "hub" ? ServerKind::hub : (kind == "rancher" ? ServerKind::rancher : ServerKind::none),
      .server = fields.text("server"),
      .machine_id = fields.text("machine_id"),
      .kubelet_args = fields.checked("kubelet_args", parse_kubelet_args(fields.list("kubelet_args"))),
      .skipped_checks = fields.list("skipped_checks"),
      .guards_hold = fields.choice("guards", {"hold", "warn"}) == "hold",
      .cause_in_rancher = fields.choice("cause_in_rancher", {"show", "hide"}) == "show",
      .log_level = fields.choice("log_level", {"info", "trace", "debug", "warn", "warning", "error"}),
      .allow_legacy_tls = fields.flag("allow_legacy_tls"),
      .host_id = fields.text("host_id"),
      .remote_diagnosis = fields.choice("remote", {"none", "diagnose"}) == "diagnose",
  };
  const auto node = read_node(fields.any("node"));
  fields.refuse_other_keys();
  if (!fields.status()) return fail(fields.status());
  if (!node) return fail(node);
  settings.node = *node;
  return settings;
}

Result<HubCredential> parse_credential(std::string_view source, const Paths& paths) {
  const auto stored = json::decode<StoredCredential>(parse_sealed(source));
  if (!stored) return fail(stored);
  const auto server = net::parse_url(stored->server);
  const auto stream = net::parse_url(stored->stream);
  if (!server || !stream) return fail("the server or the stream is not a URL");
  const auto& owner = stored->machine_id;
  if (const auto settings = load_settings(paths); settings && *settings && !owner.empty()) {
    const auto& own = (*settings)->machine_id;
    if (own != owner)
      return fail(fmt::format("it belongs to the machine id {}, and the settings have '{}'", owner, own));
  }
  return HubCredential{.server = *server,
                       .stream = *stream,
                       .ca_pem = stored->ca,
                       .credential = stored->credential,
                       .machine_id = owner};
}

}  // namespace

Paths Paths::from_environment() {
  Paths paths;
  for (const auto& [name, folder] : {std::pair{"DROVER_CONFIG_DIR", &paths.config_dir},
                                     {"DROVER_STATE_DIR", &paths.state_dir},
                                     {"DROVER_RUN_DIR", &paths.run_dir}}) {
    if (const char* value = std::getenv(name); value != nullptr && *value != '\0')
      *folder = std::filesystem::absolute(value);
  }
  return paths;
}

Result<std::vector<std::string>> parse_kubelet_args(const std::vector<std::string>& items) {
  std::vector<std::string> arguments;
  for (const auto& item : items) {
    auto argument = text::trim(item);
    if (argument.starts_with("--")) argument.remove_prefix(2);
    const auto name = argument.substr(0, argument.find('='));
    if (name.empty() || name.starts_with('-') || text::printable(argument) != argument ||
        text::contains(argument, "\n") ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string_view::npos) {
      return bad_input(fmt::format("'{}' is not a kubelet argument", text::one_line(item)),
                       "Write each as name=value, such as max-pods=200.");
    }
    arguments.emplace_back(argument);
  }
  return arguments;
}

Result<std::optional<Settings>> load_settings(const Paths& paths) {
  const auto source = read_file_if_present(paths.settings());
  if (!source) return fail(source);
  if (!*source) return std::nullopt;
  auto settings = parse_settings(**source);
  if (settings) return *settings;
  return bad_input(fmt::format("{}: {}", paths.settings().string(), settings.error().message),
                   "Correct the file. The keys are described in docs/reference/joining.md.");
}

Status save_settings(const Paths& paths, const Settings& settings) {
  json::Object object{
      {"version", settings_version},
      {"server_kind", kind_names.at(static_cast<std::size_t>(settings.server_kind))},
      {"server", settings.server},
      {"machine_id", settings.machine_id},
      {"host_id", settings.host_id},
      {"node", json::encode(settings.node)},
      {"kubelet_args", json::encode(settings.kubelet_args)},
      {"skipped_checks", json::encode(settings.skipped_checks)},
      {"guards", settings.guards_hold ? "hold" : "warn"},
      {"log_level", settings.log_level},
  };
  // Only where they are set, since an earlier drover refuses a key that it does not know.
  if (!settings.cause_in_rancher) object["cause_in_rancher"] = "hide";
  if (settings.allow_legacy_tls) object["allow_legacy_tls"] = true;
  if (settings.remote_diagnosis) object["remote"] = "diagnose";
  return write_state(paths.settings(), fmt::format("{}{}\n", settings_preamble, text::trim(yaml::dump(object))));
}

Result<std::optional<HubCredential>> load_hub_credential(const Paths& paths) {
  auto source = read_file_if_present(paths.hub_credential());
  if (!source || (*source && !parse_sealed(**source))) {
    if (auto spare = read_file(paths.spare_hub_credential()); spare.and_then(parse_sealed)) source = std::move(*spare);
  }
  if (!source) return fail(source);
  if (!*source) return std::nullopt;
  auto credential = parse_credential(**source, paths);
  if (credential) return *credential;
  return fail(Error{.code = faults::enroll::connection_file_corrupt,
                    .message = fmt::format("{}: {}", paths.hub_credential().string(), credential.error().message),
                    .remedy = "Run the join command again."});
}

Status save_hub_credential(const Paths& paths, const HubCredential& credential) {
  const StoredCredential stored{credential.machine_id, credential.server.to_string(), credential.stream.to_string(),
                                credential.ca_pem, credential.credential};
  const auto content = sealed(json::encode(stored)) + "\n";
  if (const auto spare = paths.spare_hub_credential(); path_exists(spare) && read_file(spare) != content) {
    if (auto removed = remove_path(spare); !removed) return removed;
  }
  return write_state(paths.hub_credential(), content);
}

}  // namespace drover::node
