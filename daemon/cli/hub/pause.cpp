#include "cli/common/output.hpp"
#include "cli/hub/client.hpp"
#include "cli/hub/commands.hpp"

namespace drover::cli {

void declare_pause(Command& root) {
  const auto hub = std::make_shared<HubClient>();
  const auto add = [&](const std::string& name, const std::string& help, const std::string& outcome) {
    auto command = root.subcommand(name, help);
    hub->declare(command);
    command.action([=] { return hub->show(hub->call(name), [&](const json::Object&) { print(outcome); }); });
  };
  add("pause", "Send no plans and change no Node, as during an etcd restore",
      "The hub is paused. A plan that a node has already runs to its end.");
  add("resume", "End a pause", "The hub sends plans again.");
}

}  // namespace drover::cli
