#include "model/finding.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"

namespace drover::model {

DROVER_JSON(RemedyStep, (text, command, where, risk), .null_empty = "command")

namespace {

// A severity or a confidence that is absent, or of a later release, reads as the lesser one.
struct WrittenFinding : Finding {
  std::string severity_name;
  std::string confidence_name;
  std::string remedy_text;
};
DROVER_JSON(WrittenFinding,
            (code, subject, severity_name, confidence_name, since, summary, evidence, remedy_text, caused_by, steps,
             fixable, details, origin),
            .null_empty = "subject caused_by origin", .seconds = "since",
            .renamed = "severity_name=severity confidence_name=confidence remedy_text=remedy")

// A remedy that is only words counts as being as risky as the fault's own.
RemedyStep step_from_words(const Fault& fault, std::string words) {
  RemedyStep step{std::move(words)};
  const auto own = fill_in(fault.remedy, {});
  if (!own.empty()) step.where = own.front().where;
  for (const auto& form : fault.remedy) step.risk = std::max(*step.risk.known(), form.risk);
  return step;
}

bool can_lose_data(const RemedyStep& step) {
  return step.risk == Risk::destructive;
}

}  // namespace

std::string Finding::id() const {
  return subject.empty() ? code.text() : code.text() + "/" + subject;
}

bool Finding::from_hub() const {
  // Release 0.1.0 drops the origin. Under a hub, it raises none of these faults by itself.
  return origin.empty() ? is_in(faults::cluster::all, code) : origin == Origin::hub;
}

Finding make_finding(Code code, std::string summary, Details details) {
  const auto& fault = fault_of(code);
  std::erase_if(details, [](const auto& detail) { return detail.second.empty(); });
  return {.code = std::move(code),
          .severity = fault.severity,
          .summary = std::move(summary),
          .steps = fill_in(fault.remedy, details),
          .details = std::move(details),
          .origin = Origin::agent};
}

Finding finding_from(const Error& error, const Code& fallback_code) {
  auto finding = make_finding(error.code.empty() ? fallback_code : error.code, error.message);
  // A peer sends the fault's own remedy as words too.
  if (!error.remedy.empty() && error.remedy != finding.remedy())
    finding.steps = {step_from_words(finding.fault(), error.remedy)};
  return finding;
}

std::string remedy_for(const Error& error) {
  return finding_from(error, {}).remedy();
}

void refine(Finding& finding, const Details& more) {
  const auto& forms = finding.fault().remedy;
  if (finding.steps != fill_in(forms, finding.details)) return;
  std::vector<std::string> added;
  for (const auto& [name, value] : more) {
    if (value.empty()) continue;
    if (finding.details.emplace(name, value).second) added.push_back(name);
    if (finding.origin == Origin::log) finding.details[name] = value;
  }
  finding.steps = fill_in(forms, finding.details);
  for (const auto& name : added) {
    auto spare = finding.details.extract(name);
    if (fill_in(forms, finding.details) != finding.steps) finding.details.insert(std::move(spare));
  }
}

void withhold_last_resort(Finding& finding) {
  auto& steps = finding.steps;
  const auto loss = std::ranges::find_if(steps, can_lose_data);
  if (finding.confidence == Confidence::certain || loss == steps.end()) return;
  const auto& forms = finding.fault().remedy;
  if (steps == fill_in(forms, finding.details)) {
    steps = fill_in(forms, finding.details, LastResort::left_out);
  } else {
    steps.erase(loss, steps.end());
  }
  steps.push_back({"The steps that can lose data are left out, because this cause is not certain."});
}

std::vector<RepairStep> repairs_for(const Finding& finding) {
  if (finding.origin != Origin::host || finding.confidence != Confidence::certain) return {};
  auto repairs = repairs_in(finding.fault().remedy, finding.details);
  if (!std::ranges::equal(repairs, finding.steps, {}, &RepairStep::step)) repairs.clear();
  return repairs;
}

void redact(Finding& finding, const Redactor& redactor) {
  const auto clean = [&](std::string& words) { words = redactor.apply(words); };
  clean(finding.subject);
  if (const auto slash = finding.caused_by.find('/'); slash != std::string::npos) {
    finding.caused_by.replace(slash + 1, std::string::npos, redactor.apply(finding.caused_by.substr(slash + 1)));
  }
  clean(finding.summary);
  for (auto& item : finding.evidence) item = {redactor.apply(item.source), redactor.apply(item.text)};
  for (auto& detail : finding.details) clean(detail.second);
  for (auto& step : finding.steps) {
    if (text::contains(redactor.apply(step.command), redacted)) step.demote_command();
    clean(step.text);
  }
}

std::string_view to_string(Severity severity) {
  return severity == Severity::blocking ? "blocking" : "warning";
}

std::string_view to_string(Confidence confidence) {
  return confidence == Confidence::certain ? "certain" : "likely";
}

json::Object to_json(const Finding& finding) {
  auto object = json::encode(WrittenFinding{finding, std::string(to_string(finding.severity)),
                                            std::string(to_string(finding.confidence)), finding.remedy()});
  object["id"] = finding.id();
  return object;
}

Status from_json(const json::Value& value, Finding& finding) {
  auto read = json::decode<WrittenFinding>(value);
  if (!read) return fail(read);
  finding = static_cast<const Finding&>(*read);
  finding.severity = read->severity_name == "blocking" ? Severity::blocking : Severity::warning;
  finding.confidence = read->confidence_name == "certain" ? Confidence::certain : Confidence::likely;
  if (finding.steps.empty() && !read->remedy_text.empty()) {
    finding.steps = {step_from_words(finding.fault(), read->remedy_text)};
  }
  return {};
}

std::string describe(const Finding& finding) {
  const auto indented = [](std::string_view value) { return text::replace_all(text::trim(value), "\n", "\n    "); };
  auto lines = fmt::format("{}{}: {}", finding.id(), finding.confidence == Confidence::likely ? " (likely)" : "",
                           indented(finding.summary));
  if (!finding.caused_by.empty()) lines += "\n  Caused by: " + finding.caused_by;
  for (const auto& item : finding.evidence) {
    lines += fmt::format("\n  Evidence: {}: {}", item.source, indented(item.text));
  }
  for (const auto& step : finding.steps) {
    lines += (&step == finding.steps.data() ? "\n  Remedy: " : "\n    ") + indented(to_string(step));
  }
  return text::printable(lines);
}

}  // namespace drover::model
