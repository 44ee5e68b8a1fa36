// From what was found in logs to findings. Pure.
#pragma once

#include <vector>

#include "diagnose/logs/scan.hpp"
#include "model/finding.hpp"

namespace drover::diagnose {

// One finding for each id, the best supported first; rank() then links them. A fatal line that no signature fits
// gives runtime.crash-loop. Fact rules get at what a signature captured through LogScan::match().
std::vector<model::Finding> findings_from_logs(const LogScan& scan);

}  // namespace drover::diagnose
