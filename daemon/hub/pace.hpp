// Cuts long work on the event loop into slices, between which everything else gets its turn.
#pragma once

#include <chrono>

#include "base/task.hpp"

namespace drover::hub {

class Pace {
 public:
  bool slice_is_over() const { return std::chrono::steady_clock::now() - began_ >= 5ms; }

  // A request takes several turns of the loop, so this waits for a timer and not just for the next turn.
  Task<> rest_if_due() {
    if (!slice_is_over()) co_return;
    co_await sleep_for(1ms);
    began_ = std::chrono::steady_clock::now();
  }

 private:
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

}  // namespace drover::hub
