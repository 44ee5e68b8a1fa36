#include "cli/agent/commands.hpp"
#include "cli/common/output.hpp"
#include "enroll/join.hpp"

namespace drover::cli {
namespace {

struct LeaveOptions {
  bool purge = false;
  bool json = false;
};

Result<Exit> leave_this_host(const LeaveOptions& options) {
  enroll::Narrator narrator(note, "");
  const auto left = run_to_end(enroll::leave(enroll::Paths::from_environment(), options.purge, narrator));
  if (!left) return fail(left);
  if (left->was_joined && !left->stock_agent_back) {
    narrator.say(
        "RKE2 was left as it is, and the server still lists this node. To retire the node, remove it there and "
        "run rke2-uninstall.sh here.");
  }
  if (options.json) {
    print_json(json::Object{
        {"was_joined", left->was_joined}, {"stock_agent", left->stock_agent_back}, {"purged", options.purge}});
  } else if (left->stock_agent_back) {
    print("rancher-system-agent has its place back.");
  } else {
    print(left->was_joined ? "drover has left this host." : "This host has not joined.");
  }
  return Exit::fine;
}

}  // namespace

void declare_leave(Command& root) {
  auto command = root.subcommand("leave", "Undo join or adopt; RKE2 keeps running");
  const auto options = std::make_shared<LeaveOptions>();
  command.flag("--purge", options->purge, "Also remove the machine id, the history, and the binary that was installed");
  command.json_flag(options->json);
  command.action([options] { return leave_this_host(*options); });
}

}  // namespace drover::cli
