#include "host/drain.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <mutex>
#include <sys/epoll.h>
#include <thread>
#include <unistd.h>

namespace drover::host {
namespace {

constexpr std::size_t most_drained_pipes = 512;
constexpr std::chrono::milliseconds drain_pause(10);

class Drain {
 public:
  Drain() {
    std::thread([this] { run(); }).detach();
  }

  void add(Fd pipe) {
    const std::scoped_lock lock(turn_);
    epoll_event readable{.events = EPOLLIN, .data = {.fd = pipe.get()}};
    if (::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, pipe.get(), &readable) != 0) return;
    pipes_.push_back(std::move(pipe));
    if (pipes_.size() <= most_drained_pipes) return;
    forget(pipes_.front());
    pipes_.pop_front();
  }

 private:
  // Closing alone would not do while a forked child still has a copy.
  void forget(const Fd& pipe) { ::epoll_ctl(poller_.get(), EPOLL_CTL_DEL, pipe.get(), nullptr); }

  void run() {
    std::string discarded(64 * limits::kib, '\0');
    for (std::array<epoll_event, 16> ready{};; std::this_thread::sleep_for(drain_pause)) {
      const int count = ::epoll_wait(poller_.get(), ready.data(), ready.size(), -1);
      const std::scoped_lock lock(turn_);
      for (int index = 0; index < count; ++index) {
        const int descriptor = ready.at(static_cast<std::size_t>(index)).data.fd;
        const auto pipe = std::ranges::find(pipes_, descriptor, &Fd::get);
        if (pipe == pipes_.end() || ::read(descriptor, discarded.data(), discarded.size()) != 0) continue;
        forget(*pipe);
        pipes_.erase(pipe);
      }
    }
  }

  Fd poller_{::epoll_create1(EPOLL_CLOEXEC)};
  std::mutex turn_;
  std::deque<Fd> pipes_;
};

}  // namespace

void drain_in_background(Fd pipe) {
  try {
    // Never destroyed: its thread runs until the process ends.
    static auto* const drain = new Drain;
    drain->add(std::move(pipe));
  } catch (const std::exception&) {
    return;  // with no thread to be had, closing is all that is left
  }
}

}  // namespace drover::host
