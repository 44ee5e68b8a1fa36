// A WebSocket of text messages, at either end. It pings an idle peer, and fails when the peer stays silent for 30 s.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "net/dial.hpp"
#include "net/http.hpp"

namespace drover::net {

// One task may read while another writes. Cancelling either ends the connection.
class WebSocket {
 public:
  struct Impl;
  explicit WebSocket(std::unique_ptr<Impl> impl);
  WebSocket(WebSocket&&) noexcept;
  WebSocket& operator=(WebSocket&&) noexcept;
  ~WebSocket();

  // A close by the peer is an error that carries its reason. Pongs are sent only while a read is waiting.
  Task<Result<std::string>> read();
  Task<Status> write(std::string_view message);
  // One message from several texts, of which no whole copy is made.
  using Parts = std::array<std::string_view, 3>;
  Task<Status> write_joined(Parts parts);
  Task<> close(std::string_view reason);

 private:
  std::unique_ptr<Impl> impl_;
};

// A refusal whose body is {"error":{"code","message"}} gives that error; 401 and 403 otherwise give
// enroll.credential-revoked.
Task<Result<WebSocket>> connect_websocket(const Url& url, const Headers& headers, std::string_view subprotocol,
                                          const DialOptions& options);

}  // namespace drover::net
