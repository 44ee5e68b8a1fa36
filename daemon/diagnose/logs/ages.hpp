// Some lines say themselves how long a condition has held, so that one of them is as good as minutes of repeats.
#pragma once

#include "diagnose/logs/line.hpp"

namespace drover::diagnose {

// For longer than a healthy start takes.
bool says_it_has_lasted(const LogLine& line);

}  // namespace drover::diagnose
