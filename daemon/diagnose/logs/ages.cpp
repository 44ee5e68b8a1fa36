#include "diagnose/logs/ages.hpp"

#include <ctime>
#include <string>

#include <re2/re2.h>

#include "base/text.hpp"
#include "diagnose/logs/scan.hpp"

namespace drover::diagnose {
namespace {

// `kubectl describe node` gives a condition's last heartbeat, and then its last change.
bool is_old_condition(std::string_view message) {
  if (!message.starts_with("Ready ")) return false;
  const std::string row(message);
  std::tm heartbeat{};
  std::tm change{};
  constexpr const char* date = " %a, %d %b %Y %T %z";
  const auto comma = row.find(", ");
  const char* rest = comma == std::string::npos ? nullptr : strptime(&row[comma - 3], date, &heartbeat);
  if (rest == nullptr || strptime(rest, date, &change) == nullptr) return false;
  return std::chrono::seconds(timegm(&heartbeat) - timegm(&change)) >= lasting_time;
}

bool is_old_row(std::string_view message) {
  static const RE2 row(
      // An event that was last seen under ten minutes ago, and first more than that.
      R"((?:^|\s)(?:\d+s|\dm\w*) +\(x\d+ over (?:\d\d+m|\d+[hd]))"
      // One that is frequent.
      R"(|\(x(?:[3-9]\d|\d{3,}) over (?:[5-9]m|\d\d+m|\d+[hd]))"
      // The back-offs before a pod's sixth restart add up to five minutes.
      R"(|(?:CrashLoopBackOff|Error)\s+(?:[6-9]|\d\d+)\s)"
      // A Node or a pod that is not new.
      R"(|(?:NotReady\S*\s+\S+|(?:ImagePullBackOff|ErrImagePull)\s+\d+)\s+(?:\d\d+m|\d+[hdy]))",
      RE2::Latin1);
  return RE2::PartialMatch(re2::StringPiece(message.data(), message.size()), row);
}

}  // namespace

bool says_it_has_lasted(const LogLine& line) {
  // The kubelet's longest back-off.
  if (line.style != LogStyle::logrus && text::contains(line.message, "ack-off 5m0s")) return true;
  const bool is_table = line.style == LogStyle::bare && line.time == TimePoint();
  return is_table && (is_old_condition(line.message) || is_old_row(line.message));
}

}  // namespace drover::diagnose
