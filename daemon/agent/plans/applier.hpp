// One run of a plan: downloads, files, install the runtime, instructions, start the runtime.
#pragma once

#include <optional>

#include "agent/plans/run.hpp"
#include "plans/format/plan.hpp"
#include "plans/format/saved_output.hpp"

namespace drover::apply {

// Knows the secrets in the plan's files, in its variables and in the agent's.
Redactor redactor_for(const plans::Plan& plan);

// The first part. It changes nothing that is in use, so it may be cancelled. Gives the failure, if there is one.
Task<std::optional<model::Finding>> fetch_downloads(const plans::Plan& plan, const Run& run);

// The rest, which must not be cancelled. `outputs` gets the stdout of each instruction with saveOutput that ran.
Task<std::optional<model::Finding>> change_host(const plans::Plan& plan, const Run& run, plans::SavedOutputs& outputs);

}  // namespace drover::apply
