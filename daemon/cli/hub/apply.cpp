#include <array>
#include <unistd.h>

#include <fmt/format.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/common/output.hpp"
#include "cli/hub/client.hpp"
#include "cli/hub/commands.hpp"
#include "model/messages.hpp"
#include "plans/rke2/diff.hpp"

namespace drover::cli {
namespace {

struct ApplyArguments {
  HubClient hub;
  std::string file;
  bool dry_run = false;
  bool force = false;
};

std::string some_of(std::vector<std::string> names) {
  constexpr std::size_t most_named = 20;
  if (names.size() <= most_named) return text::join(names, ", ");
  const auto others = names.size() - most_named;
  names.resize(most_named);
  return fmt::format("{} and {} more", text::join(names, ", "), others);
}

void print_effects(const json::Object& report) {
  constexpr std::array<std::pair<const char*, const char*>, 5> titles{{{"hold", "Held until approved"},
                                                                       {"restart", "Restart"},
                                                                       {"change", "Change with no restart"},
                                                                       {"none", "No change"},
                                                                       {"not-started", "Not started yet"}}};
  std::map<std::string, std::vector<std::string>> names;
  for (const auto& node : json::array_at(report, "nodes")) {
    names[json::string_at(node.as_object(), "effect")].push_back(json::string_at(node.as_object(), "name"));
  }
  for (const auto& [effect, title] : titles) {
    if (names.contains(effect)) print(fmt::format("{} ({}): {}", title, names[effect].size(), some_of(names[effect])));
  }
}

void print_apply_report(const json::Object& report) {
  if (json::bool_at(report, "applied")) {
    print_effects(report);
    return print(fmt::format("Revision {} is in force. To follow it: drover-hub nodes --watch",
                             json::integer_at(report, "revision")));
  }
  for (const auto& change : json::array_at(report, "changes")) {
    print(paint("On " + some_of(json::strings_at(change.as_object(), "nodes")) + ":", Colour::bold));
    print(plans::describe(plans::plan_diff_from_json(change.as_object())) + "\n");
  }
  print_effects(report);
  for (const auto& refusal : json::list_at(report, "refusals", model::error_from_json)) {
    print_error("Refused without --force", refusal, false);
  }
  print("This was a dry run: nothing has changed.");
}

Result<Exit> run_hub_apply(const ApplyArguments& given) {
  const bool piped = given.file == "-";
  const auto content = piped ? read_all(STDIN_FILENO, "standard input") : read_file(given.file);
  if (!content) return bad_input(content.error().message);
  const auto report =
      given.hub.call("apply", {{"text", *content},
                               {"path", std::filesystem::absolute(piped ? "stdin" : given.file).string()},
                               {"dry_run", given.dry_run},
                               {"force", given.force}});
  const auto shown = given.hub.show(report, print_apply_report);
  return shown && !json::array_at(*report, "refusals").empty() ? Exit::failed : shown;
}

}  // namespace

void declare_hub_apply(Command& root) {
  const auto given = std::make_shared<ApplyArguments>();
  auto command = root.subcommand("apply", "Put a cluster.yaml in force, and roll it out");
  command.required("-f,--file", given->file, "The cluster.yaml, or - for standard input");
  command.flag("--dry-run", given->dry_run, "Only show which nodes would change, restart or hold");
  command.flag("--force", given->force, "Also a guarded change, a downgrade or a skipped minor version");
  given->hub.declare(command);
  command.action([given] { return run_hub_apply(*given); });
}

}  // namespace drover::cli
