#include <algorithm>
#include <map>
#include <sys/ioctl.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/common/output.hpp"
#include "cli/hub/client.hpp"
#include "cli/hub/commands.hpp"
#include "cli/hub/node_text.hpp"
#include "model/event.hpp"

namespace drover::cli {
namespace {

// The nodes as the hub has told them so far.
struct KnownNodes {
  std::vector<std::string> order;
  std::map<std::string, json::Object> by_id;
  bool paused = false;

  // Gives what was known of it before.
  json::Object update(const json::Object& node) {
    const auto id = json::string_at(node, "id");
    if (!by_id.contains(id)) order.push_back(id);
    auto before = std::exchange(by_id[id], node);
    if (json::bool_at(node, "removed")) {
      by_id.erase(id);
      std::erase(order, id);
    }
    return before;
  }
};

std::string nodes_table(const KnownNodes& known) {
  std::vector<std::vector<std::string>> rows{{"NAME", "ROLES", "STAGE", "FOR", "STATUS"}};
  for (const auto& id : known.order) {
    const auto& node = known.by_id.at(id);
    const auto stage = text::one_line(json::string_at(node, "stage"));
    const auto age = std::max(wall_time() - json::time_at(node, "since"), 0ms);
    rows.push_back({full_name_of(node), roles_of(node), paint(stage, colour_of_stage(stage)),
                    format_duration(std::chrono::ceil<std::chrono::seconds>(age)), status_of(node)});
  }
  return table(rows) + (known.paused ? "\nThe hub is paused, and sends no plans until: drover-hub resume" : "");
}

// The table, and under it the root causes, cut to the height of the terminal.
void redraw_nodes(const KnownNodes& known) {
  auto screen = nodes_table(known);
  for (const auto& id : known.order) {
    const auto findings = findings_of(known.by_id.at(id));
    if (findings.empty() || !findings.front().blocking() || findings.front().code == "cluster.waiting-turn") continue;
    screen +=
        fmt::format("\n\n{}: {}", paint(full_name_of(known.by_id.at(id)), Colour::bold), describe(findings.front()));
  }
  winsize size{};
  const std::size_t height = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1 ? size.ws_row - 1 : 23;
  auto lines = text::split(screen, '\n');
  lines.resize(std::min(lines.size(), height));
  print("\x1b[H" + text::join(lines, "\x1b[K\n") + "\x1b[J");
}

// A download gets a line for each tenth, not for each event.
std::string headline_of(json::Object node) {
  if (json::bool_at(node, "removed")) return "removed";
  const auto step = model::step_from_json(json::object_at(node, "step"));
  if (step.total > 0 && json::string_at(node, "root_cause").empty()) {
    const auto tenths = static_cast<int>(10.0 * static_cast<double>(step.done) / static_cast<double>(step.total));
    node["activity"] = fmt::format("{} {}%", model::title_of(step), tenths * 10);
  }
  const auto status = status_of(node);
  return text::one_line(json::string_at(node, "stage")) + (status.empty() ? "" : ": " + status);
}

void print_changes(const json::Object& before, const json::Object& node) {
  const auto start = fmt::format("{} {} ", format_time(wall_time()), full_name_of(node));
  if (before.empty() || headline_of(before) != headline_of(node)) print(start + headline_of(node));
  const auto earlier = findings_of(before);
  const auto findings = findings_of(node);
  for (const auto& finding : findings) {
    if (std::ranges::find(earlier, finding) == earlier.end()) print(start + describe(model::Event{.body = finding}));
  }
  for (const auto& finding : earlier) {
    if (std::ranges::find(findings, finding.id(), &model::Finding::id) != findings.end()) continue;
    print(start + describe(model::Event{.body = model::Resolved{finding.id()}}));
  }
}

Result<Exit> run_nodes(const HubClient& hub, bool watch) {
  KnownNodes known;
  const bool redraws = watch && !hub.json && decorated();
  const auto ended = hub.follow("nodes", {{"watch", watch}}, [&](const json::Object& page) {
    known.paused = json::bool_at(page, "paused", known.paused);
    for (const auto& node : json::list_at(page, "nodes", [](const json::Object& each) { return each; })) {
      const auto before = known.update(node);
      if (watch && hub.json && before != node) print_json(node);
      if (watch && !hub.json && !redraws) print_changes(before, node);
    }
    if (redraws) redraw_nodes(known);
  });
  if (!ended) return fail(ended);
  json::Array nodes;
  for (const auto& id : known.order) nodes.emplace_back(known.by_id.at(id));
  return hub.show(json::Object{{"paused", known.paused}, {"nodes", nodes}},
                  [&](const json::Object&) { print(nodes_table(known)); });
}

}  // namespace

void declare_nodes(Command& root) {
  const auto hub = std::make_shared<HubClient>();
  const auto watch = std::make_shared<bool>();
  auto command = root.subcommand("nodes", "List the nodes, each with its stage and what it waits for");
  command.flag("--watch", *watch, "Keep showing changes");
  hub->declare(command);
  command.action([hub, watch] { return run_nodes(*hub, *watch); });
}

}  // namespace drover::cli
