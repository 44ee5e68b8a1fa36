// machineGlobalConfig, a selector's config and the etcd settings, as the runtime's own keys.
#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.hpp"
#include "plans/rke2/config_keys.hpp"
#include "plans/rke2/kubelet_flags.hpp"
#include "plans/rke2/sections.hpp"
#include "plans/rke2/spelling.hpp"

namespace drover::plans {
namespace {

// More than both runtimes have.
constexpr std::size_t most_config_keys = 500;
constexpr std::size_t most_values_of_a_key = 1000;

// A map stands for "key=value" items, and a taint may be written as in a Node.
std::vector<yaml::Node> pairs_of(Reader& reader, const yaml::Node& map, ValueKind kind) {
  const auto scalar = [](std::string written, const yaml::Node& where) {
    return yaml::Node{.kind = yaml::Kind::scalar, .text = std::move(written), .line = where.line};
  };
  if (kind == ValueKind::taints && map.has("key")) {
    const auto taint = reader.section(map, "key value effect");
    return {scalar(fmt::format("{}={}:{}", taint["key"].text, taint["value"].text, taint["effect"].text), map)};
  }
  std::vector<yaml::Node> pairs;
  pairs.reserve(map.children.size());
  for (const auto& entry : map.children) pairs.push_back(scalar(entry.key + "=" + reader.text(entry), entry));
  return pairs;
}

Result<std::vector<std::string>> checked_items(const std::string& written, ValueKind kind) {
  const auto spell = [](const auto& parsed) { return model::to_strings(parsed); };
  if (kind == ValueKind::labels) return model::parse_labels({written}).map(spell);
  if (kind == ValueKind::taints) return model::parse_taints({written}).map(spell);
  return std::vector{written};
}

std::vector<ConfigValue> read_list(Reader& reader, const yaml::Node& entry, const ConfigKey& key) {
  const bool takes_pairs =
      key.kind != ValueKind::list || key.name.ends_with("-extra-env") || key.name.starts_with("control-plane-");
  std::vector<ConfigValue> values;
  for (const auto& item : reader.items(entry)) {
    if (!takes_pairs) reader.text(item);
    for (const auto& line : item.is_map() ? pairs_of(reader, item, key.kind) : reader.lines(item)) {
      auto checked = checked_items(line.text, key.kind);
      if (!checked) reader.refuse(line, checked.error());
      for (auto& one : checked.value_or(std::vector<std::string>()))
        values.push_back({std::move(one), reader.at(line)});
    }
  }
  return values;
}

std::string read_scalar(Reader& reader, const yaml::Node& entry, ValueKind kind) {
  if (kind == ValueKind::flag) return reader.flag(entry) ? "true" : "false";
  if (kind == ValueKind::number) return std::to_string(reader.number(entry, 0));
  if (kind != ValueKind::file) return std::string(text::trim(reader.text(entry)));
  if (entry.text.starts_with("secret://")) {
    reader.refuse(entry, fmt::format("'{}' names a Secret of Rancher's, which the hub cannot read", entry.key),
                  "Write the file's content here, or its path on the nodes.");
  }
  return entry.is_map() ? yaml::dump(yaml::to_json(entry)) : reader.text(entry);
}

// A setting with no values takes the key away, as null does in Rancher.
Setting read_setting(Reader& reader, const yaml::Node& entry, const ConfigKey& key) {
  Setting setting{.origin = reader.at(entry)};
  if (entry.is_null() || (entry.is_scalar() && entry.text.empty())) return setting;
  setting.list = key.kind == ValueKind::arguments || key.kind == ValueKind::list || key.kind == ValueKind::labels ||
                 key.kind == ValueKind::taints;
  if (key.kind == ValueKind::arguments) {
    setting.values = read_arguments(reader, entry, key.name);
  } else if (setting.list) {
    setting.values = read_list(reader, entry, key);
    // `cni: calico` is written as it was read.
    if (key.kind == ValueKind::list && entry.is_scalar() && setting.values.size() == 1) setting.list = false;
  } else {
    setting.values = {{read_scalar(reader, entry, key.kind), setting.origin}};
  }
  if (setting.values.size() > most_values_of_a_key) {
    reader.refuse(entry, fmt::format("'{}' has more than {} items", entry.key, most_values_of_a_key),
                  "Check its indentation.");
    setting.values.clear();
  }
  return setting;
}

// The runtime skips a key that it does not know, so a slip would go unnoticed; but a newer release may well have it.
std::optional<ConfigKey> identify_key(Reader& reader, const yaml::Node& entry, std::string_view name,
                                      const KubernetesVersion& version) {
  const auto closest = closest_name(name, config_key_names());
  if (same_name(name, closest)) return *find_config_key(closest);
  const auto message = fmt::format("'{}' is not a known key of {}", text::shorten(name, 80), version.runtime);
  const auto is_nested = [](const yaml::Node& node) { return node.is_map(); };
  if (find_kubelet_flag(name) != nullptr) {
    reader.refuse(entry, message, fmt::format("It is the kubelet's: write '- {}=VALUE' under kubelet-arg.", name));
  } else if (!closest.empty() && knows_kubelet(version)) {
    reader.refuse(entry, message, did_you_mean(closest));
  } else if (is_nested(entry) || std::ranges::any_of(entry.children, is_nested) || name.empty()) {
    reader.refuse(entry, message + ", and none takes a map", did_you_mean(closest, "Check its indentation."));
  } else {
    reader.warn(entry, message, did_you_mean(closest, "It is passed on unchecked."));
    const bool is_flag = !entry.quoted && entry.as_bool().has_value();
    return ConfigKey{name, entry.is_list() ? ValueKind::list : is_flag ? ValueKind::flag : ValueKind::text};
  }
  return std::nullopt;
}

bool may_be_set(Reader& reader, const yaml::Node& entry, const ConfigKey& key, const KubernetesVersion& version) {
  const auto reserved = why_reserved(key.name);
  if (reserved.empty() && key.exists_in(version.runtime)) return true;
  if (is_blank(entry)) return false;
  if (reserved.empty()) {
    reader.warn(entry, fmt::format("'{}' is a key of {} only, and is left out", key.name, key.only_runtime));
  } else {
    reader.refuse(entry, fmt::format("'{}' cannot be set in cluster.yaml", key.name), std::string(reserved));
  }
  return false;
}

}  // namespace

ConfigLayer read_config_layer(Reader& reader, const yaml::Node& node, const KubernetesVersion& version) {
  ConfigLayer layer;
  const auto config = reader.map(node);
  if (config.children.size() > most_config_keys) {
    reader.refuse(node, fmt::format("'{}' has more than {} keys", node.key, most_config_keys),
                  "Check its indentation.");
    return layer;
  }
  for (const auto& entry : config.children) {
    std::string_view name = entry.key;
    const bool adds = name.ends_with('+');
    if (adds) name.remove_suffix(1);
    const auto key = identify_key(reader, entry, name, version);
    if (!key || !may_be_set(reader, entry, *key, version)) continue;
    if (entry.is_null() && node.key == "machineGlobalConfig" && !reader.is_export) {
      reader.warn(entry, fmt::format("'{}' has no value, so its default applies", entry.key),
                  "Give it one, or remove it.");
    }
    auto written = fmt::format("{}{}", key->name, adds ? "+" : "");
    for (const auto& [earlier, setting] : layer.entries) {
      if (earlier != written && earlier != written + "+") continue;
      reader.refuse(entry, fmt::format("'{}' replaces what line {} sets", entry.key, setting.origin.line),
                    "Keep one of the two.");
    }
    layer.entries.emplace_back(std::move(written), read_setting(reader, entry, *key));
  }
  return layer;
}

ConfigLayer read_etcd(Reader& reader, const yaml::Node& node) {
  ConfigLayer layer;
  const auto set = [&](std::string_view key, const yaml::Node& value) {
    // Rancher exports what was never set as 0, "" or false.
    if (is_blank(value) || value.text == "0") return;
    layer.entries.emplace_back(key, read_setting(reader, value, *find_config_key(key)));
  };
  const auto etcd = reader.section(node, "disableSnapshots snapshotScheduleCron snapshotRetention s3|s3Config");
  set("etcd-disable-snapshots", etcd["disableSnapshots"]);
  set("etcd-snapshot-schedule-cron", etcd["snapshotScheduleCron"]);
  set("etcd-snapshot-retention", etcd["snapshotRetention"]);
  const auto s3 =
      reader.section(etcd["s3"], "bucket endpoint endpointCA folder region skipSSLVerify accessKey secretKey",
                     "cloudCredentialName retention");
  if (is_blank(etcd["s3"])) return layer;
  set("etcd-s3", {.kind = yaml::Kind::scalar, .text = "true", .line = etcd["s3"].line});
  constexpr std::array<std::array<std::string_view, 2>, 7> keys{{
      {"bucket", "etcd-s3-bucket"},
      {"endpoint", "etcd-s3-endpoint"},
      {"folder", "etcd-s3-folder"},
      {"region", "etcd-s3-region"},
      {"skipSSLVerify", "etcd-s3-skip-ssl-verify"},
      {"accessKey", "etcd-s3-access-key"},
      {"secretKey", "etcd-s3-secret-key"},
  }};
  for (const auto& [field, key] : keys) set(key, s3[field]);
  auto authority = s3["endpointCA"];
  if (!authority.text.starts_with('/')) authority.text = read_pem(reader, authority);
  set("etcd-s3-endpoint-ca", authority);
  return layer;
}

}  // namespace drover::plans
