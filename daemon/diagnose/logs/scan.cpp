#include "diagnose/logs/scan.hpp"

#include <algorithm>

#include "base/redact.hpp"
#include "base/text.hpp"
#include "diagnose/logs/line.hpp"

namespace drover::diagnose {

bool has_lasted(std::uint64_t count, TimePoint first, TimePoint last) {
  constexpr std::uint64_t many_untimed_lines = 30;
  return first == TimePoint() ? count >= many_untimed_lines : count >= 3 && last - first >= lasting_time;
}

// Go puts the reason last, so a long line loses its middle.
std::string as_evidence(std::string_view message) {
  constexpr std::size_t most_bytes = 700;
  auto line = text::one_line(Redactor().apply(unescaped(message)));
  if (line.size() <= most_bytes) return line;
  const auto tail = line.substr(line.size() - most_bytes / 2);
  return text::shorten(line, most_bytes / 2) + text::valid_utf8(tail.substr(std::min(tail.find(' '), tail.size())));
}

std::string LogMatch::detail(const std::string& name) const {
  const auto found = details.find(name);
  return found == details.end() ? "" : found->second;
}

void LogScan::add(LogScan other) {
  std::ranges::move(other.sources, std::back_inserter(sources));
  std::ranges::move(other.matches, std::back_inserter(matches));
  std::ranges::move(other.last_errors, std::back_inserter(last_errors));
  std::ranges::move(other.unexplained, std::back_inserter(unexplained));
}

void LogScan::forget_before(TimePoint time) {
  const auto earlier = [&](TimePoint seen) { return seen != TimePoint() && seen < time; };
  std::erase_if(matches, [&](const LogMatch& item) { return earlier(item.last); });
  std::erase_if(last_errors, [&](const LastError& item) { return earlier(item.time); });
  std::erase_if(unexplained, [&](const UnexplainedError& item) { return earlier(item.last); });
}

const LogMatch* LogScan::match(const Code& code) const {
  const LogMatch* latest = nullptr;
  for (const auto& item : matches) {
    if (item.code == code && (latest == nullptr || item.last >= latest->last)) latest = &item;
  }
  return latest;
}

const LastError* LogScan::last_error(std::string_view component) const {
  const LastError* latest = nullptr;
  for (const auto& item : last_errors) {
    if (item.component == component && (latest == nullptr || item.time >= latest->time)) latest = &item;
  }
  return latest;
}

}  // namespace drover::diagnose
