// Words for the health of clusters and operations. All of them are safe for a terminal.
#pragma once

#include <string>
#include <vector>

#include "hub/fleet/health.hpp"

namespace drover::cli {

// A line for each cluster, of which that of the hub's own also has the operations. Then one for each operation that has
// halted or failed, with the reason. Without `ages` it gives times, and so changes only when the health does.
std::vector<std::string> health_lines(const hub::Health& health, bool ages = true);
// How far it is, and where it has halted or failed.
std::string operation_line(const hub::OperationProgress& operation);

}  // namespace drover::cli
