#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/common/output.hpp"
#include "cli/hub/client.hpp"
#include "cli/hub/commands.hpp"
#include "model/event.hpp"

namespace drover::cli {
namespace {

void print_stored_event(const json::Object& stored, bool as_json) {
  if (as_json) return print_json(stored);
  const auto event = model::event_from_json(stored);
  if (event) print(fmt::format("{} {} {}", json::string_at(stored, "received"), event->node, describe(*event)));
}

}  // namespace

void declare_hub_events(Command& root) {
  struct Arguments {
    HubClient hub;
    std::string name;
    bool follow = false;
  };
  const auto given = std::make_shared<Arguments>();
  auto command = root.subcommand("events", "Print the stored events, each with the time at which the hub received it");
  command.option("NAME", given->name, "Only this node's");
  command.flag("--follow", given->follow, "Keep printing new ones");
  given->hub.declare(command);
  command.action([given] {
    json::Object params{{"name", given->name}, {"follow", given->follow}};
    const auto print_page = [&](const json::Object& page) {
      for (const auto& event : json::array_at(page, "events")) print_stored_event(event.as_object(), given->hub.json);
      params["after"] = json::integer_at(page, "position");
    };
    const auto ended = given->follow ? run_to_end(given->hub.keep_following("events", params, print_page, note_waiting))
                                     : given->hub.follow("events", params, print_page);
    return ended.map([] { return Exit::fine; });
  });
}

}  // namespace drover::cli
