// Waking costs more than most of what an idle agent then does, so all that it repeats wakes on the same beat.
#pragma once

#include <chrono>

#include "base/time.hpp"

namespace drover::apply {

// The time until the steady clock next shows a multiple of `period`. It is never more than `period`.
inline Duration until_next_beat(Duration period) {
  const auto now = std::chrono::floor<Duration>(std::chrono::steady_clock::now().time_since_epoch());
  return period - now % period;
}

}  // namespace drover::apply
