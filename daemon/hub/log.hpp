// The hub's own log: one line each on stderr, with a priority where that is the journal.
#pragma once

#include <string_view>

#include "base/result.hpp"

namespace drover::hub {

bool logs_to_journal();

void log_info(std::string_view line);
void log_warning(std::string_view line);
void log_error(const Error& error, std::string_view consequence);

}  // namespace drover::hub
