// One log line, taken out of whatever it came wrapped in: Markdown, colour, journalctl, a pod log, an installer's
// output in the stock agent's log.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "diagnose/logs/stamp.hpp"

namespace drover::diagnose {

enum class LogLevel { unknown, info, warning, error, fatal };
enum class LogStyle { bare, logrus, klog, etcd, script };

struct LogLine {
  std::string_view message;  // with its escapes; valid until the next parse
  std::string_view tag;      // the syslog identifier or unit, if any
  std::string_view host;     // likewise
  TimePoint time;            // the outermost, since the journal stamps all programs alike
  bool zoned = false;
  LogLevel level = LogLevel::unknown;
  LogStyle style = LogStyle::bare;
  bool in_pod = false;    // in the form of a container runtime's log
  bool echo = false;      // a command that a shell shows under set -x
  std::uint32_t pid = 0;  // as syslog or the journal gives it
};

class LineParser {
 public:
  explicit LineParser(TimePoint now) : calendar_(now) {}

  LogLine parse(std::string_view raw);

 private:
  std::string_view without_colour(std::string_view raw);
  std::string_view open_envelope(std::string_view object, LogLine& line);
  bool take_stamp(LogLine& line) const;
  bool take_logrus(LogLine& line) const;
  void read_json(LogLine& line) const;

  Calendar calendar_;
  std::string uncoloured_;
  std::string unwrapped_;
  std::string tag_;
};

// With one level of quoting, however many the line had.
std::string unescaped(std::string_view message);
// What patterns see: no quotes or escapes at all, and single spaces. Pasting and nesting change those most.
void make_plain(std::string_view message, std::string& plain);

}  // namespace drover::diagnose
