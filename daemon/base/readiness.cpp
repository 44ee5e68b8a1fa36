#include "base/readiness.hpp"

#include <poll.h>

#include <boost/asio/use_awaitable.hpp>

namespace drover {

Task<> until_ready(boost::asio::posix::stream_descriptor& descriptor,
                   boost::asio::posix::stream_descriptor::wait_type need) {
  const short events = need == boost::asio::posix::stream_descriptor::wait_read ? POLLIN : POLLOUT;
  pollfd asked{.fd = descriptor.native_handle(), .events = events};
  do {
    co_await descriptor.async_wait(need, boost::asio::use_awaitable);
  } while (descriptor.is_open() && ::poll(&asked, 1, 0) <= 0);
}

}  // namespace drover
