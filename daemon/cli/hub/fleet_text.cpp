#include "cli/hub/fleet_text.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/common/output.hpp"
#include "cli/hub/health_text.hpp"
#include "cli/hub/node_text.hpp"
#include "model/event.hpp"

namespace drover::cli {
namespace {

using hub::Standing;
using Lines = std::vector<std::string>;

constexpr std::size_t progress_cells = 10;
constexpr std::size_t names_listed = 6;
constexpr std::size_t width_for_bars = 120;

Colour colour_of_standing(Standing standing) {
  constexpr std::array colours{Colour::red, Colour::dim, Colour::plain, Colour::plain, Colour::green};
  return colours[static_cast<std::size_t>(standing)];
}

void add_indented(Lines& lines, const std::string& words, std::size_t width) {
  for (auto rest : text::split(text::printable(text::trim(words)), '\n')) {
    while (width > 20 && rest.size() + 2 > width) {
      const auto space = std::min(rest.rfind(' ', width - 2), rest.find(' ', width - 2));
      if (space == std::string::npos) break;
      lines.push_back("  " + rest.substr(0, space));
      rest.erase(0, space + 1);
    }
    lines.push_back("  " + rest);
  }
}

Lines lines_of_cause(const hub::Cause& cause, std::size_t width) {
  const auto colour = cause.standing == Standing::waiting ? Colour::plain : Colour::red;
  Lines lines{paint(text::one_line(cause.id), colour) + ": " +
              paint(some_names(cause.nodes, names_listed), Colour::bold)};
  add_indented(lines, cause.summary, width);
  if (!cause.waiting.empty()) add_indented(lines, "Holds up: " + some_names(cause.waiting, names_listed), width);
  const auto whose = cause.remedy_names_node && cause.nodes.size() > 1 ? " for " + cause.nodes.front() : "";
  if (!cause.remedy.empty()) add_indented(lines, "Remedy" + whose + ": " + cause.remedy, width);
  return lines;
}

// A step's bytes where their total is known, and otherwise how far the stage is along the way.
std::string progress_of(const hub::NodeSummary& node) {
  using enum model::Stage;
  constexpr std::array way{waiting_for_plan, applying, starting, linking, ready};
  const auto step = node.step.value_or(model::StepChange());
  const auto* stage = std::find(way.begin(), way.end(), node.stage);
  auto share = stage == way.end() ? 0.0 : static_cast<double>(stage - way.begin()) / (way.size() - 1);
  if (step.total > 0) share = static_cast<double>(step.done) / static_cast<double>(step.total);
  return paint(bar(0, share, progress_cells), colour_of_standing(node.standing));
}

std::string time_since(TimePoint time) {
  return format_duration(std::chrono::ceil<std::chrono::seconds>(std::max(wall_time() - time, 0ms)));
}

std::string standing_word(const hub::NodeSummary& node) {
  return node.maintenance ? "maintenance" : name_of(node.standing);
}

// The stage of a node that is offline is not known, whatever it last said.
Lines row_of(const hub::NodeSummary& node, bool bars) {
  const bool offline = node.online == false;
  const auto since = offline ? node.last_seen : node.since;
  auto status = activity_text(node);
  if (offline) {
    const auto absence = since == TimePoint() ? "never connected" : "offline for " + time_since(since);
    status = absence + (status.empty() ? "" : "; " + status);
  }
  Lines row{paint(standing_word(node), node.maintenance ? Colour::dim : colour_of_standing(node.standing)),
            full_name_of(node),
            roles_of(node),
            node.runtime_version.empty() ? "-" : text::one_line(node.runtime_version),
            offline ? "-" : text::shorten(text::one_line(node.stage.name()), 32),
            offline ? "-" : time_since(since)};
  if (decorated()) row[2] = text::replace_all(row[2], "controlplane", "cp");
  if (bars) row.push_back(offline ? "" : progress_of(node));
  row.push_back(status);
  return row;
}

std::vector<Lines> node_rows(const hub::Summaries& nodes, bool bars) {
  std::vector<Lines> rows{{"STANDING", "NAME", "ROLES", "VERSION", "STAGE", "FOR", "STATUS"}};
  if (bars) rows[0].insert(rows[0].end() - 1, "PROGRESS");
  for (const auto* node : nodes) rows.push_back(row_of(*node, bars));
  return rows;
}

// Colour codes take no room, and are all kept.
std::string cut_to_width(std::string_view line, std::size_t width) {
  std::string cut;
  std::size_t columns = 0;
  bool in_code = false;
  for (const char byte : line) {
    in_code = in_code || byte == '\x1b';
    const bool starts_character = !in_code && (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U;
    if (starts_character && ++columns == width) cut += "…";
    if (in_code || columns < width) cut += byte;
    in_code = in_code && byte != 'm';
  }
  return cut;
}

std::string counts_line(const hub::Summaries& nodes, bool paused) {
  std::map<Standing, std::size_t> counts;
  std::size_t in_maintenance = 0;
  for (const auto* node : nodes) ++(node->maintenance ? in_maintenance : counts[node->standing]);
  auto line = paint(fmt::format("{} node{}", nodes.size(), nodes.size() == 1 ? "" : "s"), Colour::bold);
  for (const auto& [standing, count] : counts) {
    line += "   " + paint(fmt::format("{} {}", count, name_of(standing)), colour_of_standing(standing));
  }
  if (in_maintenance > 0) line += "   " + paint(fmt::format("{} in maintenance", in_maintenance), Colour::dim);
  return line + (paused ? "   " + paint("paused until: drover-hub resume", Colour::yellow) : "");
}

}  // namespace

std::string nodes_table(hub::Summaries nodes) {
  hub::sort_by_urgency(nodes, hub::causes_among(nodes));
  return table(node_rows(nodes, false));
}

std::string causes_text(const std::vector<hub::Cause>& causes, std::size_t width) {
  Lines blocks;
  for (const auto& cause : causes) blocks.push_back(text::join(lines_of_cause(cause, width), "\n"));
  return text::join(blocks, "\n\n");
}

std::string fleet_screen(hub::Summaries nodes, const hub::Health& health, bool paused, std::size_t width,
                         std::size_t height) {
  auto lines = health_lines(health);
  if (const auto room = std::max<std::size_t>(height / 5, 1); lines.size() > room) {
    lines.resize(room);
    lines.back() += paint(" … more: drover-hub nodes", Colour::dim);
  }
  lines.push_back(counts_line(nodes, paused));
  lines.emplace_back();
  const auto causes = hub::causes_among(nodes);
  if (!causes.empty()) {
    std::ranges::move(text::split(causes_text(causes, width - 1), '\n'), std::back_inserter(lines));
    // The table keeps half of the screen, if it needs that.
    const auto room = height - std::min(nodes.size() + 2, height / 2);
    if (lines.size() > room) {
      lines.resize(room - 1);
      lines.push_back(paint(fmt::format("… all {} causes: drover-hub nodes", causes.size()), Colour::dim));
    }
    lines.emplace_back();
  }
  hub::sort_by_urgency(nodes, causes);
  const auto room = height - lines.size() - 1;
  const auto hidden = nodes.size() > room ? nodes.size() - room + 1 : 0;
  nodes.resize(nodes.size() - hidden);
  std::ranges::move(text::split(table(node_rows(nodes, width >= width_for_bars)), '\n'), std::back_inserter(lines));
  if (hidden > 0) lines.push_back(paint(fmt::format("… and {} more", hidden), Colour::dim));
  for (auto& line : lines) line = cut_to_width(line, width - 1);
  return text::join(lines, "\n");
}

}  // namespace drover::cli
