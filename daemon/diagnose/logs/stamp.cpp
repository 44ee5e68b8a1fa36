#include "diagnose/logs/stamp.hpp"

#include <algorithm>
#include <ctime>

namespace drover::diagnose {
namespace {

namespace chrono = std::chrono;

// In `shape`, 9 stands for a digit and ? for anything.
bool has_shape(std::string_view value, std::string_view shape) {
  if (value.size() < shape.size()) return false;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const bool fits = shape[i] == '9' ? value[i] >= '0' && value[i] <= '9' : shape[i] == '?' || shape[i] == value[i];
    if (!fits) return false;
  }
  return true;
}

int digits_at(std::string_view value, std::size_t at, std::size_t length) {
  int number = 0;
  for (const char digit : value.substr(at, length)) number = number * 10 + (digit == ' ' ? 0 : digit - '0');
  return number;
}

std::optional<TimePoint> midnight_of(int year, int month, int day) {
  const chrono::year_month_day date{chrono::year(year), chrono::month(static_cast<unsigned>(month)),
                                    chrono::day(static_cast<unsigned>(day))};
  if (!date.ok()) return {};
  return chrono::sys_days(date);
}

// A date without a year is the latest such day that is not in the future.
std::optional<TimePoint> recent_midnight(int month, int day, const Calendar& calendar) {
  const auto this_year = midnight_of(calendar.year, month, day);
  return this_year && *this_year <= calendar.now + 48h ? this_year : midnight_of(calendar.year - 1, month, day);
}

int month_named(std::string_view name) {
  const auto at = std::string_view("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec ").find(name);
  return at == std::string_view::npos ? 0 : static_cast<int>(at / 4) + 1;
}

// Takes "hh:mm:ss" and any fraction off `rest`.
Duration take_clock(std::string_view& rest) {
  Duration clock = 1h * digits_at(rest, 0, 2) + 1min * digits_at(rest, 3, 2) + 1s * digits_at(rest, 6, 2);
  rest.remove_prefix(8);
  if (has_shape(rest, ".9") || has_shape(rest, ",9")) {
    if (has_shape(rest, "?999")) clock += 1ms * digits_at(rest, 1, 3);
    rest.remove_prefix(std::min(rest.find_first_not_of("0123456789", 1), rest.size()));
  }
  return clock;
}

std::optional<Duration> take_zone(std::string_view& rest) {
  for (const std::string_view utc : {"Z", " UTC"}) {
    if (!rest.starts_with(utc)) continue;
    rest.remove_prefix(utc.size());
    return 0ms;
  }
  if (!has_shape(rest, "?99") || (rest[0] != '+' && rest[0] != '-')) return {};
  const std::size_t minutes_at = has_shape(rest, "???:99") ? 4 : 3;
  if (!has_shape(rest.substr(minutes_at), "99")) return {};
  const Duration offset = 1h * digits_at(rest, 1, 2) + 1min * digits_at(rest, minutes_at, 2);
  const bool west = rest[0] == '-';
  rest.remove_prefix(minutes_at + 2);
  return west ? -offset : offset;
}

// journalctl names the month in the locale's language: "janv. 05 ", "1月 05 ".
bool is_foreign_date(std::string_view date) {
  return date.size() >= 7 && date.size() <= 16 && has_shape(date.substr(date.size() - 4), " ?9 ") &&
         date.find(' ') == date.size() - 4;
}

}  // namespace

Calendar::Calendar(TimePoint present) : now(present) {
  const auto seconds = chrono::system_clock::to_time_t(present);
  std::tm local{};
  localtime_r(&seconds, &local);
  year = local.tm_year + 1900;
  utc_offset = chrono::seconds(local.tm_gmtoff);
}

std::optional<Stamp> read_stamp(std::string_view line, const Calendar& calendar) {
  const auto colon = line.substr(0, 20).find(':');
  if (colon == std::string_view::npos || colon < 8 || !has_shape(line.substr(colon - 2), "99:99:99")) return {};
  auto date = line.substr(0, colon - 2);
  if (date.size() == 15 && date[3] == ' ') date.remove_prefix(4);  // the weekday of journalctl -o short-full

  Stamp stamp{.rest = line.substr(colon - 2)};
  std::optional<TimePoint> midnight;
  if (date.size() == 6 && has_shape(date, "?9999 ") && std::string_view("IWEF").find(date[0]) != std::string::npos) {
    stamp.klog_level = date[0];
    midnight = recent_midnight(digits_at(date, 1, 2), digits_at(date, 3, 2), calendar);
  } else if (date.size() == 11 && has_shape(date, "9999?99?99")) {
    midnight = midnight_of(digits_at(date, 0, 4), digits_at(date, 5, 2), digits_at(date, 8, 2));
  } else if (has_shape(date, "??? 99 ") || has_shape(date, "???  9 ") || has_shape(date, "??? 9 ")) {
    midnight = recent_midnight(month_named(date.substr(0, 4)), digits_at(date, 4, date.size() == 6 ? 1 : 2), calendar);
  } else if (!is_foreign_date(date)) {
    return {};
  }
  const auto clock = take_clock(stamp.rest);
  const auto zone = take_zone(stamp.rest);
  stamp.zoned = zone.has_value();
  if (midnight) stamp.time = *midnight + clock - zone.value_or(calendar.utc_offset);
  return stamp;
}

}  // namespace drover::diagnose
