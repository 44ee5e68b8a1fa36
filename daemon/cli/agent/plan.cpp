#include "cli/agent/plan.hpp"

#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/agent/commands.hpp"
#include "cli/common/output.hpp"

namespace drover::cli {

Result<std::string> read_plan_input(const std::string& file) {
  auto content =
      file == "-" ? read_all(STDIN_FILENO, "standard input", limits::plan_bytes) : read_file(file, limits::plan_bytes);
  if (!content) return bad_input(content.error().message, "Name a plan or a cluster.yaml that can be read.");
  return content;
}

void note_problems(const plans::Problems& problems) {
  for (const auto& problem : problems)
    note(text::printable((problem.fatal ? "error: " : "warning: ") + to_string(problem)));
}

void declare_plan(Command& root) {
  auto plan = root.subcommand("plan", "Render, check and preview plans");
  declare_plan_render(plan);
  declare_plan_check(plan);
  declare_plan_diff(plan);
}

}  // namespace drover::cli
