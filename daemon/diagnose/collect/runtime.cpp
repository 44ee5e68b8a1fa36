// RKE2 or K3s: which of them this host has, its unit, and its merged config.
#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/cluster_token.hpp"
#include "base/masking.hpp"
#include "base/text.hpp"
#include "diagnose/collect/collectors.hpp"
#include "host/hold.hpp"
#include "node/expected_token.hpp"
#include "node/settings.hpp"
#include "plans/format/plan.hpp"
#include "plans/rke2/probes.hpp"
#include "plans/rke2/runtimes.hpp"

namespace drover::diagnose {
namespace {

std::string unit_of(const std::string& name, bool server) {
  return plans::Runtime{.name = name, .type = server ? "server" : "agent"}.unit();
}

// RKE2's tarball has the units of both roles, so that a file is there says little.
int evidence_of_use(const Tree& tree, const std::string& name, bool server) {
  const auto unit = unit_of(name, server);
  if (tree.live() && host::systemd_is_running()) {
    if (const auto state = host::read_unit_state(unit); state && state->running()) return 5;
  }
  std::error_code ignored;
  if (std::filesystem::is_symlink(tree.locate("/etc/systemd/system/multi-user.target.wants") / unit, ignored)) return 4;
  if (tree.exists(Path(plans::layout_of(name).data_folder) / (server ? "server/tls" : "agent"))) return server ? 3 : 2;
  return !server && !read_config_files(tree, name).empty() ? 1 : 0;
}

std::optional<Intent> detect_runtime(const Tree& tree) {
  std::optional<Intent> best;
  int best_evidence = 0;
  for (const std::string name : plans::runtime_names) {
    for (const bool server : {true, false}) {
      if (const auto evidence = evidence_of_use(tree, name, server); evidence > best_evidence) {
        best = Intent{.name = name, .server = server};
        best_evidence = evidence;
      }
    }
  }
  return best;
}

void read_unit(Look& look) {
  auto& runtime = look.facts.runtime;
  runtime.state.reset();
  if (!look.tree.live()) return;
  auto state = host::read_unit_state(runtime.unit);
  if (state) runtime.state = std::move(*state);
  if (!state) look.tree.note_unchecked(runtime.unit, state.error().message);
}

// For a copy of a host, where systemd cannot be asked. K3s's installer quotes each word, on a line of its own.
host::UnitState read_unit_file(const Tree& tree, const std::string& unit) {
  host::UnitState state;
  for (const Path folder : {"/etc/systemd/system", "/usr/local/lib/systemd/system", "/usr/lib/systemd/system"}) {
    if (!tree.exists(folder / unit)) continue;
    state.fragment_path = folder / unit;
    for (const auto& line : text::split_list(text::replace_all(tree.read(folder / unit), "\\\n", " "), '\n')) {
      if (line.starts_with("ExecStart="))
        state.command = words_of(text::replace_all(text::replace_all(line, "'", ""), "\"", ""));
    }
    break;
  }
  return state;
}

// K3s's installer puts settings on the unit's command line, and they come after those of the files.
void merge_command_line(const Look& look, plans::Config& config) {
  const auto& runtime = look.facts.runtime;
  const auto unit = runtime.state ? *runtime.state : read_unit_file(look.tree, runtime.unit);
  const auto& words = unit.command;
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (!words[at].starts_with("--")) continue;
    const auto equals = words[at].find('=');
    const bool has_next = at + 1 < words.size() && !words[at + 1].starts_with("--");
    const auto value = equals != std::string::npos ? words[at].substr(equals + 1) : has_next ? words[at + 1] : "true";
    config.settings[words[at].substr(2, equals - 2)].values.push_back({value, {unit.fragment_path}});
  }
}

void merge_environment(const std::map<std::string, std::string>& variables, const Runtime& runtime,
                       plans::Config& config) {
  for (const auto& [suffix, key] : {std::pair("_URL", "server"),
                                    {"_TOKEN", "token"},
                                    {"_NODE_NAME", "node-name"},
                                    {"_DATASTORE_ENDPOINT", "datastore-endpoint"}}) {
    const auto found = variables.find(text::upper(runtime.name) + suffix);
    if (found == variables.end() || config.has(key)) continue;
    config.settings[key].values.push_back({found->second, {"the environment of " + runtime.unit}});
  }
}

void read_token(Look& look, const plans::Config& config) {
  auto& runtime = look.facts.runtime;
  auto token = config.text("token");
  if (token.empty() && config.has("token-file")) token = text::trim(look.tree.read(config.text("token-file")));
  const auto password_of = [&](const std::string& whole) {
    auto password = node::password_of_token(whole);
    look.facts.redactor.add(password);
    return password;
  };
  if (const auto hash = split_token(token).ca_hash; hash.size() == 64) runtime.token_ca_hash = hash;
  const auto given = password_of(token);
  const auto stored = password_of(std::string(text::trim(look.tree.read(runtime.data_dir + "/server/token"))));
  runtime.token_differs_from_data =
      runtime.server && !given.empty() && !stored.empty() && given != stored &&
      !(look.tree.live() && node::is_expected_token(node::Paths::from_environment().state_dir, given));
}

void read_config(Look& look, const Intent& intent) {
  auto& runtime = look.facts.runtime;
  auto files = intent.files;
  for (auto& file : read_config_files(look.tree, runtime.name)) {
    runtime.config_changed = std::max(runtime.config_changed, look.tree.modified(file.path));
    if (std::ranges::count(intent.files, file.path, &plans::ConfigFile::path) == 0) files.push_back(std::move(file));
  }
  auto merged = plans::merge_config(files);
  if (!merged) {
    for (const auto& file : files) look.facts.redactor.learn_from(file.text);
    const auto& message = merged.error().message;
    runtime.config_errors.push_back({message.substr(0, message.find(':')), message});
  }
  auto config = std::move(merged).value_or(plans::Config());
  const auto variables = unit_environment(look, runtime.unit, runtime.state ? runtime.state->main_pid : 0);
  merge_environment(variables, runtime, config);
  merge_command_line(look, config);
  runtime.data_dir = plans::data_directory(config, runtime.name);
  for (const auto& [key, setting] : config.settings) {
    for (const auto& value : setting.values) {
      for (const auto secret : secrets_in(key, value.text)) look.facts.redactor.add(secret);
      look.facts.redactor.learn_from(value.text);
      // The rules read the other values as they are.
      const bool is_only_shown = names_a_secret(key) || key.ends_with("-extra-env") || key == "datastore-endpoint";
      runtime.config.push_back(
          {key, is_only_shown ? masked(key, value.text) : value.text, value.origin.file, value.origin.line});
    }
  }
  read_token(look, config);
  runtime.loopback = plans::loopback_of(config);
  look.config = std::move(config);
  const auto proxy = net::ProxySettings::from(variables);
  runtime.proxy = describe_proxy(proxy);
  // An agent reaches its server through a load balancer of its own, which uses a proxy only where it is told to.
  const bool uses_proxy = runtime.server || variables.contains(text::upper(runtime.name) + "_AGENT_HTTP_PROXY_ALLOWED");
  if (uses_proxy) look.runtime_proxy = proxy;
}

}  // namespace

