// The kubelet's arguments: those that make it exit, and those that it is not running with.
#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "diagnose/rules/rules.hpp"
#include "model/node_spec.hpp"
#include "plans/rke2/kubelet_args.hpp"

namespace drover::diagnose {
namespace {

struct Argument {
  std::string name;
  std::string value;
  Setting origin;
};

// In the order in which they take effect: the kubelet's files, then its flags.
std::vector<Argument> arguments_of(const Runtime& runtime) {
  std::vector<Argument> arguments;
  arguments.reserve(runtime.kubelet.file_settings.size());
  for (const auto& item : runtime.kubelet.file_settings) arguments.push_back({item.key, item.value, item});
  for (const auto& item : runtime.items("kubelet-arg")) {
    auto parsed = plans::parse_kubelet_arg(item.value);
    arguments.push_back({std::move(parsed.name), std::move(parsed.value), item});
  }
  return arguments;
}

const Argument* last_of(const std::vector<Argument>& arguments, std::string_view name) {
  const auto found =
      std::find_if(arguments.rbegin(), arguments.rend(), [&](const auto& item) { return item.name == name; });
  return found == arguments.rend() ? nullptr : &*found;
}

// One that keeps exiting answers for a moment after each start, which is too short for the agent's probe to pass.
bool kubelet_keeps_running(const Facts& facts) {
  const auto fails = [](const model::ProbeState& probe) {
    return probe.last.probe == "kubelet" && !probe.last.healthy;
  };
  if (facts.agent.state && std::ranges::any_of(facts.agent.state->probes, fails)) return false;
  return is_healthy(facts, "kubelet").value_or(false);
}

// A kubelet that runs was started before the change, and meets it only at its next start.
void add_fatal(const Facts& facts, Findings& found, const Code& code, std::string_view why,
               std::vector<model::Evidence> evidence, model::Details details) {
  const bool runs = kubelet_keeps_running(facts);
  const auto* verb = runs || facts.before_install ? "will exit at its next start" : "exits at start";
  add(found, code, fmt::format("The kubelet {}: {}.", verb, why), std::move(evidence), std::move(details)).severity =
      blocking_if(!runs);
}

void check_labels(const Facts& facts, const std::vector<Argument>& arguments, Findings& found) {
  std::vector<Argument> lists;
  for (const auto& item : facts.runtime.items("node-label")) lists.push_back({item.key, item.value, item});
  std::ranges::copy_if(arguments, std::back_inserter(lists),
                       [](const auto& item) { return item.name == "node-labels"; });
  for (const auto& list : lists) {
    for (const auto& label : text::split_list(list.value)) {
      const auto key = label.substr(0, label.find('='));
      if (model::kubelet_may_set_label(key)) continue;
      add_fatal(facts, found, faults::kubelet::restricted_label,
                fmt::format("it may not give itself the label {}", key), {evidence_of(list.origin)},
                {{"label", key}, {"file", list.origin.file}});
      return;
    }
  }
}

bool reserves_cpu(const std::vector<Argument>& arguments) {
  return std::ranges::any_of(arguments, [](const Argument& argument) {
    if (argument.name == "reserved-cpus") return !argument.value.empty();
    if (argument.name != "kube-reserved" && argument.name != "system-reserved") return false;
    return std::ranges::any_of(text::split_list(argument.value), [](const std::string& part) {
      return part.starts_with("cpu=") && part.find_first_of("123456789") != std::string::npos;
    });
  });
}

void check_cpu_manager(const Facts& facts, const std::vector<Argument>& arguments, Findings& found) {
  const auto& kubelet = facts.runtime.kubelet;
  const auto* chosen = last_of(arguments, "cpu-manager-policy");
  const auto policy = chosen != nullptr ? chosen->value : "none";
  if (policy == "static" && !reserves_cpu(arguments)) {
    add_fatal(facts, found, faults::kubelet::cpu_reservation_missing,
              "cpu-manager-policy is static, and no CPU is reserved", {evidence_of(chosen->origin)},
              {{"file", chosen->origin.file}});
    return;
  }
  if (kubelet.checkpoint_policy.empty() || kubelet.checkpoint_policy == policy) return;
  if (policy != "static" && policy != "none") return;
  // The policy may have come by a way that is not seen here, such as the unit's command line.
  if (chosen == nullptr && (is_healthy(facts, "kubelet") != false || just_started(facts))) return;
  std::vector<model::Evidence> evidence{{kubelet.checkpoint_path, "policyName: " + kubelet.checkpoint_policy}};
  if (chosen != nullptr) evidence.push_back(evidence_of(chosen->origin));
  add_fatal(facts, found, faults::kubelet::cpu_checkpoint,
            fmt::format("cpu-manager-policy is now {}, but its checkpoint says {}", policy, kubelet.checkpoint_policy),
            std::move(evidence),
            {{"path", kubelet.checkpoint_path}, {"case", kubelet_keeps_running(facts) ? "running" : ""}});
}

void check_applied(const Facts& facts, const std::vector<Argument>& arguments, Findings& found) {
  const auto& runtime = facts.runtime;
  const auto& running = runtime.kubelet.arguments;
  if (running.empty() || !runtime_is_up(facts)) return;
  // A plan writes the config a moment before it restarts the runtime.
  if (facts.agent.state && std::chrono::abs(facts.now - runtime.config_changed) < 1min) return;
  std::vector<model::Evidence> evidence;
  for (const auto& argument : arguments) {
    // The runtime copies the files that these two name, and passes its own folder.
    if (argument.origin.key != "kubelet-arg" || argument.name == "config" || argument.name == "config-dir") continue;
    const auto flag = "--" + argument.name;
    const auto matches = [&](const std::string& word) {
      if (word == flag) return argument.value.empty() || argument.value == "true";
      // The runtime may join it with a value of its own.
      return word.starts_with(flag + "=") &&
             text::contains("," + word.substr(flag.size() + 1) + ",", "," + argument.value + ",");
    };
    if (std::ranges::none_of(running, matches)) evidence.push_back(evidence_of(argument.origin));
  }
  if (evidence.empty()) return;
  add(found, faults::kubelet::args_not_applied, "The running kubelet lacks arguments that the config has.",
      std::move(evidence))
      .severity = model::Severity::warning;
}

// For when the kubelet's log is not at hand. Its own word counts for more than drover's table of its flags.
void check_flags(const Facts& facts, Findings& found) {
  const auto& runtime = facts.runtime;
  const bool is_down =
      runtime.state ? is_healthy(facts, "kubelet") == false && !just_started(facts) : !facts.before_install;
  if (!is_down || facts.logs.last_error(component::kubelet) != nullptr) return;
  const plans::KubernetesVersion version{.major = 1, .minor = minor_version(runtime)};
  for (const auto& item : runtime.items("kubelet-arg")) {
    for (const auto& problem : plans::check_kubelet_args({plans::parse_kubelet_arg(item.value)}, version)) {
      if (!problem.fatal || (problem.code != faults::kubelet::bad_flag && problem.code != faults::kubelet::bad_value))
        continue;
      add(found, problem.code, "The kubelet refuses an argument: " + problem.message + ".", {evidence_of(item)},
          {{"flag", plans::parse_kubelet_arg(item.value).name}, {"file", item.file}})
          .confidence = model::Confidence::likely;
    }
  }
}

// Whether `words` has `name` as a whole flag, and not as the start of a longer one.
bool names_flag(std::string_view words, const std::string& name) {
  const auto flag = "--" + name;
  for (auto at = words.find(flag); at != std::string_view::npos; at = words.find(flag, at + 1)) {
    const auto next = at + flag.size() < words.size() ? words[at + flag.size()] : ' ';
    if (next != '-' && std::isalnum(static_cast<unsigned char>(next)) == 0) return true;
  }
  return false;
}

}  // namespace

void check_kubelet(const Facts& facts, Findings& found) {
  if (facts.runtime.name.empty() || !facts.runtime.config_errors.empty()) return;
  const auto arguments = arguments_of(facts.runtime);
  check_flags(facts, found);
  check_labels(facts, arguments, found);
  check_cpu_manager(facts, arguments, found);
  check_applied(facts, arguments, found);
}

void trace_to_config(const Facts& facts, model::Finding& finding) {
  if (finding.code != faults::kubelet::bad_flag && finding.code != faults::kubelet::bad_value) return;
  auto words = finding.summary;
  for (const auto& item : finding.evidence) words += "\n" + item.text;
  const auto arguments = arguments_of(facts.runtime);
  // Some complaints name only the value, or the key of a map such as eviction-hard.
  const auto by_value = [&](const Argument& argument) {
    return std::ranges::any_of(text::split_list(argument.value), [&](const std::string& part) {
      const auto key = part.substr(0, part.find_first_of("=<"));
      return key.size() >= 4 && key != "true" && key != "false" && text::contains(words, key);
    });
  };
  auto culprit = std::find_if(arguments.rbegin(), arguments.rend(),
                              [&](const auto& item) { return names_flag(words, item.name); });
  if (culprit == arguments.rend()) culprit = std::find_if(arguments.rbegin(), arguments.rend(), by_value);
  if (culprit == arguments.rend()) return;
  finding.evidence.push_back(evidence_of(culprit->origin));
  refine(finding, {{"flag", culprit->name}, {"file", culprit->origin.file}});
}

}  // namespace drover::diagnose
