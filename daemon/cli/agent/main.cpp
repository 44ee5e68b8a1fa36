#include "cli/agent/commands.hpp"

namespace {

void declare_commands(drover::cli::Command& root) {
  drover::cli::declare_join(root);
  drover::cli::declare_adopt(root);
  drover::cli::declare_leave(root);
  drover::cli::declare_run(root);
  drover::cli::declare_status(root);
  drover::cli::declare_why(root);
  drover::cli::declare_check(root);
  drover::cli::declare_bundle(root);
  drover::cli::declare_events(root);
  drover::cli::declare_plan(root);
  drover::cli::declare_apply(root);
  drover::cli::declare_approve(root);
  drover::cli::declare_retry(root);
  drover::cli::declare_upgrade(root);
  drover::cli::declare_explain(root);
  drover::cli::declare_validate_config(root);
  drover::cli::declare_validate_connection(root);
}

}  // namespace

int main(int argc, char** argv) {
  return drover::cli::run_program("drover", "Joins this host to an RKE2 cluster, and says why whenever that stalls.",
                                  argc, argv, declare_commands);
}