std::vector<plans::ConfigFile> read_config_files(const Tree& tree, const std::string& runtime) {
  auto paths = tree.list(plans::config_directory(runtime));
  paths.insert(paths.begin(), plans::config_path(runtime));
  std::vector<plans::ConfigFile> files;
  for (const auto& path : paths) {
    if (plans::is_config_path(path.string(), runtime) && tree.exists(path)) files.push_back({path, tree.read(path)});
  }
  return files;
}

std::map<std::string, std::string> unit_environment(Look& look, const std::string& unit, std::uint32_t main_pid) {
  auto assignments =
      text::split_list(main_pid == 0 ? "" : read_file(fmt::format("/proc/{}/environ", main_pid)).value_or(""), '\0');
  if (assignments.empty()) {
    const auto name = unit.substr(0, unit.rfind('.'));
    for (const auto& file :
         {"/etc/default/" + name, "/etc/sysconfig/" + name, "/etc/systemd/system/" + name + ".env",
          "/etc/systemd/system/" + unit + ".env", "/usr/local/lib/systemd/system/" + name + ".env"}) {
      std::ranges::move(text::split_list(look.tree.read(file), '\n'), std::back_inserter(assignments));
    }
  }
  std::map<std::string, std::string> variables;
  for (const auto& assignment : assignments) {
    const auto equals = assignment.find('=');
    if (equals == std::string::npos) continue;
    auto value = assignment.substr(equals + 1);
    if (value.size() >= 2 && (value[0] == '"' || value[0] == '\'') && value.back() == value[0])
      value = value.substr(1, value.size() - 2);
    look.facts.redactor.learn_from(assignment);
    variables[assignment.substr(0, equals)] = std::move(value);
  }
  return variables;
}

std::string describe_proxy(const net::ProxySettings& proxy) {
  const auto& address = proxy.https.reveal();
  const auto at = address.rfind('@');
  if (at == std::string::npos) return address;
  const auto scheme = address.find("://");
  return (scheme < at ? address.substr(0, scheme + 3) : "") + address.substr(at + 1);
}

void collect_runtime(Look& look, const std::optional<Intent>& intent) {
  const auto chosen = intent ? intent : detect_runtime(look.tree);
  if (!chosen) return;
  auto& runtime = look.facts.runtime;
  runtime.name = chosen->name;
  runtime.server = chosen->server;
  runtime.version = chosen->version;
  runtime.unit = unit_of(runtime.name, runtime.server);
  const auto hold = host::hold_file((look.tree.live() ? node::Paths::from_environment() : node::Paths()).state_dir);
  if (look.tree.exists(hold)) runtime.hold_file = hold;
  read_unit(look);
  read_config(look, *chosen);
  runtime.planned = intent && !look.facts.before_install;
  collect_drift(look, chosen->written);
}

}  // namespace drover::diagnose
