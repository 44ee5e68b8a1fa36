#include "diagnose/logs/findings.hpp"

#include <algorithm>
#include <ranges>
#include <tuple>

#include <fmt/format.h>

#include "diagnose/logs/chains.hpp"
#include "diagnose/logs/matcher.hpp"
#include "diagnose/logs/ranking.hpp"

namespace drover::diagnose {
namespace {

constexpr std::size_t most_log_evidence = 3;

struct Judged {
  const LogMatch* match;
  bool over;
  bool blocking;
};

bool usually_blocks(const LogMatch& match) {
  return model::fault_of(match.code).severity == model::Severity::blocking && match.weight != Weight::hint;
}

// Slow requests are common and harmless, until a controller loses its lease over them.
void blame_slow_disk(std::vector<Judged>& all) {
  const auto lost_lease = [](const Judged& item) { return item.blocking && item.match->details.contains("lease"); };
  const auto lost_quorum = [](const Judged& item) {
    return item.blocking && item.match->code == faults::etcd::no_quorum;
  };
  if (std::ranges::none_of(all, lost_lease) || std::ranges::any_of(all, lost_quorum)) return;
  for (auto& item : all) item.blocking = item.blocking || (item.match->code == faults::etcd::slow_disk && !item.over);
}

bool is_of_host(const LogMatch& match) {
  return match.code == faults::host::out_of_memory || match.code == faults::host::disk_errors;
}

// A healthy start prints it too, and for as long.
bool is_early(const LogMatch& match) {
  if (match.fatal) return false;
  // RKE2 starts the kubelet again, and one exit is no loop.
  if (match.code == faults::runtime::crash_loop && match.detail("case") == "kubelet") return match.count < 2;
  return match.weight == Weight::passing && (match.excused || !has_lasted(match.count, match.first, match.last));
}

// The kernel's complaints may be about any program or disk, until one of the node's own is killed or exits.
void blame_host(std::vector<Judged>& all, const LastError* exit) {
  std::vector<TimePoint> exits;
  if (exit != nullptr) exits.push_back(exit->time);
  for (const auto& [match, over, blocking] : all) {
    const bool is_exit =
        match->code == faults::runtime::crash_loop || match->code == faults::runtime::containerd_failed;
    if (is_exit && !over && (blocking || match->details.contains("unit"))) exits.push_back(match->last);
  }
  for (auto& item : all) {
    const auto& match = *item.match;
    if (!is_of_host(match)) continue;
    const auto is_near = [&](TimePoint time) { return std::chrono::abs(time - match.last) < 10min; };
    item.blocking = item.blocking || std::ranges::any_of(exits, is_near);
  }
}

std::vector<Judged> judge_matches(const LogScan& scan, std::optional<TimePoint> now, const LastError* exit) {
  // What a server waited for when it gave up is still the matter, however long it waited in silence.
  const bool gave_up =
      std::ranges::any_of(scan.matches, [](const LogMatch& match) { return match.details.contains("waited"); });
  std::vector<Judged> all;
  for (const auto& match : scan.matches) {
    const bool repeats = match.count >= 3 || match.weight <= Weight::passing;
    const bool silent = now && repeats && match.last != TimePoint() && *now - match.last > match.patience;
    const bool over = !match.fatal && (match.stale || silent);
    const bool early = is_early(match);
    const bool kept = is_of_host(match) || (gave_up && match.weight == Weight::passing);
    if (!kept && ((over && match.weight <= Weight::passing) || (early && now))) continue;
    all.push_back({&match, over, usually_blocks(match) && !over && !early});
  }
  // A cause is often logged once, and its consequences for hours. And what a healthy start also prints is no longer
  // harmless once something that it leads to has failed.
  for (auto& cause : all) {
    const auto follows = [&](const Judged& other) {
      // A kubelet outlasts the loss of etcd and of its server, so its exit has another reason.
      const bool spared = other.match->component == component::kubelet && !cause.over;
      return !other.over && !spared && can_cause(cause.match->code, other.match->code);
    };
    // An exit that gives a reason of its own does not come from what every start prints.
    if (exit != nullptr && cause.match->weight == Weight::passing) continue;
    if (!cause.blocking && usually_blocks(*cause.match)) {
      cause.blocking = std::ranges::any_of(all, [&](const Judged& other) { return other.blocking && follows(other); });
    }
  }
  blame_slow_disk(all);
  blame_host(all, exit);
  std::erase_if(all, [&](const Judged& item) {
    const bool passing = item.match->weight == Weight::passing;
    return !item.blocking &&
           (now ? item.over || (passing && gave_up) : item.over && item.match->weight <= Weight::passing);
  });
  std::ranges::reverse(all);  // among equals, the latest first
  std::ranges::stable_sort(all, std::greater<>(), [](const Judged& item) {
    return std::tuple(item.blocking, !item.over, item.match->weight, item.match->fatal);
  });
  return all;
}

model::Finding finding_of_match(const Judged& judged) {
  const auto& match = *judged.match;
  auto finding = model::make_finding(match.code, match.summary, match.details);
  finding.origin = model::Origin::log;
  finding.subject = match.subject;
  finding.severity = judged.blocking ? model::Severity::blocking : model::Severity::warning;
  const bool certain = match.weight == Weight::certain && !judged.over;
  finding.confidence = certain ? model::Confidence::certain : model::Confidence::likely;
  finding.since = match.first;
  if (!match.remedy.empty()) finding.steps = {{match.remedy}};
  if (judged.over && !judged.blocking) finding.summary += " The log goes on without it, so it may be over.";
  return finding;
}

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> program_titles{
    {{component::kubelet, "The kubelet"},
     {component::containerd, "containerd"},
     {component::etcd, "etcd"},
     {component::runtime, "RKE2 or K3s"}}};

// A fatal line that no signature fits.
const LastError* unexplained_exit(const LogScan& scan) {
  for (const auto& program : program_titles) {
    const auto* error = scan.last_error(program.first);
    if (error == nullptr || !error->fatal) continue;
    if (std::ranges::count(scan.matches, error->line, &LogMatch::line) == 0) return error;
  }
  return nullptr;
}

model::Finding finding_of_exit(const LastError& exit, bool live) {
  const auto* program = std::ranges::find(program_titles, exit.component, [](const auto& each) { return each.first; });
  const auto& fault =
      exit.component == component::containerd ? faults::runtime::containerd_failed : faults::runtime::crash_loop;
  auto finding = model::make_finding(fault, fmt::format("{} exits with a fatal error.", program->second));
  finding.confidence = model::Confidence::likely;
  finding.origin = model::Origin::log;
  finding.evidence.push_back({exit.source, exit.line});
  // These differ from run to run, and on a host each change of a finding is an event.
  if (live) return finding;
  for (const auto& line : exit.circumstances) finding.evidence.push_back({exit.source, line});
  return finding;
}

// What an error that nothing explains would name, had the program ended on it. The error stays unexplained.
std::optional<model::Finding> guess_from(const LogScan& scan) {
  Matcher matcher;
  Chains chains;
  for (const auto& error : scan.unexplained | std::views::reverse) {
    auto fit = matcher.match(error.line, [](const Signature& signature) {
      return signature.options.after.empty() && signature.options.from.starts_with("fatal");
    });
    matcher.read_error(error.line, fit);
    const auto* pair = chains.signature_for(fit.step, fit.reason, true);
    if (pair == nullptr) pair = fit.signature;
    if (pair == nullptr) continue;
    auto finding =
        model::make_finding(pair->fault, "An error in the log points to this, though no program exits on it.",
                            matcher.captures(*pair, error.line));
    finding.origin = model::Origin::log;
    finding.severity = model::Severity::warning;
    finding.confidence = model::Confidence::likely;
    finding.evidence.push_back({error.source, error.line});
    return finding;
  }
  return {};
}

// Where the findings say at most what is stuck, the guess is the best word on why.
void add_guess(const LogScan& scan, std::vector<model::Finding>& findings) {
  if (std::ranges::any_of(findings, [](const model::Finding& other) { return other.fault().vagueness == 0; })) return;
  auto guess = guess_from(scan);
  if (!guess || std::ranges::count(findings, guess->code, &model::Finding::code) > 0) return;
  const auto follows = [&](const model::Finding& other) {
    return other.blocking() && can_cause(guess->code, other.code);
  };
  if (std::ranges::any_of(findings, follows)) guess->severity = model::Severity::blocking;
  findings.push_back(std::move(*guess));
}

}  // namespace

model::Details details_in(const LogScan& scan) {
  model::Details details;
  for (const auto& source : scan.sources) {
    if (source.runtime.empty() || details.emplace("runtime", source.runtime).first->second != source.runtime) continue;
    details.emplace("data_dir", "/var/lib/rancher/" + source.runtime);
    if (!source.unit.empty()) details.emplace("unit", source.unit);
  }
  return details;
}

std::vector<model::Finding> findings_from_logs(const LogScan& scan, std::optional<TimePoint> now) {
  std::vector<model::Finding> findings;
  const auto* exit = unexplained_exit(scan);
  for (const auto& judged : judge_matches(scan, now, exit)) {
    auto finding = finding_of_match(judged);
    auto same = std::ranges::find(findings, finding.id(), &model::Finding::id);
    if (same == findings.end()) same = findings.insert(findings.end(), std::move(finding));
    if (same->evidence.size() < most_log_evidence) same->evidence.push_back({judged.match->source, judged.match->line});
  }
  if (exit != nullptr) {
    // It says more than systemd's count of restarts does.
    std::erase_if(findings, [](const model::Finding& other) { return other.code == faults::runtime::crash_loop; });
    const auto first_warning = std::ranges::find(findings, false, &model::Finding::blocking);
    findings.insert(first_warning, finding_of_exit(*exit, now.has_value()));
  }
  if (!now && exit == nullptr) add_guess(scan, findings);
  return findings;
}

}  // namespace drover::diagnose
