#include "agent/plans/checkpoints.hpp"

#include "agent/plans/runtime_config.hpp"
#include "base/crypto.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "plans/rke2/kubelet_args.hpp"
#include "plans/rke2/plan_config.hpp"
#include "plans/rke2/spelling.hpp"

namespace drover::apply {
namespace {

constexpr std::string_view placement_flags =
    "cpu-manager-policy cpu-manager-policy-options reserved-cpus kube-reserved system-reserved memory-manager-policy "
    "reserved-memory";

std::string kubelet_flag(const std::vector<plans::KubeletArg>& arguments, std::string_view name,
                         std::string_view fallback = {}) {
  const auto* argument = plans::find_kubelet_arg(arguments, name);
  return argument == nullptr ? std::string(fallback) : argument->value;
}

// The text of the operator's own config files of the kubelet, which may hold the same settings.
std::string kubelet_files(const std::vector<plans::KubeletArg>& arguments, const Path& data_dir) {
  auto content = read_file(kubelet_flag(arguments, "config")).value_or("");
  for (const auto& folder : {data_dir / "agent/etc/kubelet.conf.d", Path(kubelet_flag(arguments, "config-dir"))}) {
    for (const auto& file : list_directory(folder).value_or(std::vector<Path>())) {
      // The runtime writes these at each start.
      const auto name = file.filename().string();
      if (plans::is_one_of(name, "00-rke2-defaults.conf 00-k3s-defaults.conf 10-cli-config.conf")) continue;
      content += read_file(file).value_or("");
    }
  }
  return content;
}

}  // namespace

Checkpoints examine_checkpoints(const std::string& runtime, const std::string& earlier_settings) {
  const auto config = plans::merge_config(plans::config_files_after({}, runtime, read_runtime_configs()));
  if (!config) return {earlier_settings};
  const auto arguments = plans::kubelet_args(*config);
  const auto files = kubelet_files(arguments, plans::data_directory(*config, runtime));
  auto settings = files;
  plans::for_each_word(placement_flags,
                       [&](std::string_view name) { settings += "\n" + kubelet_flag(arguments, name); });
  Checkpoints found{sha256_hex(settings)};
  for (const std::string manager : {"cpu", "memory"}) {
    const auto file = Path(kubelet_flag(arguments, "root-dir", "/var/lib/kubelet")) / (manager + "_manager_state");
    const auto content = read_file(file);
    if (!content) continue;
    // An earlier plan may have changed the policy without a drain.
    const auto written_under = json::string_at(json::parse_object(*content).value_or(json::Object()), "policyName");
    const bool is_in_a_file = text::contains(files, manager + "ManagerPolicy");
    const auto policy = kubelet_flag(arguments, manager + "-manager-policy", is_in_a_file ? written_under : "none");
    if (found.settings != earlier_settings || !text::equals_ignoring_case(policy, written_under)) {
      found.outdated.push_back(file);
    }
  }
  return found;
}

Status move_checkpoints_aside(const std::vector<Path>& files) {
  for (const auto& file : files) {
    if (auto moved = move_path(file, file.string() + ".old"); !moved) return moved;
  }
  return {};
}

}  // namespace drover::apply
