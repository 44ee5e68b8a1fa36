// Mutual exclusion between tasks, in the order in which they asked.
#pragma once

#include <list>
#include <memory>

#include "base/task.hpp"

namespace drover {

class TaskMutex {
 public:
  // A place in the queue, which is given up when it is destroyed.
  using Lock = std::shared_ptr<const void>;

  Task<Lock> lock() {
    const auto place = queue_.emplace(queue_.end());
    const Lock held(&*place, [this, place](const void*) {
      queue_.erase(place);
      moved_.notify();
    });
    while (queue_.begin() != place) co_await moved_.wait();
    co_return held;
  }

 private:
  std::list<char> queue_;
  Signal moved_;
};

}  // namespace drover
