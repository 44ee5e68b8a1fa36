#include "base/task.hpp"

#include <atomic>
#include <stdexcept>
#include <thread>

#include "base/semaphore.hpp"
#include "support/testing.hpp"

namespace drover::testing {
namespace {

struct Unwinding {
  int& count;
  ~Unwinding() { ++count; }
};

Task<> wait_for_ever(int& unwound) {
  const Unwinding guard{unwound};
  co_await sleep_for(1h);
}

Task<int> answer_after(Duration delay) {
  co_await sleep_for(delay);
  co_return 42;
}

Task<> throw_soon() {
  co_await sleep_for(1ms);
  throw std::runtime_error("broken");
}

TEST_CASE("race cancels the loser and waits for it to unwind") {
  int unwound = 0;
  CHECK(run_to_end(race(sleep_for(1ms), wait_for_ever(unwound))));
  CHECK_FALSE(run_to_end(race(wait_for_ever(unwound), sleep_for(1ms))));
  CHECK(unwound == 2);
}

TEST_CASE("race ends when one side never suspends") {
  int unwound = 0;
  const auto at_once = []() -> Task<> { co_return; };
  CHECK(run_to_end(race(at_once(), wait_for_ever(unwound))));
  CHECK(unwound == 1);
}

TEST_CASE("within gives the result, or nothing after the limit") {
  CHECK(run_to_end(within(1h, answer_after(1ms))) == 42);
  CHECK_FALSE(run_to_end(within(1ms, answer_after(1h))));
}

TEST_CASE("an exception in one task cancels the others and reaches the caller") {
  int unwound = 0;
  std::vector<Task<>> tasks;
  tasks.push_back(wait_for_ever(unwound));
  tasks.push_back(throw_soon());
  CHECK_THROWS_WITH(run_to_end(all_of(std::move(tasks))), "broken");
  CHECK(unwound == 1);
}

TEST_CASE("cancelling a group reaches tasks that wait on a signal or in a race") {
  int unwound = 0;
  Signal never;
  TaskGroup group;
  const auto on_signal = [&]() -> Task<> {
    const Unwinding guard{unwound};
    for (;;) co_await never.wait();
  };
  const auto in_race = [&]() -> Task<> { co_await race(wait_for_ever(unwound), wait_for_ever(unwound)); };
  group.spawn(on_signal());
  group.spawn(in_race());
  run_to_end(race(group.run(), sleep_for(2ms)));
  CHECK(unwound == 3);
  CHECK(group.size() == 0);
}

TEST_CASE("a signal tells a notification from a time-out") {
  Signal signal;
  std::optional<bool> notified;
  const auto wait = [&]() -> Task<> { notified = co_await signal.wait_for(1h); };
  const auto notify = [&]() -> Task<> {
    co_await sleep_for(1ms);
    signal.notify();
    co_await sleep_for(1h);
  };
  run_to_end(race(wait(), notify()));
  CHECK(notified == true);
  CHECK_FALSE(run_to_end(signal.wait_for(1ms)));
}

TEST_CASE("a semaphore gives turns in order, and a cancelled task gives up its place") {
  TaskSemaphore two(2);
  std::string order;
  const auto take = [&](char name, Duration held) -> Task<> {
    const auto turn = co_await two.lock();
    order += name;
    co_await sleep_for(held);
    order += '.';
  };
  const auto impatient = [&]() -> Task<> { co_await race(take('x', 1h), sleep_for(0ms)); };
  std::vector<Task<>> tasks;
  tasks.push_back(take('a', 1h));
  tasks.push_back(take('b', 1h));
  tasks.push_back(impatient());
  tasks.push_back(take('c', 0ms));
  run_to_end(race(all_of(std::move(tasks)), sleep_for(5ms)));
  CHECK(order.starts_with("ab"));
  CHECK_FALSE(text::contains(order, "."));

  order.clear();
  tasks = std::vector<Task<>>();
  for (const char name : {'d', 'e', 'f'}) tasks.push_back(take(name, 1ms));
  run_to_end(all_of(std::move(tasks)));
  CHECK(order.starts_with("de."));
  CHECK(order.size() == 6);
}

TEST_CASE("offloaded work runs elsewhere, and a cancelled caller waits for it") {
  CHECK(run_to_end(offload([] { return std::this_thread::get_id(); })) != std::this_thread::get_id());

  std::atomic<bool> released = false;
  bool finished = false;
  const auto release = [&]() -> Task<> {
    released = true;
    released.notify_one();
    co_return;
  };
  const auto work = [&] {
    released.wait(false);
    finished = true;
  };
  run_to_end(race(offload(work), release()));
  CHECK(finished);
}

}  // namespace
}  // namespace drover::testing
