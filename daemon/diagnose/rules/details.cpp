// What a remedy needs to know of the host, whoever raised its finding. model/faults/terms.hpp lists the common ones.
#include <algorithm>
#include <filesystem>
#include <limits>

#include "base/text.hpp"
#include "diagnose/rules/rules.hpp"
#include "net/url.hpp"
#include "plans/rke2/runtimes.hpp"

namespace drover::diagnose {
namespace {

// A copy of a host's files may have the plan's config and nothing of the agent.
std::string manager_of(const Facts& facts) {
  const auto written_by = [&](std::string_view name) {
    return std::ranges::any_of(facts.runtime.config, [&](const Setting& item) { return item.file.ends_with(name); });
  };
  if (facts.agent.rancher) return "rancher";
  if (facts.agent.drover) return "hub";
  if (written_by("/50-rancher.yaml")) return "rancher";
  return facts.runtime.name.empty() || facts.before_install ? "" : "none";
}

bool joins_another(const Facts& facts) {
  const auto url = net::parse_url(facts.runtime.value("server"));
  if (!url) return false;
  return std::ranges::count(facts.host.addresses, url->host) == 0 && url->host != facts.host.hostname &&
         url->host != "localhost" && url->host != "127.0.0.1";
}

std::string set_in_unit(const Runtime& runtime, std::string_view key) {
  const auto* setting = runtime.setting(key);
  return setting != nullptr && setting->file.ends_with(".service") ? setting->value : "";
}

std::string detail_in(const model::Finding& finding, const std::string& name) {
  const auto found = finding.details.find(name);
  return found == finding.details.end() ? "" : found->second;
}

// A log line may not say which of the two is used up. Neither is ever lowered.
std::string raised_inotify_limits(const Host& host, const std::string& exhausted) {
  std::vector<std::string> assignments;
  for (const auto& [limit, usual] :
       {std::pair<std::string, std::int64_t>("max_user_instances", 8192), {"max_user_watches", 1048576}}) {
    if (!exhausted.empty() && exhausted != limit) continue;
    const auto known = host.sysctls.find("fs.inotify." + limit);
    const auto present = known == host.sysctls.end() ? 0 : text::parse_integer(known->second).value_or(0);
    const auto doubled = 2 * std::clamp<std::int64_t>(present, 0, std::numeric_limits<int>::max() / 2);
    assignments.push_back("fs.inotify." + limit + "=" + std::to_string(std::max(usual, doubled)));
  }
  return text::join(assignments, ",");
}

// The line lists each member as "name=https://address:2380", and gives this server's own entry in the same form.
void add_membership(const model::Finding& finding, model::Details& details) {
  const auto members = text::split_list(detail_in(finding, "members"), ' ');
  const auto expected = detail_in(finding, "address");
  const auto name = expected.substr(0, expected.find('=') + 1);
  const auto own = std::ranges::find_if(members, [&](const std::string& member) { return member.starts_with(name); });
  if (name.empty() || own == members.end()) return;
  if (const auto url = net::parse_url(own->substr(name.size()))) details["old_address"] = url->host;
  if (members.size() == 1) details["case"] = "alone";
}

}  // namespace

std::string configured_node_name(const Facts& facts) {
  const auto named = facts.runtime.value("node-name");
  return text::lower(named.empty() ? facts.host.hostname : named);
}

bool would_found_cluster(const Facts& facts) {
  const auto& runtime = facts.runtime;
  const auto was_member = [](const Certificate& certificate) { return text::contains(certificate.path, "/tls/etcd/"); };
  return runtime.runs_etcd() && !runtime.has_sqlite_data && (!runtime.has_etcd_data || runtime.etcd_removed) &&
         !joins_another(facts) && std::ranges::any_of(runtime.certificates, was_member);
}

model::Details details_for(const Facts& facts, const model::Finding& finding) {
  const auto& runtime = facts.runtime;
  model::Details details{{"agent", facts.agent.unit}, {"manager", manager_of(facts)}};
  if (finding.code == faults::etcd::not_a_member) add_membership(finding, details);
  // A line of a log may be about the runtime's proxy, and any other finding is about the agent's.
  if (finding.code == faults::net::proxy_failed && finding.origin != model::Origin::log && !facts.before_install)
    details["service"] = facts.agent.unit.substr(0, facts.agent.unit.rfind('.'));
  if (runtime.name.empty()) return details;

  // With these the runtime picks a name that cannot be foreseen.
  const bool name_varies = runtime.enabled("with-node-id") || runtime.value("cloud-provider-name") == "aws" ||
                           runtime.enabled("node-name-from-cloud-provider-metadata");
  const auto next_name = name_varies ? "" : configured_node_name(facts);
  details.insert({{"runtime", runtime.name},
                  {"unit", runtime.unit},
                  {"data_dir", runtime.data_dir},
                  {"program", runtime.program},
                  {"this_node", facts.node.name.empty() ? next_name : facts.node.name},
                  {"member", !runtime.runs_etcd()    ? "no"
                             : runtime.has_etcd_data ? "yes"
                                                     : "new"},
                  {"joins", joins_another(facts) ? "yes" : "no"},
                  {"snapshot", runtime.newest_snapshot},
                  {"snapshot_name", std::filesystem::path(runtime.newest_snapshot).filename().string()},
                  {"own_address", facts.host.default_address},
                  {"unit_node_ip", set_in_unit(runtime, "node-ip")},
                  {"unit_node_name", set_in_unit(runtime, "node-name")}});
  if (runtime.data_dir != plans::layout_of(runtime.name).data_folder) details["moved_data_dir"] = runtime.data_dir;

  const auto offer = [&](const model::Fault& fault, const std::string& name, const std::string& value) {
    if (finding.code == fault && !finding.details.contains(name)) details[name] = value;
  };
  const auto file_of = [&](std::string_view key) {
    const auto* setting = runtime.setting(key);
    return setting == nullptr ? "" : setting->file;
  };
  offer(faults::host::inotify_limit, "sysctls", raised_inotify_limits(facts.host, detail_in(finding, "limit")));
  offer(faults::kubelet::cpu_checkpoint, "path", runtime.kubelet.checkpoint_path);
  offer(faults::runtime::node_password_rejected, "node", next_name);
  offer(faults::runtime::token_mismatch, "file", file_of("token"));
  offer(faults::runtime::stale_data, "file", file_of("token"));
  offer(faults::runtime::config_mismatch, "file", file_of(detail_in(finding, "key")));
  offer(faults::runtime::wrong_port, "file", file_of("server"));
  offer(faults::runtime::supervisor_unreachable, "url", runtime.value("server"));
  offer(faults::net::node_address_missing, "file", file_of("node-ip"));
  offer(faults::etcd::no_space, "file", file_of("etcd-arg"));
  if (runtime.etcd.quota_bytes > 0)
    offer(faults::etcd::no_space, "quota", std::to_string(2 * runtime.etcd.quota_bytes));
  offer(faults::probe::failing, "probe", finding.subject);
  return details;
}

}  // namespace drover::diagnose
