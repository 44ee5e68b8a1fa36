// What the subcommands of `drover plan` share.
#pragma once

#include <string>

#include "cli/common/command.hpp"
#include "plans/rke2/problem.hpp"

namespace drover::cli {

void declare_plan_render(Command& plan);
void declare_plan_check(Command& plan);
void declare_plan_diff(Command& plan);

// A plan or a cluster.yaml; "-" is standard input. Every error is bad input.
Result<std::string> read_plan_input(const std::string& file);

// On stderr, one a line.
void note_problems(const plans::Problems& problems);

}  // namespace drover::cli
