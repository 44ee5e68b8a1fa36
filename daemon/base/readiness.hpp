// Waiting until a descriptor can be read or written.
#pragma once

#include <boost/asio/posix/stream_descriptor.hpp>

#include "base/task.hpp"

namespace drover {

// Asio's own wait can end early: it hands an event that was queued for a closed descriptor to the next one that is
// opened. This asks the kernel before it believes that.
Task<> until_ready(boost::asio::posix::stream_descriptor& descriptor,
                   boost::asio::posix::stream_descriptor::wait_type need);

}  // namespace drover
