// The commands of drover-hub. Each is declared in the file of its name.
#pragma once

#include "cli/common/command.hpp"

namespace drover::cli {}  // namespace drover::cli
