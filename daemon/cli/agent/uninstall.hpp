// The last step of `leave --purge`: running the uninstaller that came with RKE2 or K3s.
#pragma once

#include "base/result.hpp"

namespace drover::cli {

// Asks first, unless `agreed`. With no terminal to ask on, or no uninstaller, it says so and gives false.
Result<bool> uninstall_runtime(bool agreed);

}  // namespace drover::cli
