#include "plans/rke2/guards.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include <fmt/format.h>

#include "base/cluster_token.hpp"
#include "base/text.hpp"
#include "plans/rke2/kubelet_args.hpp"
#include "plans/rke2/plan_config.hpp"
#include "plans/rke2/runtimes.hpp"

namespace drover::plans {
namespace {

constexpr std::string_view reset_flag = "--cluster-reset";
constexpr std::string_view provider_key = "cloud-provider-name";
// These two are among the values, but are no keys of the config. The second is there only for an etcd member.
constexpr const char* version_key = "version";
constexpr const char* member_key = "etcd-address";

struct Guard {
  std::string_view key;
  bool holds;
  std::string_view consequence;
};

constexpr std::array guards{
    Guard{"runtime", true, "The other runtime would start with none of this node's data."},
    Guard{provider_key, true,
          "A Node keeps the providerID that it registered with, so the new provider would find no such machine and "
          "the Node would be deleted."},
    Guard{"cni", true, "A cluster's network plugin cannot be replaced, and pods would lose their network."},
    Guard{"cluster-cidr", true, "Nodes keep their pod ranges, and servers that disagree on it cannot join each other."},
    Guard{"service-cidr", true,
          "Services keep their addresses, and servers that disagree on it cannot join each other."},
    Guard{"data-dir", true, "The runtime would start with an empty folder, without its certificates or etcd's data."},
    Guard{"token", true,
          "This host is a server of a cluster with another token. Its data opens only with that one, so the server "
          "would go down."},
    Guard{"kubernetesVersion", true,
          "Kubernetes goes up one minor version at a time, and back only with a snapshot from before the upgrade."},
    Guard{"node-ip", true,
          "etcd knows this member by its address, so it would not start, and the cluster would lose it."},
    Guard{"etcd", true,
          "This node's etcd data is gone, and the plan names no server to join. The other nodes would not trust the "
          "new cluster. Restore a snapshot instead."},
    Guard{"cluster-dns", false, "Running pods keep the old address, and all servers must agree on it."},
    Guard{"cluster-domain", false, "Running pods keep the old domain, and all servers must agree on it."},
    Guard{"node-name", false, "The host registers as a new Node, and the old one stays behind."},
    Guard{"cpu-manager-policy", false,
          "The kubelet exits on its old checkpoint until the node is drained and /var/lib/kubelet/cpu_manager_state "
          "is removed."},
    Guard{"memory-manager-policy", false,
          "The kubelet exits on its old checkpoint until the node is drained and "
          "/var/lib/kubelet/memory_manager_state is removed."},
};

std::string_view consequence_of(const GuardedChange& change) {
  const auto* guard = std::ranges::find(guards, std::string_view(change.key), &Guard::key);
  return guard == guards.end() ? "" : guard->consequence;
}

std::string or_default(std::string value, std::string_view fallback) {
  return value.empty() ? std::string(fallback) : std::move(value);
}

// The scheme of the providerID that a node gets with this config. "external" is one that the config does not tell.
std::string provider_of(const Config& config, std::string_view runtime) {
  auto name = config.text(provider_key);
  if (name == "rancher-vsphere") return "vsphere";
  if (!name.empty()) return name;
  return std::string(config.is_true("disable-cloud-controller") ? "external" : runtime);
}

std::string primary_cni(const Config& config, std::string_view runtime) {
  if (runtime == "k3s") return config.text("flannel-backend") == "none" ? "none" : "flannel";
  auto names = config.items("cni");
  std::erase(names, "multus");
  return names.empty() ? "canal" : names[0];
}

std::string ranges_of(const Config& config, std::string_view key, std::string_view for_ipv4,
                      std::string_view for_ipv6) {
  auto ranges = config.items(key);
  for (auto& range : ranges) {
    const auto slash = std::min(range.find('/'), range.size());
    const auto address = model::parse_addresses(range.substr(0, slash));
    if (address && !address->empty()) range.replace(0, slash, address->front());
  }
  const auto own = config.items("node-ip");
  return or_default(text::join(ranges, ","), !own.empty() && text::contains(own[0], ":") ? for_ipv6 : for_ipv4);
}

Origin origin_of(const Config& config, std::string_view key) {
  const auto arguments = kubelet_args(config);
  if (key.ends_with("-manager-policy")) {
    const auto* argument = find_kubelet_arg(arguments, key);
    return argument == nullptr ? Origin() : argument->origin;
  }
  if (config.has(key)) return config.origin(key);
  return config.origin(key == provider_key ? "disable-cloud-controller" : key == "cni" ? "flannel-backend" : key);
}

std::vector<GuardedChange> changes_between(const GuardedValues& from, const GuardedValues& to, const Config& config) {
  if (from.runtime != to.runtime) return {{"runtime", from.runtime, to.runtime, {}, true}};
  std::vector<GuardedChange> changes;
  for (const auto& guard : guards) {
    const std::string key(guard.key);
    const auto before = from.values.find(key);
    const auto after = to.values.find(key);
    if (before == from.values.end() || after == to.values.end() || before->second == after->second) continue;
    GuardedChange change{key, before->second, after->second, origin_of(config, key), guard.holds};
    // "external" may be the very provider that the node has, unless that is the runtime's own.
    if (key == provider_key && (change.from == "external" || change.to == "external")) {
      change.holds = change.from == from.runtime || change.to == to.runtime;
    }
    changes.push_back(std::move(change));
  }
  return changes;
}

// The config on a host may have been changed already, while its Node still has the provider that it registered with.
// That one counts, but a plan that keeps the config's cloud is fine, since a cloud's scheme may differ from its name.
GuardedValues with_registered_provider(GuardedValues running, const GuardedValues& next) {
  auto& provider = running.values[std::string(provider_key)];
  const auto& planned = next.values.at(std::string(provider_key));
  const bool has_own = running.provider_scheme == running.runtime;
  if (!running.provider_scheme.empty() && (has_own || provider != planned)) provider = running.provider_scheme;
  if (provider.empty()) provider = planned;
  return running;
}

bool is_of_same_cluster(std::string_view one, std::string_view other) {
  const auto [ca, password] = split_token(one);
  const auto [other_ca, other_password] = split_token(other);
  // After a rotation only the CA is the same.
  return password == other_password || (!ca.empty() && ca == other_ca);
}

bool replaces_token(const Config& next, const Config& now, std::span<const Secret> data_tokens, bool stays_server) {
  const auto token = next.text("token");
  if (data_tokens.empty() || token.empty() || token == now.text("token")) return false;
  return std::ranges::none_of(stays_server ? data_tokens.first(1) : data_tokens,
                              [&](const Secret& kept) { return is_of_same_cluster(token, kept.reveal()); });
}

// "1.34", from a release's name or from an image's tag.
std::string minor_release(std::string_view version) {
  const auto parts = text::split(version.substr(version.starts_with('v') ? 1 : 0), '.');
  return parts.size() >= 3 && text::parse_integer(parts[1]) ? parts[0] + "." + parts[1] : "";
}

std::string value_or_empty(const GuardedValues& values, const std::string& key) {
  const auto found = values.values.find(key);
  return found == values.values.end() ? "" : found->second;
}

std::optional<GuardedChange> version_leap(const GuardedValues& running, const GuardedValues& next) {
  const auto from = value_or_empty(running, version_key);
  const auto to = value_or_empty(next, version_key);
  if (from.empty() || to.empty()) return {};
  const auto minor = [](const std::string& release) {
    return text::parse_integer(release.substr(release.find('.') + 1)).value_or(0);
  };
  if (minor(to) == minor(from) || minor(to) - 1 == minor(from)) return {};
  return GuardedChange{"kubernetesVersion", "v" + from, "v" + to, {}, true};
}

std::string first_node_ip(const Config& config) {
  const auto addresses = model::parse_addresses(text::join(config.items("node-ip"), ","));
  return addresses && !addresses->empty() ? addresses->front() : "";
}

// Also notes in `next` the address that the member has with this plan.
std::optional<GuardedChange> harm_to_member(const GuardedValues& running, GuardedValues& next, const Config& config,
                                            const Config& now, const HostData& host) {
  if (!next.values.contains("cni") || config.is_true("disable-etcd") || config.has("datastore-endpoint")) return {};
  if (!running.values.contains(member_key)) return {};
  if (host.has_etcd == false) {
    if (!config.text("server").empty()) return {};
    return GuardedChange{"etcd", "the cluster that this node had", "a new, empty one", {}, true};
  }
  const auto from = running.values.at(member_key);
  const bool named = !first_node_ip(config).empty() || !first_node_ip(now).empty();
  const auto to = named ? or_default(first_node_ip(config), host.default_address) : from;
  next.values[member_key] = or_default(to, from);
  // A member that has the new address already was moved by hand, with a reset.
  if (from.empty() || to.empty() || to == from || to == host.etcd_address) return {};
  return GuardedChange{"node-ip", from, to, config.origin("node-ip"), true};
}

bool mentions(const Plan& plan, std::string_view word) {
  const auto holds_word = [&](const std::string& argument) { return text::contains(argument, word); };
  return std::ranges::any_of(plan.instructions, [&](const Instruction& instruction) {
    return holds_word(instruction.command) || std::ranges::any_of(instruction.args, holds_word);
  });
}

// Only as a word of its own: a script or a path may well have it in its name.
bool takes_snapshot(const Plan& plan) {
  return std::ranges::any_of(plan.instructions, [](const Instruction& instruction) {
    const auto words = text::split_list(text::join(instruction.args, " "), ' ');
    return std::ranges::find(words, "etcd-snapshot") != words.end();
  });
}

std::string explain_changes(const std::vector<GuardedChange>& changes) {
  std::vector<std::string> sentences;
  for (const auto& change : changes) {
    if (change.holds) sentences.push_back(fmt::format("{}. {}", to_string(change), consequence_of(change)));
  }
  return text::join(sentences, " Also, ");
}

model::Evidence evidence_of(const GuardedChange& change) {
  return {or_default(to_string(change.origin), "the plan"),
          fmt::format("{}: {}, where this node runs with {}", change.key, change.to, change.from)};
}

model::Finding held_finding(const std::vector<GuardedChange>& changes, bool snapshot) {
  auto finding =
      model::make_finding(faults::plan::held, (snapshot ? "The snapshot is taken without the plan's config, in which "
                                                        : "The plan is held, with nothing written: ") +
                                                  explain_changes(changes));
  if (snapshot) finding.severity = model::Severity::warning;
  for (const auto& change : changes) {
    if (change.holds) finding.evidence.push_back(evidence_of(change));
  }
  return finding;
}

model::Finding risk_finding(const GuardedChange& change) {
  auto finding =
      model::make_finding(faults::plan::risky_change, fmt::format("{}. {}", to_string(change), consequence_of(change)));
  finding.subject = change.key;
  finding.evidence = {evidence_of(change)};
  return finding;
}

}  // namespace

GuardedValues guarded_values(const Config& config, std::string_view runtime, bool server,
                             std::string_view provider_id) {
  const auto arguments = kubelet_args(config);
  const auto policy = [&](std::string_view name, std::string_view fallback) {
    const auto* argument = find_kubelet_arg(arguments, name);
    return or_default(argument == nullptr ? "" : argument->value, fallback);
  };
  GuardedValues guarded{std::string(runtime),
                        {
                            {std::string(provider_key), provider_of(config, runtime)},
                            {"data-dir", data_directory(config, runtime)},
                            {"node-name", or_default(text::lower(config.text("node-name")), "the host's name")},
                            {"cpu-manager-policy", policy("cpu-manager-policy", "none")},
                            {"memory-manager-policy", policy("memory-manager-policy", "None")},
                        }};
  if (const auto end = provider_id.find("://"); end != std::string_view::npos) {
    guarded.provider_scheme = provider_id.substr(0, end);
  }
  if (!server) return guarded;
  guarded.values.insert({
      {"cni", primary_cni(config, runtime)},
      {"cluster-cidr", ranges_of(config, "cluster-cidr", "10.42.0.0/16", "fd00:42::/56")},
      {"service-cidr", ranges_of(config, "service-cidr", "10.43.0.0/16", "fd00:43::/112")},
      {"cluster-dns", or_default(text::join(config.items("cluster-dns"), ","), "the default")},
      {"cluster-domain", or_default(config.text("cluster-domain"), "cluster.local")},
  });
  return guarded;
}

void complete_values(GuardedValues& values, std::string_view installed_version, const HostData& host) {
  if (const auto release = minor_release(installed_version); !release.empty())
    values.values.emplace(version_key, release);
  if (host.has_etcd == true) values.values.emplace(member_key, host.etcd_address);
}

Status json_read(GuardedValues& values) {
  if (values.v != GuardedValues().v) return fail("the recorded guarded values were written by a newer drover");
  return {};
}

std::string to_string(const GuardedChange& change) {
  const auto place = to_string(change.origin);
  return fmt::format("{} changes from {} to {}{}", change.key, change.from, change.to,
                     place.empty() ? "" : " (" + place + ")");
}

GuardDecision guard_plan(const std::optional<GuardedValues>& running, const Plan& plan,
                         const std::vector<ConfigFile>& on_disk, bool may_hold, const HostData& host) {
  if (mentions(plan, "-killall.sh") || mentions(plan, reset_flag)) return {.action = GuardAction::pass_and_clear};
  const auto target = runtime_of(plan);
  if (!target) return {};
  // A runtime does not start at all with a config that does not parse, so that changes no value.
  const auto config = merge_config(config_files_after(plan, target->name, on_disk));
  if (!config) return {};
  const bool was_server = running ? running->values.contains("cni") : config->has("cni");
  GuardDecision decision;
  decision.next = guarded_values(*config, target->name, target->type.empty() ? was_server : target->type == "server");
  const auto version = or_default(minor_release(target->version), running ? value_or_empty(*running, version_key) : "");
  if (!version.empty()) decision.next->values[version_key] = version;
  if (!running) return decision;

  decision.changes = changes_between(with_registered_provider(*running, *decision.next), *decision.next, *config);
  const auto now = merge_config(config_files_after({}, target->name, on_disk)).value_or(Config());
  if (replaces_token(*config, now, host.tokens, decision.next->values.contains("cni"))) {
    decision.changes.push_back(
        {"token", "the one in server/token", "another cluster's", config->origin("token"), true});
  }
  if (running->runtime == target->name) {
    for (const auto& change :
         {version_leap(*running, *decision.next), harm_to_member(*running, *decision.next, *config, now, host)}) {
      if (change) decision.changes.push_back(*change);
    }
  }
  const auto holds = [&](const GuardedChange& change) { return may_hold && change.holds; };
  if (std::ranges::any_of(decision.changes, holds)) {
    const bool snapshot = takes_snapshot(plan);
    decision.action = snapshot ? GuardAction::run_without_config : GuardAction::hold;
    decision.held = held_finding(decision.changes, snapshot);
    return decision;
  }
  for (const auto& change : decision.changes) decision.warnings.push_back(risk_finding(change));
  if (std::ranges::find(decision.changes, provider_key, &GuardedChange::key) == decision.changes.end()) {
    decision.next->provider_scheme = running->provider_scheme;
  }
  return decision;
}

bool restores_etcd(const Plan& plan) {
  const auto in_script = [](const Instruction& instruction) { return text::contains(instruction.script, reset_flag); };
  return mentions(plan, reset_flag) || std::ranges::any_of(plan.instructions, in_script);
}

Plan without_runtime_config(Plan plan) {
  std::erase_if(plan.files, [](const File& file) {
    const auto path = (std::filesystem::path(file.path).lexically_normal() / "").native();
    constexpr std::array places{rke2.config_folder, k3s.config_folder, "/server/manifests", "/etc/config-files"};
    return std::ranges::any_of(places,
                               [&](const char* place) { return text::contains(path, std::string(place) + "/"); });
  });
  return plan;
}

std::vector<GuardedChange> guarded_changes(const Cluster& from, const Cluster& to,
                                           const std::vector<model::NodeSpec>& nodes) {
  std::vector<GuardedChange> all;
  for (const auto& node : nodes) {
    const bool server = node.roles.server();
    const auto config = config_for(to, node);
    for (auto& change : changes_between(guarded_values(config_for(from, node), from.version.runtime, server),
                                        guarded_values(config, to.version.runtime, server), config)) {
      if (std::ranges::find(all, change) == all.end()) all.push_back(std::move(change));
    }
  }
  return all;
}

Status refuse_held_changes(const std::vector<GuardedChange>& changes) {
  if (std::ranges::none_of(changes, &GuardedChange::holds)) return {};
  return fail(Error{.code = faults::plan::held,
                    .message = explain_changes(changes),
                    .remedy = "Undo the change: it needs new nodes or a new cluster. With --force the hub takes the "
                              "file, and each node holds its plan until it is approved."});
}

}  // namespace drover::plans
