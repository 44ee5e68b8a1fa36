// Wall-clock times and lengths of time, as drover writes and reads them. Deadlines use steady_clock instead.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace drover {

using namespace std::chrono_literals;

using Duration = std::chrono::milliseconds;
// In milliseconds, so that a certificate's year 9999 fits.
using TimePoint = std::chrono::time_point<std::chrono::system_clock, Duration>;

TimePoint wall_time();

// RFC 3339 in UTC: "2026-01-05T10:03:11Z", and "2026-01-05T10:03:11.120Z".
std::string format_time(TimePoint time);
std::string format_time_ms(TimePoint time);
// RFC 3339 with any fraction and offset.
std::optional<TimePoint> parse_time(std::string_view value);

// "350ms", "12s", "3m 05s", "2h 10m", "4d 03h"
std::string format_duration(Duration duration);
// "90s", "10m", "1h30m", "7d", "250ms", and "0".
Result<Duration> parse_duration(std::string_view value);

}  // namespace drover
