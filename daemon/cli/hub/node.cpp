#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/common/output.hpp"
#include "cli/common/role_flags.hpp"
#include "cli/hub/client.hpp"
#include "cli/hub/commands.hpp"
#include "cli/hub/node_text.hpp"
#include "model/node_state.hpp"

namespace drover::cli {
namespace {

struct NodeArguments {
  HubClient hub;
  std::string name;
  RoleFlags roles;
  std::vector<std::string> items;
  bool force = false;
  bool out_of_turn = false;
  Duration timeout = 5min;

  Result<json::Object> call(const std::string& method, json::Object params = {}) const {
    params["name"] = name;
    return hub.call(method, params);
  }
};

std::string labels_and_taints_of(const json::Object& node) {
  return table({{"Node", full_name_of(node)},
                {"Roles", roles_of(node)},
                {"Labels", text::join(model::to_strings(json::string_map_at(node, "labels")), ", ")},
                {"Taints", text::join(json::strings_at(node, "taints"), ", ")}});
}

void print_node_spec(const json::Object& node) {
  print(labels_and_taints_of(node));
}

std::string timeline_of(const model::NodeState& state, bool online) {
  const auto end_of = [&](const model::StepState& step) {
    const bool runs = online && step.last.state == model::step_state::running;
    return std::max({step.started, step.changed, runs ? wall_time() : TimePoint()});
  };
  const auto first = std::ranges::min(state.steps, {}, &model::StepState::started).started;
  const auto whole = std::max(end_of(std::ranges::max(state.steps, {}, end_of)) - first, 1ms);
  const auto share = [&](TimePoint time) { return std::chrono::duration<double>(time - first) / whole; };
  std::vector<std::vector<std::string>> rows{{"AT", "TOOK", "STEP"}};
  if (decorated()) rows[0].insert(rows[0].end() - 1, "");
  for (const auto& step : state.steps) {
    rows.push_back({"+" + format_duration(step.started - first), format_duration(end_of(step) - step.started),
                    describe(model::Event{.body = step.last})});
    const auto drawn = bar(share(step.started), share(end_of(step) + 1ms), 20);
    if (decorated()) rows.back().insert(rows.back().end() - 1, drawn);
  }
  return table(rows);
}

void print_node(const json::Object& node) {
  const auto state = model::node_state_from_json(node);
  const auto field = [&](std::string_view key) { return text::one_line(json::string_at(node, key)); };
  print(labels_and_taints_of(node));
  print(
      table({{"Id", field("id")},
             {"Host", fmt::format("{}, {}, drover {}", field("address"), field("architecture"), field("version"))},
             {"Stage", fmt::format("{} since {}", paint(field("stage"), colour_of_stage(state.stage)), field("since"))},
             {"Status", status_of(node)},
             {"Plan", model::short_checksum(field("plan"))}}));
  if (!json::bool_at(node, "online") && !field("last_seen").empty()) print("Last seen  " + field("last_seen"));
  if (!state.findings.empty()) print("\n" + format_findings(state.findings));
  if (!state.steps.empty()) print("\n" + timeline_of(state, json::bool_at(node, "online")));
  if (!state.probes.empty()) print("");
  for (const auto& probe : state.probes) print(describe(model::Event{.body = probe.last}));
  if (!json::array_at(node, "output").empty()) print("\n" + paint("Recent output", Colour::bold));
  for (const auto& event : json::list_at(node, "output", model::event_from_json)) {
    if (event) print(format_time(event->time) + " " + describe(*event));
  }
}

void print_node_message(const json::Object& answer) {
  print(fmt::format("{}: {}", json::string_at(answer, "node"), json::string_at(answer, "message")));
}

Result<Exit> run_node_roles(const NodeArguments& arguments) {
  const auto roles = arguments.roles.required_roles();
  if (!roles) return fail(roles);
  return arguments.hub.show(arguments.call("node-change", {{"roles", json::from_strings(model::role_names(*roles))}}),
                            print_node_spec);
}

Result<Exit> run_node_remove(const NodeArguments& arguments) {
  json::Object last;
  const json::Object params{
      {"name", arguments.name}, {"force", arguments.force}, {"timeout_ms", arguments.timeout.count()}};
  const auto ended = arguments.hub.follow("node-remove", params, [&](const json::Object& result) {
    if (result.contains("progress")) note(text::one_line(json::string_at(result, "progress")));
    last = result;
  });
  if (!ended) return fail(ended);
  return arguments.hub.show(last, print_node_message);
}

}  // namespace

void declare_node(Command& root) {
  const auto given = std::make_shared<NodeArguments>();
  auto node = root.subcommand("node", "Look at one node, or change it");
  const auto add = [&](const std::string& name, const std::string& help) {
    auto command = node.subcommand(name, help);
    command.required("NAME", given->name, "The node's name, CLUSTER/NAME, or its id");
    given->hub.declare(command);
    return command;
  };

  add("show", "Show its findings, steps, probes and recent output").action([given] {
    return given->hub.show(given->call("node-show"), print_node);
  });

  auto approve = add("approve", "Release its held plan");
  approve.flag("--out-of-turn", given->out_of_turn, "Give it the change that it waits for now, with no drain");
  approve.action([given] {
    return given->hub.show(given->call("node-approve", {{"out_of_turn", given->out_of_turn}}), print_node_message);
  });

  auto retry = add("retry", "Run its failed plan again");
  retry.flag("--force", given->force, "Also a plan that restores a snapshot");
  retry.action(
      [given] { return given->hub.show(given->call("node-retry", {{"force", given->force}}), print_node_message); });

  auto roles = add("roles", "Set its roles: add the worker role to a server, or take it off");
  given->roles.declare(roles);
  roles.action([given] { return run_node_roles(*given); });

  for (const std::string kind : {"label", "taint"}) {
    auto edit = add(kind, fmt::format("Set or remove {}s, on the live Node too", kind));
    edit.option("CHANGE", given->items, kind == "label" ? "key=value, or key-" : "key=value:Effect, or key-");
    edit.action([given, kind] {
      return given->hub.show(given->call("node-change", {{kind + "s", json::from_strings(given->items)}}),
                             print_node_spec);
    });
  }

  auto remove = add("remove", "Drain it, delete its Node and revoke its credential");
  remove.flag("--force", given->force, "Even the last server, and whatever cannot be drained or deleted");
  remove.option("--timeout", given->timeout, "How long to wait for the drain");
  remove.action([given] { return run_node_remove(*given); });
}

}  // namespace drover::cli
