#include "diagnose/logs/ledger.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "diagnose/logs/ages.hpp"
#include "diagnose/logs/ranking.hpp"

namespace drover::diagnose {
namespace {

constexpr std::size_t most_subjects = 12;  // of one signature
// Longer than the kubelet's longest back-off, five minutes. After such a silence the same line is a new episode.
constexpr Duration episode_gap = 6min;
// The lines with which one run of a program ends lie closer together than systemd's and RKE2's restart delay.
constexpr Duration one_exit = 3s;
// A program that exits this soon after a good start had not really started.
constexpr Duration short_run = 1min;
constexpr std::uint64_t spare_lines = 5;
constexpr std::uint64_t lines_of_a_start = 200;

// The component that a file, unit or syslog identifier is named after, if any.
std::string_view component_named(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 11> names{{
      {"cluster-agent", component::cluster_agent},
      {"system-agent", component::agent},
      {"kubelet", component::kubelet},
      {"containerd", component::containerd},
      {"_etcd-", component::etcd},
      {"-etcd-", component::etcd},
      {"/podlogs/", component::other},
      {"/pods/", component::other},
      {"/containers/", component::other},
      {"rke2", component::runtime},
      {"k3s", component::runtime},
  }};
  if (name == "etcd") return component::etcd;
  for (const auto& [part, named] : names) {
    if (text::contains(name, part)) return named;
  }
  return {};
}

// Empty for a program that is no part of the node, in a whole system's journal.
std::string_view writer_of(const LogLine& line, std::string_view source_component) {
  auto named = line.tag.empty() ? source_component : component_named(line.tag);
  if (named.empty() && !line.tag.empty()) {
    constexpr std::array host{"systemd", "init.scope", "kernel",     "audit",   "sh",
                              "bash",    "modprobe",   "cloud-init", "rancherd"};
    return std::ranges::find(host, line.tag) == host.end() ? "" : component::other;
  }
  if (!named.empty() && named != component::runtime) return named;
  // K3s runs etcd and the kubelet in its own process.
  if (line.style == LogStyle::etcd) return component::etcd;
  if (line.style == LogStyle::klog) return line.tag.starts_with("rke2") ? component::runtime : component::kubelet;
  if (named.empty() && line.style == LogStyle::script) return component::agent;
  return component::runtime;
}

bool is_among(std::string_view list, std::string_view word) {
  while (!list.empty()) {
    const auto item = list.substr(0, list.find(' '));
    if (item == word) return true;
    list.remove_prefix(std::min(item.size() + 1, list.size()));
  }
  return false;
}

// `signature` is null for an error that none fits.
bool puts_end_to(const Recovery& recovery, const Signature* signature, std::string_view writer) {
  const auto& [named, families, components] = recovery.ends;
  if (signature == nullptr) return is_among(components, writer);
  const auto has_it = [&](model::Family family) { return model::is_in(family, signature->fault.code); };
  return signature->fault != background &&
         (is_among(components, writer) || has_it(named) || std::ranges::any_of(families, has_it));
}

// RKE2 and K3s log most of what they retry below the level of an error.
bool reads_as_retry(const LogLine& line) {
  if (line.style != LogStyle::logrus || line.level >= LogLevel::error) return false;
  const auto message = line.message.substr(line.message.starts_with('"') ? 1 : 0);
  return message.starts_with("Waiting ") || message.starts_with("Failed to ") || message.starts_with("Unable to ") ||
         message.ends_with("retrying");
}

// A report often holds the logs of a failing node and of its healthy server.
bool may_be_same_host(std::string_view one, std::string_view other) {
  return one.empty() || other.empty() || one == other;
}

}  // namespace

Ledger::Ledger(std::string source) : source_(std::move(source)) {
  // A pasted log's folder says nothing of it, but a pod log's does.
  const auto pods = std::min({source_.find("/pods/"), source_.find("/containers/"), source_.find("/podlogs/")});
  source_component_ = component_named(source_.substr(pods != std::string::npos ? pods : source_.rfind('/') + 1));
}

Matcher& Ledger::matcher() {
  if (!matcher_) matcher_ = std::make_unique<Matcher>();
  return *matcher_;
}

void Ledger::rest() {
  for (auto* list : {&matches_, &errors_}) {
    for (auto& sighting : *list) describe(sighting);
  }
  matcher_.reset();
}

void Ledger::note(const LogLine& line) {
  // drover's own findings quote their evidence, which would keep them alive.
  if (line.message.empty() || line.tag.starts_with("drover")) return;
  ++position_;
  note_time(line);
  end_outlived(line);
  // etcd logs its reason, and then panics without it.
  const bool repeats_exit = std::exchange(exit_explained_, false) && line.message.starts_with("panic: ");
  if (!line.echo && !repeats_exit) {
    // A program may leave without a fatal line. The error that it ended on is then the reason.
    if (const auto last_words = runs_.last_words_before(line)) {
      weigh(*last_words, component::runtime, fit_of(*last_words, component::runtime));
    }
    const auto writer = writer_of(line, source_component_);
    const auto fit = fit_of(line, writer);
    for (const auto* recovery : fit.recoveries) recover(*recovery, line);
    weigh(line, writer, fit);
    tally(line, writer, fit);
    exit_explained_ = line.level == LogLevel::fatal && line.style == LogStyle::etcd && fit.signature != nullptr;
  }
  previous_ = line.message.substr(0, 200);
}

Matcher::Fit Ledger::fit_of(const LogLine& line, std::string_view writer) {
  const bool fatal = line.level == LogLevel::fatal;
  const auto* circumstance = fatal ? "fatal" : line.in_pod ? "pod" : runs_.shows_status() ? "status" : "";
  const auto allowed = [&](const Signature& signature) {
    const auto& options = signature.options;
    return (!writer.empty() || !signature.component.empty()) && text::contains(previous_, options.after) &&
           (options.from.empty() || is_among(options.from, circumstance) || is_among(options.from, writer));
  };
  auto fit = matcher().match(line.message, allowed);
  if (fatal && fit.signature == nullptr) {
    if (const auto whole = Matcher::completed(line.message); !whole.empty()) fit = matcher().match(whole, allowed);
  }
  if (fatal && fit.signature != nullptr) {
    // What is harmless alone is not, where a program ends on it.
    fit.weight = fit.signature->weight == Weight::hint ? Weight::likely : fit.signature->weight;
  }
  if (!writer.empty()) read_chain(line, writer, fit);
  // An installer goes on after a warning, which matters only if the start then fails.
  const bool only_warns = line.style == LogStyle::script && line.level == LogLevel::warning;
  if (only_warns && fit.weight == Weight::likely) fit.weight = Weight::passing;
  if (fit.weight == Weight::passing && says_it_has_lasted(line)) fit.weight = Weight::likely;
  return fit;
}

void Ledger::read_chain(const LogLine& line, std::string_view writer, Matcher::Fit& fit) {
  if (fit.signature != nullptr && !fit.general) return;
  const bool fatal = line.level == LogLevel::fatal;
  // A wait that is logged with its reason.
  const bool waits = fit.general && fit.signature->fault == faults::probe::failing && writer == component::runtime;
  if (line.level < LogLevel::error && !waits && !(writer == component::runtime && reads_as_retry(line))) return;
  matcher().read_error(line.message, fit);
  if (fatal && fit.step == nullptr && line.style == LogStyle::etcd) fit.step = &etcd_step();
  const bool stuck = waits && fit.reason != nullptr && fit.reason->fault != nullptr;
  const bool open = fatal ? fit.signature == nullptr || fit.step != nullptr : fit.signature == nullptr && !fit.everyday;
  if (const auto* chain = open || stuck ? chains_.signature_for(fit.step, fit.reason, fatal || stuck) : nullptr) {
    fit.signature = chain;
    // A host that boots may lack its network for a while, but no wait brings a permission.
    fit.weight = fatal || (stuck && fit.reason->kind == ReasonKind::denied) ? chain->weight : Weight::passing;
  }
}

void Ledger::weigh(const LogLine& line, std::string_view writer, const Matcher::Fit& fit) {
  if (fit.signature != nullptr && fit.signature->fault == harmless) return;
  if (fit.signature != nullptr) note_match(*fit.signature, fit.weight, line, writer);
  if (line.level >= LogLevel::error && !writer.empty()) note_error(line, writer);
}

void Ledger::tally(const LogLine& line, std::string_view writer, const Matcher::Fit& fit) {
  const bool is_noise = fit.everyday || (fit.signature != nullptr && fit.signature->fault == harmless);
  const bool is_error = line.level >= LogLevel::error;
  runs_.note(line, writer, !is_noise && !fit.usual_at_start && (is_error || line.style == LogStyle::bare));
  const bool is_known = fit.signature != nullptr || !fit.recoveries.empty();
  if (writer.empty() || (line.style == LogStyle::bare && line.tag.empty() && !line.in_pod && !is_known && !is_error))
    return;
  ++counts_.understood;
  if (!is_known && !is_noise && writer == component::runtime && reads_as_retry(line)) {
    remainder_.note(line, writer, position_, true);
  }
  if (!is_error && is_noise && text::contains(line.message, "rror")) {
    ++counts_.errors;
    ++counts_.known_errors;
  }
  // systemd and the kernel speak of all that runs on the host.
  if (!is_error || (writer == component::other && !line.tag.empty() && !is_known)) return;
  ++counts_.errors;
  if (is_known || is_noise || fit.usual_at_start) ++counts_.known_errors;
  if (fit.signature == nullptr && !is_noise && !ended_later(nullptr, writer, line)) {
    remainder_.note(line, writer, position_, fit.usual_at_start);
  }
}

void Ledger::note_time(const LogLine& line) {
  if (line.time == TimePoint()) return;
  auto& latest = latest_.at(line.zoned ? 1 : 0);
  if (latest != TimePoint() && line.time != latest) direction_ += line.time > latest ? 1 : -1;
  latest = line.time;
  auto& newest = newest_.at(line.zoned ? 1 : 0);
  newest = std::max(newest, line.time);
  auto& oldest = oldest_.at(line.zoned ? 1 : 0);
  if (oldest == TimePoint() || line.time < oldest) oldest = line.time;
}

void Ledger::update(Sighting& sighting, const LogLine& line) const {
  if (direction_ < 0 && sighting.count > 0 && line.zoned == sighting.zoned && line.time != TimePoint() &&
      line.time < sighting.last) {
    if (sighting.first - line.time > episode_gap) return;
    sighting.longest_gap = std::max(sighting.longest_gap, sighting.first - line.time);
    sighting.first = std::min(sighting.first, line.time);
    sighting.fatal = sighting.fatal || line.level == LogLevel::fatal;
    ++sighting.count;
    return;
  }
  sighting.holds_until.reset();
  const auto gap = line.time - sighting.last;
  if (sighting.count == 0 || (gap > episode_gap && line.zoned == sighting.zoned)) {
    sighting.first = line.time;
    sighting.longest_gap = {};
    sighting.count = 0;
  } else if (line.zoned != sighting.zoned || sighting.first == TimePoint()) {
    sighting.first = line.time;
  } else {
    sighting.longest_gap = std::max(sighting.longest_gap, gap);
  }
  ++sighting.count;
  sighting.last = line.time;
  sighting.zoned = line.zoned;
  sighting.host = line.host;
  sighting.pid = line.pid;
  sighting.position = position_;
  sighting.fatal = line.level == LogLevel::fatal;
  if (sighting.message != line.message) sighting.described.reset();
  sighting.message = line.message;
}

void Ledger::note_match(const Signature& signature, Weight weight, const LogLine& line, std::string_view writer) {
  if (!signature.component.empty()) writer = signature.component;
  if (ended_later(&signature, writer, line)) return;
  if (line.level == LogLevel::fatal && weight == Weight::certain) {
    // The program now ends for another reason, so the earlier one was put right.
    std::erase_if(matches_, [&](const Sighting& old) {
      return old.fatal && old.signature != &signature && old.component == writer && line.time - old.last > one_exit &&
             !can_cause(old.signature->fault, signature.fault);
    });
  }
  std::string subject;
  if (text::contains(signature.pattern, "<probe")) subject = matcher().captures(signature, line.message)["probe"];
  auto found = std::ranges::find_if(matches_, [&](const Sighting& known) {
    return known.signature == &signature && known.weight == weight && known.subject == subject;
  });
  if (found == matches_.end()) {
    if (std::cmp_greater_equal(std::ranges::count(matches_, &signature, &Sighting::signature), most_subjects)) return;
    found = matches_.insert(matches_.end(), Sighting{.signature = &signature, .weight = weight, .subject = subject});
  }
  found->component = writer;
  update(*found, line);
}

void Ledger::note_error(const LogLine& line, std::string_view writer) {
  if (ended_later(nullptr, writer, line)) return;
  auto found = std::ranges::find(errors_, writer, &Sighting::component);
  if (found == errors_.end()) found = errors_.insert(errors_.end(), Sighting{.component = writer});
  if (!found->fatal || line.level == LogLevel::fatal) update(*found, line);
  if (line.level != LogLevel::fatal) return;
  found->circumstances = runs_.circumstances(line.time);
  std::erase(found->circumstances, line.message);
}

void Ledger::recover(const Recovery& recovery, const LogLine& line) {
  auto start = std::ranges::find(starts_, &recovery, &GoodStart::recovery);
  if (start == starts_.end()) start = starts_.insert(starts_.end(), GoodStart{.recovery = &recovery});
  const auto before = start->at;
  start->host = line.host;
  start->at = {position_, line.time};
  const auto started = recovery.ends.components;
  if (!started.empty()) runs_.note_good_start(line, is_among(started, component::runtime));
  if (newest_first()) return;
  remainder_.forget([&](std::string_view writer) { return is_among(started, writer); });
  const auto ends = [&](const Sighting& old) {
    const bool is_later = direction_ < 0 && old.zoned == line.zoned && line.time != TimePoint() && old.last > line.time;
    // K3s may report its start while it is already on its way out.
    const bool at_once = line.time != TimePoint() && line.time == old.last && line.style == LogStyle::logrus;
    const bool same_run = old.fatal && old.pid == line.pid && (old.pid != 0 || at_once);
    // People put kubectl's complaint above the log, whenever it came.
    if (old.weight >= Weight::likely && old.message.starts_with("Unable to connect to the server")) return false;
    return may_be_same_host(old.host, line.host) && !is_later && !same_run &&
           puts_end_to(recovery, old.signature, old.component);
  };
  for (auto* list : {&matches_, &errors_}) {
    for (auto& old : *list) {
      // The last run got this far too, and then exited. So this one has to outlast it.
      const auto run = old.last - before.time;
      const bool relapsed = old.fatal && before.position != 0 && before.position < old.position && run < short_run;
      if (trusts_starts_ || !old.fatal || !ends(old)) continue;
      if (relapsed) {
        old.holds_until = {position_ + 2 * (old.position - before.position) + spare_lines,
                           line.time + 2 * run + one_exit};
      } else if (!recovery.ends_exits && !old.holds_until) {
        old.holds_until = {position_ + lines_of_a_start, line.time + short_run};
      }
    }
    std::erase_if(*list, [&](const Sighting& old) { return !old.holds_until && ends(old); });
  }
}

void Ledger::end_outlived(const LogLine& line) {
  const auto outlived = [&](const Sighting& old) {
    return old.holds_until && (position_ > old.holds_until->position || line.time > old.holds_until->time);
  };
  std::erase_if(matches_, outlived);
  std::erase_if(errors_, outlived);
}

// In the output of journalctl -r, a good start stands above the lines that it ends.
bool Ledger::ended_later(const Signature* signature, std::string_view writer, const LogLine& line) const {
  if (!newest_first()) return false;
  return std::ranges::any_of(starts_, [&](const GoodStart& start) {
    return start.at.time >= line.time && start.at.position < position_ && may_be_same_host(start.host, line.host) &&
           puts_end_to(*start.recovery, signature, writer);
  });
}

const LogMatch& Ledger::describe(Sighting& sighting) {
  if (!sighting.described) {
    sighting.described = LogMatch{.line = as_evidence(sighting.message)};
    if (sighting.signature != nullptr) {
      sighting.described->details =
          matcher().captures(*sighting.signature, Redactor().apply(unescaped(sighting.message)));
    }
  }
  return *sighting.described;
}

LogMatch Ledger::match_of(Sighting& sighting, const std::map<std::string, std::string>& shared) {
  const auto& signature = *sighting.signature;
  auto match = describe(sighting);
  auto known = match.details;
  known.insert(shared.begin(), shared.end());
  match.code = signature.fault;
  match.subject = match.detail("probe");
  match.weight = sighting.weight;
  match.source = source_;
  match.component = sighting.component;
  match.summary = model::fill_in(signature.summary, known);
  if (const auto given = text::split(signature.options.detail, '='); given.size() == 2)
    match.details[given[0]] = given[1];
  match.count = sighting.count;
  match.first = sighting.first;
  match.last = sighting.last;
  match.fatal = sighting.fatal;
  const auto counted_from = runs_.waits_count_from();
  match.excused = counted_from > sighting.first && !has_lasted(sighting.count, counted_from, sighting.last);
  // A retry loop is over once it has missed several turns. A reason that is given once holds for longer.
  const Duration least = sighting.weight == Weight::certain ? 5min : 1min;
  match.patience = std::clamp<Duration>(4 * sighting.longest_gap, least, 2 * episode_gap);
  const auto end = (newest_first() ? newest_ : latest_).at(sighting.zoned ? 1 : 0);
  match.stale = sighting.last != TimePoint() && end - sighting.last > match.patience;
  return match;
}

LogScan Ledger::result(ScannedSource& source) {
  std::ranges::sort(matches_, {}, &Sighting::position);
  if (newest_first()) std::ranges::reverse(matches_);
  std::map<std::string, std::string> shared;
  for (auto& sighting : matches_) {
    if (sighting.signature->fault != background) continue;
    for (const auto& [name, value] : describe(sighting).details) shared[name] = value;
  }
  LogScan scan;
  for (auto& sighting : matches_) {
    if (sighting.signature->fault != background) scan.matches.push_back(match_of(sighting, shared));
  }
  for (auto& error : errors_) {
    scan.last_errors.push_back({source_, std::string(error.component), describe(error).line, error.last, error.fatal});
    for (const auto& said : error.circumstances) scan.last_errors.back().circumstances.push_back(as_evidence(said));
  }
  source.understood = counts_.understood;
  source.errors = counts_.errors;
  source.known_errors = counts_.known_errors;
  // A garbled year can make it longer than any duration that a bundle can hold.
  source.span = std::min<Duration>(std::max(newest_[0] - oldest_[0], newest_[1] - oldest_[1]), std::chrono::years(10));
  runs_.describe(source);
  const auto end = [&](bool zoned) { return newest_.at(zoned ? 1 : 0); };
  scan.unexplained = remainder_.result(source_, {position_, end}, source.started_well);
  return scan;
}

}  // namespace drover::diagnose
