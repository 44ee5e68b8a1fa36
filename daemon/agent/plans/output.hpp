// What becomes of one of a child's two streams: lines for events, its last lines for a finding, and the whole of it
// where the plan asks. Memory is bounded whatever the child writes.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/limits.hpp"
#include "base/redact.hpp"

namespace drover::apply {

class OutputStream {
 public:
  static constexpr std::size_t saved_bytes = 4 * limits::mib;
  static constexpr double line_burst = 2000;
  static constexpr double lines_a_second = 100;

  using LineHandler = std::function<void(std::string line)>;
  using Clock = std::chrono::steady_clock;

  OutputStream(const Redactor& redactor, bool save, LineHandler on_line);

  void feed(std::string_view bytes, Clock::time_point now);
  // Gives out a last line that had no newline, and says what was left out.
  void finish();

  // Exactly as written. Nothing where it passed `saved_bytes`: Rancher would take a cut list for a short one.
  const std::optional<std::string>& saved() const { return saved_; }
  // The same without a copy, and empty for nothing.
  std::string take_saved() { return std::exchange(saved_, std::string()).value_or(""); }
  // Without secrets.
  std::string last_lines(std::size_t count) const;

 private:
  void end_line();
  void report_left_out();

  const Redactor& redactor_;
  bool save_;
  LineHandler on_line_;
  std::optional<std::string> saved_ = std::string();
  std::string line_;
  bool line_lost_ = false;  // its start was left out, so the rest of it is too
  bool in_private_key_ = false;
  std::string tail_;
  bool tail_cut_ = false;
  double allowance_ = line_burst;
  std::optional<Clock::time_point> refilled_;
  std::uint64_t left_out_ = 0;
};

}  // namespace drover::apply
