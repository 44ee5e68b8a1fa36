// Notices that the wall clock was set, by comparing it with the steady one.
#pragma once

#include <string>

#include "base/time.hpp"

namespace drover {

class ClockWatch {
 public:
  // How far it was set forward (or back, if negative) since the last call. Zero for a drift or a small correction.
  Duration jump() {
    const auto moved = offset() - offset_;
    offset_ += moved;
    return std::chrono::abs(moved) < least_jump ? 0ms : moved;
  }

 private:
  static constexpr Duration least_jump = 10s;

  static Duration offset() {
    const auto steady = std::chrono::floor<Duration>(std::chrono::steady_clock::now().time_since_epoch());
    return wall_time().time_since_epoch() - steady;
  }

  Duration offset_ = offset();
};

// "forward by 3h 00m"
inline std::string describe_jump(Duration jump) {
  return (jump < 0ms ? "back by " : "forward by ") + format_duration(std::chrono::abs(jump));
}

}  // namespace drover
