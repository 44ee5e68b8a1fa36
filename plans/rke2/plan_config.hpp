// What a plan, the hub's or Rancher's, means for the runtime on its node.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "plans/format/plan.hpp"
#include "plans/rke2/config.hpp"

namespace drover::plans {

// The plan's `runtime`, or what Rancher's install instruction and config files say; what they do not say is empty.
// Nothing for a plan that has no bearing on a runtime.
std::optional<Runtime> runtime_of(const Plan& plan);

// The runtime's config files once the plan has written and deleted its own.
std::vector<ConfigFile> config_files_after(const Plan& plan, std::string_view runtime, std::vector<ConfigFile> on_disk);

}  // namespace drover::plans
