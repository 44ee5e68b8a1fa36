#include "cli/hub/commands.hpp"

namespace {

void declare_commands([[maybe_unused]] drover::cli::Command& root) {}

}  // namespace

int main(int argc, char** argv) {
  return drover::cli::run_program("drover-hub", "The management server for drover nodes.", argc, argv,
                                  declare_commands);
}
