#include "cli/agent/commands.hpp"

namespace {

void declare_commands([[maybe_unused]] drover::cli::Command& root) {}

}  // namespace

int main(int argc, char** argv) {
  return drover::cli::run_program("drover", "Joins this host to an RKE2 cluster, and says why whenever that stalls.",
                                  argc, argv, declare_commands);
}
