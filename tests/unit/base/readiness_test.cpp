#include "base/readiness.hpp"

#include <array>
#include <sys/eventfd.h>

#include "support/testing.hpp"

namespace drover {

TEST_CASE("a new descriptor is not ready with the event of one that was closed") {
  using Descriptor = boost::asio::posix::stream_descriptor;
  bool woke_early = false;
  const auto scene = [&]() -> Task<> {
    const auto executor = co_await boost::asio::this_coro::executor;
    const auto new_bell = [&] { return Descriptor(executor, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)); };
    std::array bells{new_bell(), new_bell()};
    // Both ring in one turn of the loop, and the first one's waiter replaces the second.
    const auto replace = [&]() -> Task<> {
      co_await until_ready(bells[0], Descriptor::wait_read);
      bells[1].close();
      auto silent = new_bell();
      const auto listen = [&]() -> Task<bool> {
        co_await until_ready(silent, Descriptor::wait_read);
        co_return true;
      };
      woke_early = (co_await within(20ms, listen())).has_value();
    };
    const auto ring = [&]() -> Task<> {
      co_await sleep_for(5ms);
      for (auto& bell : bells) eventfd_write(bell.native_handle(), 1);
      co_await sleep_for(1h);
    };
    CHECK(co_await race(replace(), ring()));
  };
  run_to_end(scene());
  CHECK_FALSE(woke_early);
}

}  // namespace drover
