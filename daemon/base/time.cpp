#include "base/time.hpp"

#include <ctime>

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/text.hpp"

namespace drover {
namespace {

std::string date_and_time(TimePoint time) {
  const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday,
                     parts.tm_hour, parts.tm_min, parts.tm_sec);
}

}  // namespace

TimePoint wall_time() {
  return std::chrono::floor<Duration>(std::chrono::system_clock::now());
}

std::string format_time(TimePoint time) {
  return date_and_time(time) + "Z";
}

std::string format_time_ms(TimePoint time) {
  const auto fraction = time - std::chrono::floor<std::chrono::seconds>(time);
  return fmt::format("{}.{:03}Z", date_and_time(time), fraction.count());
}

std::optional<TimePoint> parse_time(std::string_view value) {
  const std::string terminated(value);
  std::tm parts{};
  const char* rest = strptime(terminated.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  if (rest == nullptr) return std::nullopt;
  TimePoint time{std::chrono::seconds(timegm(&parts))};
  if (*rest == '.') {
    ++rest;
    for (int weight = 100; *rest >= '0' && *rest <= '9'; weight /= 10, ++rest) time += Duration((*rest - '0') * weight);
  }
  rest = strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0') return std::nullopt;
  time -= std::chrono::seconds(parts.tm_gmtoff);
  // An offset can push it into a year that has no four digits, which could be written but not read again.
  using namespace std::chrono;
  if (time < sys_days(year(0) / January / 1) || time >= sys_days(year(10'000) / January / 1)) return std::nullopt;
  return time;
}

std::string format_duration(Duration duration) {
  const auto seconds = duration / 1s;
  if (duration < 1s) return fmt::format("{}ms", std::max(duration, 0ms).count());
  if (duration < 1min) return fmt::format("{}s", seconds);
  if (duration < 1h) return fmt::format("{}m {:02}s", seconds / 60, seconds % 60);
  if (duration < 24h) return fmt::format("{}h {:02}m", seconds / 3600, seconds / 60 % 60);
  return fmt::format("{}d {:02}h", seconds / 86400, seconds / 3600 % 24);
}

Result<Duration> parse_duration(std::string_view value) {
  const auto trimmed = text::trim(value);
  if (trimmed == "0") return 0ms;
  const RE2 term(R"(\s*(\d{1,6})\s*(ms|s|m|h|d))");
  re2::StringPiece rest(trimmed.data(), trimmed.size());
  Duration total{};
  int amount = 0;
  for (std::string unit; RE2::Consume(&rest, term, &amount, &unit);) {
    const Duration one = unit == "ms" ? 1ms : unit == "s" ? 1s : unit == "m" ? 1min : unit == "h" ? 1h : 24h;
    total += amount * one;
  }
  // Timers count nanoseconds in 64 bits, which is 292 years.
  if (trimmed.empty() || !rest.empty() || total > std::chrono::years(100)) {
    return bad_input(fmt::format("'{}' is not a length of time", value), "Write it like 90s, 10m, 1h30m or 7d.");
  }
  return total;
}

}  // namespace drover
