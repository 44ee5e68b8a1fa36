// Reads one log as it comes, in any of the forms in which logs are written or pasted, and keeps only what matched.
// Its memory is bounded whatever the input. Scanners may run on different threads, each on one at a time.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "diagnose/logs/scan.hpp"

namespace drover::diagnose {

class LogScanner {
 public:
  // `source` is the file or unit that evidence will name. `now` gives a year to the times that lack one.
  explicit LogScanner(std::string source, TimePoint now = wall_time());
  LogScanner(LogScanner&&) noexcept;
  LogScanner& operator=(LogScanner&&) noexcept;
  ~LogScanner();

  // The next bytes of a file, in pieces of any size.
  void feed(std::string_view bytes);
  // One entry of the journal. `unit` is its unit or syslog identifier, such as "rke2-server.service" or "kernel".
  void feed_entry(std::string_view message, TimePoint time, std::string_view unit);
  // The file has ended, or was rotated: a last line without a newline counts now. More may be fed afterwards.
  void finish();
  // Frees the compiled patterns and buffers. Call it after each round where the scanner is kept.
  void rest();

  LogScan result() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace drover::diagnose
