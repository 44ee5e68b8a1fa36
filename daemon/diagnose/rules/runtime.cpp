// RKE2 or K3s itself: its config, its data, its certificates and its unit.
#include <algorithm>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "diagnose/rules/rules.hpp"
#include "model/stage.hpp"

namespace drover::diagnose {
namespace {

void check_config(const Facts& facts, Findings& found) {
  const auto& runtime = facts.runtime;
  const auto refuse = [&](std::string_view why, const model::Evidence& evidence) {
    add(found, faults::runtime::bad_config, fmt::format("{} cannot start with its config: {}.", runtime.name, why),
        {evidence}, {{"file", evidence.source}})
        .severity = blocking_if(!runtime_is_up(facts));
  };
  for (const auto& error : runtime.config_errors) refuse("a file is not valid", error);
  if (!runtime.config_errors.empty() || runtime.name != "rke2") return;
  const auto given = [&](const char* key) { return !runtime.value(key).empty(); };
  if (given("node-external-ip") && (given("cloud-provider-name") || given("cloud-provider-config"))) {
    refuse("node-external-ip and a cloud provider exclude each other",
           evidence_of(*runtime.setting("node-external-ip")));
  } else if (given("cloud-provider-config") && !given("cloud-provider-name")) {
    refuse("cloud-provider-config needs cloud-provider-name", evidence_of(*runtime.setting("cloud-provider-config")));
  } else if (runtime.value("profile").starts_with("cis") && runtime.value("protect-kernel-defaults") == "false") {
    refuse("the CIS profile needs protect-kernel-defaults", evidence_of(*runtime.setting("protect-kernel-defaults")));
  }
}

// How the certificates that end before `limit` are renewed.
model::Details renewal_of(const Runtime& runtime, TimePoint limit) {
  std::vector<std::string> self_signed;
  for (const auto& certificate : runtime.certificates) {
    if (certificate.not_after > limit) continue;
    if (certificate.path.ends_with("-ca.crt")) return {{"case", "ca"}};
    // A Kubernetes component names a certificate of its own making after its host and the time.
    if (!certificate.common_name.starts_with("localhost@")) continue;
    self_signed.insert(self_signed.end(), {certificate.path, Path(certificate.path).replace_extension(".key")});
  }
  return {{"self_signed", text::join(self_signed, ",")}};
}

void check_expiring(const Facts& facts, Findings& found) {
  const auto& certificates = facts.runtime.certificates;
  if (certificates.empty() || facts.before_install) return;
  const auto& first = *std::ranges::min_element(certificates, {}, &Certificate::not_after);
  const auto soon = facts.now + std::chrono::days(30);
  if (first.not_after < facts.now || first.not_after > soon) return;
  add(found, faults::runtime::cert_expiring,
      fmt::format("A certificate of {} expires at {}.", facts.runtime.name, format_time(first.not_after)),
      {{first.path, first.common_name}}, renewal_of(facts.runtime, soon));
}

void check_certificates(const Facts& facts, Findings& found) {
  check_expiring(facts, found);
  std::vector<model::Evidence> expired;
  std::vector<model::Evidence> early;
  for (const auto& certificate : facts.runtime.certificates) {
    if (certificate.not_after < facts.now) {
      expired.push_back({certificate.path, "expired at " + format_time(certificate.not_after)});
    } else if (certificate.not_before > facts.now + 2min) {
      early.push_back({certificate.path, "valid from " + format_time(certificate.not_before)});
    }
  }
  if (!early.empty()) {
    add(found, faults::host::clock_skew,
        "This host's clock is earlier than the day on which its certificates were made.", {early.front()},
        {{"case", "own"}})
        .severity = blocking_if(!runtime_is_up(facts));
  }
  if (expired.empty()) return;
  auto details = renewal_of(facts.runtime, facts.now);
  // The runtime renews all others as it starts.
  if (!details.contains("case") && details["self_signed"].empty() && just_started(facts)) return;
  expired.resize(std::min<std::size_t>(expired.size(), 4));
  add(found, faults::runtime::cert_expired, fmt::format("Certificates of {} have expired.", facts.runtime.name),
      std::move(expired), details);
}

// Plans for a restore or a rotation stop the runtime on purpose, and have no probes.
bool should_be_running(const Facts& facts) {
  const auto& state = facts.agent.state;
  if (!state) return !facts.before_install;
  if (state->stage == model::Stage::stopped) return state->plan.empty();
  const bool after_plan = state->stage == model::Stage::starting || state->stage == model::Stage::linking ||
                          state->stage == model::Stage::ready;
  return after_plan && !facts.agent.planned_probes.empty();
}

void check_unit(const Facts& facts, Findings& found) {
  const auto& runtime = facts.runtime;
  if (!runtime.state || !should_be_running(facts)) return;
  const auto& unit = *runtime.state;
  if (!unit.exists()) {
    const auto fails = [](const model::ProbeState& probe) { return !probe.last.healthy; };
    if (!runtime.planned || !runtime.installed_version.empty() ||
        std::ranges::none_of(facts.agent.state->probes, fails))
      return;
    add(found, faults::runtime::missing, fmt::format("{} is no longer installed.", runtime.name),
        {{runtime.unit, "systemd has no such unit"}});
    return;
  }
  const bool steady = unit.active() && facts.now - unit.active_since > 15s;
  const bool exits_again = unit.sub_state.starts_with("auto-restart") || facts.now - unit.started < 30s;
  // The stage, and with it the wait, starts anew when the probes notice the stop.
  const bool had_time = facts.agent.was_ready || waited(facts) > 10s;
  if (unit.restarts >= 3 && unit.running() && !steady && exits_again && !runtime_is_up(facts)) {
    auto& finding = add(found, faults::runtime::crash_loop, runtime.unit + " exits soon after each start.",
                        {{runtime.unit, "systemd has restarted it three times or more"}});
    add_last_error(facts, component::runtime, finding);
  } else if (!unit.running() && !unit.job_pending && unit.active_state != "deactivating" && had_time) {
    auto& finding =
        add(found, faults::runtime::stopped, runtime.unit + " is not running.",
            {{runtime.unit, fmt::format("{}, {}, result {}", unit.active_state, unit.file_state, unit.result)}},
            {{"masked", unit.load_state == "masked" ? runtime.unit : ""},
             {"case", would_found_cluster(facts) ? "data-gone" : ""}});
    if (unit.result != "success") add_last_error(facts, component::runtime, finding);
  }
}

void check_air_gap(const Facts& facts, Findings& found) {
  const auto& runtime = facts.runtime;
  const auto is_core = [](const std::string& name) {
    return name.starts_with("rke2-images.") || name.starts_with("rke2-images-core.") ||
           !name.starts_with("rke2-images-");
  };
  if (runtime_is_up(facts) || runtime.has_registry || std::ranges::any_of(runtime.image_archives, is_core)) return;
  for (const auto& pull : facts.logs.matches) {
    const auto& words = pull.line;
    // The one special case is a registry that speaks plain HTTP, and so can be reached.
    if (pull.code != faults::image::unreachable || pull.stale || pull.details.contains("case") ||
        !(text::contains(words, "rke2-runtime") || text::contains(words, "pause"))) {
      continue;
    }
    const auto folder = runtime.data_dir + "/agent/images";
    add(found, faults::image::airgap_missing,
        fmt::format("{} has neither an archive of its own images nor a registry that it can reach.", runtime.name),
        {{folder, runtime.image_archives.empty() ? "no archive" : "only " + text::join(runtime.image_archives, ", ")}})
        .confidence = model::Confidence::likely;
    return;
  }
}

// Before a join no plan has come, so the token that it will have is not known.
void check_own_cluster(const Facts& facts, Findings& found) {
  const auto& runtime = facts.runtime;
  if (!facts.before_install || facts.agent.state) return;
  const auto folder = runtime.data_dir + "/server";
  const auto is_servers = [&](const Certificate& certificate) { return certificate.path.starts_with(folder + "/"); };
  if (!runtime.has_etcd_data && std::ranges::none_of(runtime.certificates, is_servers)) return;
  const auto* token = runtime.setting("token");
  if (token != nullptr && (token->file.ends_with("/50-drover.yaml") || token->file.ends_with("/50-rancher.yaml")))
    return;
  add(found, faults::runtime::stale_data,
      fmt::format("This host is already a server of a cluster that was set up by hand, with {}.", runtime.name),
      {{folder, "it holds that cluster's data and certificates"}}, {{"case", "own-cluster"}});
}

}  // namespace

void check_runtime(const Facts& facts, Findings& found) {
  const auto& runtime = facts.runtime;
  if (runtime.name.empty()) return;
  check_config(facts, found);
  check_certificates(facts, found);
  check_unit(facts, found);
  check_air_gap(facts, found);
  check_own_cluster(facts, found);
  if (runtime.token_differs_from_data && runtime.has_etcd_data && !runtime_is_up(facts)) {
    // After `token rotate` the two differ for a moment, so only a start that does not get through confirms it.
    auto& finding =
        add(found, faults::runtime::stale_data,
            fmt::format("{} holds a cluster that was made with another token.", runtime.data_dir),
            {{runtime.data_dir + "/server/token", "it differs from the token in the config"}}, {{"case", "token"}});
    finding.confidence = model::Confidence::likely;
    finding.severity = blocking_if(!facts.before_install && !just_started(facts));
  } else if (runtime.token_differs_from_data && runtime.has_etcd_data) {
    add(found, faults::runtime::token_mismatch,
        fmt::format("{} will not start again: the token in its config is not the one that its data is under.",
                    runtime.name),
        {{runtime.data_dir + "/server/token", "it differs from the token in the config"}}, {{"case", "next-start"}})
        .severity = model::Severity::warning;
  }
}

}  // namespace drover::diagnose
