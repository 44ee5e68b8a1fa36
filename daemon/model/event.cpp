#include "model/event.hpp"

#include <utility>

#include <fmt/format.h>

#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "model/story.hpp"

namespace drover::model {
namespace {

std::string then_detail(const std::string& words, const std::string& detail) {
  return text::one_line(detail.empty() ? words : words + ": " + detail);
}

std::string describe_step(const StepChange& step) {
  auto words = fmt::format("Step {} {}", title_of(step), step.state.name());
  if (step.done > 0) words += ", " + text::format_bytes(step.done);
  if (step.done > 0 && step.total > step.done) words += " of " + text::format_bytes(step.total);
  return then_detail(words, step.detail);
}

// A symptom goes without its remedy, since that of its cause is the one to follow.
std::string describe_raised(Finding finding) {
  if (finding.caused_by.empty())
    return (is_wait(finding) ? "Note " : finding.blocking() ? "Blocked by " : "Warning ") + describe(finding);
  const auto cause = text::one_line(std::exchange(finding.caused_by, {}));
  finding.steps.clear();
  return fmt::format("Symptom of {}: {}", cause, describe(finding));
}

}  // namespace

std::string_view Event::type() const {
  if (const auto* unknown = std::get_if<UnknownEvent>(&body)) return unknown->type;
  return std::visit([]<typename Body>(const Body&) { return json::tag_of<Body>; }, body);
}

bool Event::expendable() const {
  const auto* step = std::get_if<StepChange>(&body);
  return std::holds_alternative<OutputLine>(body) ||
         (step != nullptr && step->state == StepStatus::running && step->done > 0);
}

void json_written(const Event& event, json::Object& object) {
  if (event.time == TimePoint()) object["time"] = format_time_ms(event.time);
}

Status json_read(Event& event) {
  if (event.seq == 0) return bad_input("an event's seq counts from 1");
  return {};
}

std::string title_of(const StepChange& step) {
  return step.name.empty() ? step.step.name() : step.step.name() + " " + step.name;
}

std::string describe(const Event& event) {
  return std::visit(
      Overloaded{
          [&](const StageChange& change) {
            const bool of_plan = !event.plan.empty() && change.stage != Stage::waiting_for_plan;
            const auto plan = of_plan ? fmt::format(" (plan {})", short_checksum(event.plan)) : "";
            return then_detail("Stage " + change.stage.name() + plan, change.detail);
          },
          [](const StepChange& step) { return describe_step(step); },
          [](const OutputLine& line) { return text::printable(line.name + "| " + line.text); },
          [](const ProbeChange& probe) {
            return then_detail("Probe " + probe.probe + (probe.healthy ? " passes" : " does not pass"), probe.detail);
          },
          [](const Finding& finding) { return describe_raised(finding); },
          [](const Resolved& resolved) { return text::one_line("Resolved " + resolved.id); },
          [](const Gap& gap) { return fmt::format("Events {} to {} are no longer kept", gap.from, gap.to); },
          [](const UnknownEvent& unknown) { return text::one_line("Event of type " + unknown.type); },
      },
      event.body);
}

std::string short_checksum(std::string_view checksum) {
  return std::string(checksum.substr(0, 12));
}

}  // namespace drover::model
