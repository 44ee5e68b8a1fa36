#include "progress/event_entry.hpp"

#include <fmt/format.h>

#include "model/catalogue.hpp"
#include "model/stage.hpp"
#include "model/story.hpp"

namespace drover::progress {

log::Level level_of(const model::Event& event) {
  if (const auto* finding = std::get_if<model::Finding>(&event.body)) {
    if (model::is_wait(*finding)) return log::Level::info;
    return finding->blocking() ? log::Level::error : log::Level::warning;
  }
  const auto* step = std::get_if<model::StepChange>(&event.body);
  const auto* change = std::get_if<model::StageChange>(&event.body);
  const bool failed = (step != nullptr && step->state == model::StepStatus::failed) ||
                      (change != nullptr && change->stage == model::Stage::failed);
  return failed ? log::Level::warning : log::Level::info;
}

void log_event(log::Level level, const model::Event& event, const Open<model::Stage>& stage) {
  if (!log::enabled(level)) return;
  log::Fields fields;
  const auto add = [&](std::string_view name, std::string_view value) {
    if (!value.empty()) fields.push_back(fmt::format("{}={}", name, value));
  };
  const auto* finding = std::get_if<model::Finding>(&event.body);
  add("MESSAGE_ID", model::message_id(finding != nullptr ? std::string_view(finding->code) : event.type()));
  add("DROVER_TYPE", event.type());
  add("DROVER_STAGE", stage.name());
  add("DROVER_PLAN", event.plan);
  if (event.seq > 0) add("DROVER_SEQ", std::to_string(event.seq));
  if (finding != nullptr) {
    add("DROVER_CODE", finding->code);
  } else if (const auto* resolved = std::get_if<model::Resolved>(&event.body)) {
    add("DROVER_CODE", std::string_view(resolved->id).substr(0, resolved->id.find('/')));
  } else if (const auto* step = std::get_if<model::StepChange>(&event.body)) {
    add("DROVER_STEP", step->step.name());
  } else if (const auto* probe = std::get_if<model::ProbeChange>(&event.body)) {
    add("DROVER_PROBE", probe->probe);
  } else if (std::holds_alternative<model::OutputLine>(event.body)) {
    add("DROVER_STEP", "instruction");
  }
  log::write(level, describe(event), std::move(fields));
}

}  // namespace drover::progress
