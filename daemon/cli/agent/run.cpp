#include "agent/service.hpp"
#include "cli/agent/commands.hpp"

namespace drover::cli {

void declare_run(Command& root) {
  auto command = root.subcommand("run", "The service: take plans, apply them and report");
  command.alias("sentinel");
  command.action([] { return agent::run_service().map([] { return Exit::fine; }); });
}

}  // namespace drover::cli
