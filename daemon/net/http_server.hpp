// An HTTPS server with bounds on connections, headers, bodies and waits.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/files.hpp"
#include "base/secret.hpp"
#include "base/task.hpp"
#include "net/http.hpp"
#include "net/websocket.hpp"

namespace drover::net {

struct ServerRequest {
  std::string method;
  std::string path;   // still percent-encoded
  std::string query;  // without the "?"
  Headers headers;
  std::string body;
  std::string peer;  // the client's IP address; an IPv4 one is never mapped into IPv6
  bool wants_websocket = false;
};

struct ServerResponse {
  int status = 200;
  Headers headers;
  std::string body;
  // Sent in place of `body`, streamed, and honouring "Range: bytes=N-". A missing file gives 404.
  Path file;
  // Accepts the upgrade, with `headers` in the handshake, and runs for as long as the socket is to stay open.
  std::function<Task<>(WebSocket)> websocket;
  // The client has shown a credential, so its connection never gives way to another. A WebSocket always counts so.
  bool authenticated = false;
};

class HttpServer {
 public:
  using Handler = std::function<Task<ServerResponse>(const ServerRequest&)>;

  // `address` is ":8443" (every IPv4 and IPv6 address), "host:port" or "[::1]:port". Port 0 picks a free one.
  static Result<HttpServer> listen(const std::string& address);
  HttpServer(HttpServer&&) noexcept;
  ~HttpServer();

  std::uint16_t port() const;
  // Before serve(), and again at any time for new connections. Without one it speaks plain HTTP.
  Status set_certificate(const std::string& chain_pem, const Secret& key_pem);

  // `report` is told of each connection that is dropped or refused at a limit.
  void on_limit(std::function<void(const std::string&)> report);

  // Until it is cancelled, which ends every connection.
  Task<> serve(Handler handler);

 private:
  struct Impl;
  explicit HttpServer(std::unique_ptr<Impl> impl);
  std::unique_ptr<Impl> impl_;
};

}  // namespace drover::net
