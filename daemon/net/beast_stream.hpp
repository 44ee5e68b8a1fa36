// A Connection in the shape that Beast's WebSocket asks of its next layer. Inside net/ only.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include <boost/asio/buffer.hpp>
#include <boost/beast/core/buffer_traits.hpp>
#include <boost/beast/core/role.hpp>

#include "net/connection.hpp"

namespace drover::net {

// Handlers are reduced to one type at once, so that little is compiled for each of Beast's many operations.
class BeastStream {
 public:
  using executor_type = boost::asio::any_io_executor;
  using Callback = std::function<void(boost::system::error_code, std::size_t)>;

  explicit BeastStream(Connection connection) : connection_(std::make_shared<Connection>(std::move(connection))) {}
  BeastStream(BeastStream&&) = default;
  // Closing first keeps an operation that is still queued away from buffers that are gone.
  ~BeastStream() {
    if (connection_) connection_->close();
  }

  Connection& connection() { return *connection_; }
  executor_type get_executor() { return connection_->executor(); }

  template <typename Buffers, typename Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    const boost::asio::mutable_buffer first = first_with_room(buffers);
    const std::span space(static_cast<char*>(first.data()), first.size());
    start([space](Connection& connection) { return connection.try_read(space); }, space.empty(),
          erased(std::forward<Handler>(handler)));
  }

  // A frame's header and payload are joined, to go out as one TLS record.
  template <typename Buffers, typename Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    std::string bytes(std::min(boost::beast::buffer_bytes(buffers), 16 * limits::kib), '\0');
    boost::asio::buffer_copy(boost::asio::buffer(bytes), buffers);
    const bool nothing = bytes.empty();
    start([bytes = std::move(bytes)](Connection& connection) { return connection.try_write(bytes); }, nothing,
          erased(std::forward<Handler>(handler)));
  }

  friend void beast_close_socket(BeastStream& stream) { stream.connection_->close(); }

  template <typename Handler>
  friend void async_teardown(boost::beast::role_type, BeastStream& stream, Handler&& handler) {
    stream.connection_->finish_writing();
    const auto kept = std::make_shared<std::decay_t<Handler>>(std::forward<Handler>(handler));
    stream.connection_->when_ready(Need::nothing, [kept] { (*kept)(boost::system::error_code()); });
  }

 private:
  using Step = std::function<Result<Attempt>(Connection&)>;

  template <typename Buffers>
  static boost::asio::mutable_buffer first_with_room(const Buffers& buffers) {
    const auto end = boost::asio::buffer_sequence_end(buffers);
    for (auto each = boost::asio::buffer_sequence_begin(buffers); each != end; ++each) {
      if (const boost::asio::mutable_buffer buffer = *each; buffer.size() > 0) return buffer;
    }
    return {};
  }

  template <typename Handler>
  static Callback erased(Handler&& handler) {
    return [kept = std::make_shared<std::decay_t<Handler>>(std::forward<Handler>(handler))](
               boost::system::error_code error, std::size_t count) { (*kept)(error, count); };
  }

  void start(Step step, bool nothing_to_do, Callback done);

  std::shared_ptr<Connection> connection_;
};

}  // namespace drover::net
