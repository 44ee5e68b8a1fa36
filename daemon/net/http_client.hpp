// HTTP/1.1 requests. Any status is a response; only failing to get one is an error.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/limits.hpp"
#include "net/dial.hpp"
#include "net/http.hpp"

namespace drover::net {

struct HttpRequest {
  std::string method = "GET";
  Url url;
  Headers headers;  // a value with a line break is refused
  std::string body;
  int redirects = 0;  // how many to follow; another origin gets no Authorization, and https never becomes http
  Duration idle_timeout = 30s;  // the longest silence once connected
};

struct HttpResponse {
  int status = 0;
  Headers headers;
  std::string body;
};

// A response whose body is read piece by piece: a download, a watch.
class HttpStream {
 public:
  struct Impl;
  explicit HttpStream(std::unique_ptr<Impl> impl);
  HttpStream(HttpStream&&) noexcept;
  HttpStream& operator=(HttpStream&&) noexcept;
  ~HttpStream();

  int status() const;
  const Headers& headers() const;
  std::optional<std::uint64_t> content_length() const;

  // As soon as any bytes have arrived; 0 at the end. A body that is cut short is an error.
  Task<Result<std::size_t>> read(std::span<char> buffer);
  Task<Result<std::string>> read_all(std::size_t limit);

 private:
  friend class HttpPoller;
  std::unique_ptr<Impl> impl_;
};

// Each on a connection of its own.
Task<Result<HttpStream>> open_http(const HttpRequest& request, const DialOptions& options);
Task<Result<HttpResponse>> fetch(const HttpRequest& request, const DialOptions& options,
                                 std::size_t body_limit = limits::config_bytes);

// For requests that are safe to repeat, where a TLS handshake would cost many times what they do. A TLS connection
// serves again while its answers are successes that read_all() takes whole; any other outcome but the answer to a write
// comes from a new one. It is given up after `lifetime`, so that a server that takes no new connections, or whose
// certificate has expired, does not stay hidden behind it.
class HttpPoller {
 public:
  explicit HttpPoller(Duration lifetime = 1min) : lifetime_(lifetime) {}

  // The stream is good until the next call. It follows no redirect.
  Task<Result<HttpStream*>> open(const HttpRequest& request, const DialOptions& options);

 private:
  Duration lifetime_;
  std::optional<HttpStream> last_;
  std::string origin_;
  TlsOptions tls_;
  std::chrono::steady_clock::time_point connected_;
};

}  // namespace drover::net
