// Limits how many tasks do something at once. They get their turns in the order in which they asked.
#pragma once

#include <list>
#include <memory>

#include "base/task.hpp"

namespace drover {

class TaskSemaphore {
 public:
  // A turn, which ends when it is destroyed.
  using Lock = std::shared_ptr<const void>;

  explicit TaskSemaphore(std::size_t places) : places_(places) {}

  Task<Lock> lock() {
    const auto asker = waiting_.emplace(waiting_.end());
    Lock turn(&*asker, [this, asker](const void*) {
      (asker->admitted ? inside_ : waiting_).erase(asker);
      admit();
    });
    admit();
    while (!asker->admitted) co_await asker->woken.wait();
    co_return turn;
  }

 private:
  struct Asker {
    bool admitted = false;
    Signal woken;  // one each, so that a free place wakes one task and not thousands
  };

  void admit() {
    while (inside_.size() < places_ && !waiting_.empty()) {
      inside_.splice(inside_.end(), waiting_, waiting_.begin());
      inside_.back().admitted = true;
      inside_.back().woken.notify();
    }
  }

  std::size_t places_;
  std::list<Asker> waiting_;
  std::list<Asker> inside_;
};

struct TaskMutex : TaskSemaphore {
  TaskMutex() : TaskSemaphore(1) {}
};

}  // namespace drover
