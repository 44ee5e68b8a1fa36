#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/common/output.hpp"
#include "cli/hub/client.hpp"
#include "cli/hub/commands.hpp"
#include "model/event.hpp"
#include "model/story.hpp"

namespace drover::cli {
namespace {

// By each node's epoch, since two nodes may have one name.
using ToldStates = std::map<std::string, model::NodeState>;

void print_if_news(const json::Object& stored, ToldStates& told) {
  const auto event = json::decode<model::Event>(stored);
  if (!event) return;
  auto& state = told[event->epoch];
  if (model::is_news(event->body, state))
    print(fmt::format("{} {} {}", json::string_at(stored, "received"), event->node, describe(*event)));
  state.apply(*event);
}

}  // namespace

void declare_hub_events(Command& root) {
  struct Arguments {
    HubClient hub;
    hub::ListEvents request;
  };
  const auto given = std::make_shared<Arguments>();
  auto command = root.subcommand("events", "Print the stored events, each with the time at which the hub received it");
  command.option("NAME", given->request.name, "Only this node's");
  command.flag("--follow", given->request.follow, "Keep printing new ones");
  given->hub.declare(command);
  command.action([given] {
    ToldStates told;
    const auto print_page = [&](const json::Object& sent) {
      return json::decode<hub::EventPage>(sent).map([&](const hub::EventPage& page) {
        for (const auto& event : page.events) given->hub.json ? print_json(event) : print_if_news(event, told);
        given->request.after = page.position;
      });
    };
    const auto away = given->request.follow ? note_waiting : HubClient::OnAbsence();
    return run_to_end(given->hub.follow(given->request, print_page, away)).map([] { return Exit::fine; });
  });
}

}  // namespace drover::cli
