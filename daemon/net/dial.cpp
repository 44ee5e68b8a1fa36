#include "net/dial.hpp"

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "model/faults.hpp"
#include "net/http_wire.hpp"
#include "net/route.hpp"
#include "net/tcp.hpp"
#include "net/tls.hpp"

namespace drover::net {
namespace {

Failure proxy_failure(Error error, const Url& proxy, const Url& url) {
  if (error.code != faults::tls::legacy_server) error.code = faults::net::proxy_failed;
  return fail(std::move(error), fmt::format("reaching {} through the proxy {}", url.authority(), proxy.origin()));
}

// A proxy is no part of the site that a pinned CA is for, so the host's roots always count. Its password goes only to
// a verified proxy.
TlsOptions tls_for_proxy(TlsOptions options, const Url& proxy) {
  options.system_roots = true;
  options.verify = options.verify || !proxy.user.empty();
  options.server_name.clear();
  return options;
}

Task<Status> open_tunnel(Connection& connection, const Url& proxy, const Url& url, Deadline deadline) {
  const auto destination = host_and_port(url.host, url.port);
  Headers headers{{"Host", destination}};
  add_credentials(headers, "Proxy-Authorization", proxy);
  const auto head = format_head(fmt::format("CONNECT {} HTTP/1.1", destination), headers);
  if (!head) co_return fail(head);
  const auto sent = co_await connection.write(*head, time_left(deadline));
  if (!sent) co_return proxy_failure(sent.error(), proxy, url);
  HttpReader reader(connection);
  const auto answer = co_await reader.read_head(Expect::response_without_body, time_left(deadline));
  if (!answer) co_return proxy_failure(answer.error(), proxy, url);
  if (answer->status / 100 != 2) co_return proxy_refusal(proxy, url, answer->status);
  co_return Status();
}

}  // namespace

void add_credentials(Headers& headers, const std::string& name, const Url& url) {
  if (url.user.empty() || !header(headers, name).empty()) return;
  headers.emplace_back(name, "Basic " + to_base64(url.user + ":" + url.password.reveal()));
}

Failure proxy_refusal(const Url& proxy, const Url& url, int status) {
  Error error{.message = fmt::format("it answered {} {}", status, reason_phrase(status)), .retryable = status >= 500};
  if (status == 407 || status == 401)
    error.message += proxy.user.empty() ? ", and was given no password" : " to the password of " + proxy.user;
  return proxy_failure(std::move(error), proxy, url);
}

Task<Result<Route>> dial(const Url& url, const DialOptions& options) {
  const Deadline deadline = std::chrono::steady_clock::now() + options.connect_timeout;
  const auto chosen = options.proxy_for(url);
  if (!chosen) co_return fail(chosen);
  const auto& proxy = *chosen;
  const auto& first_hop = proxy ? *proxy : url;
  auto connection = co_await connect_tcp(first_hop.host, first_hop.port, deadline);
  if (!connection) co_return proxy ? proxy_failure(connection.error(), *proxy, url) : fail(connection);

  if (proxy && proxy->secure()) {
    const auto tls = tls_for_proxy(options.tls, *proxy);
    const auto secured = co_await connect_tls(*connection, proxy->host, tls, time_left(deadline));
    if (!secured) co_return proxy_failure(secured.error(), *proxy, url);
  }
  const bool forwarded = proxy && url.scheme == "http";
  if (proxy && !forwarded) {
    if (const auto opened = co_await open_tunnel(*connection, *proxy, url, deadline); !opened) co_return fail(opened);
  }
  if (proxy) {
    connection->set_peer(fmt::format("{} (through the proxy {})", host_and_port(url.host, url.port), proxy->origin()));
  }
  if (url.secure()) {
    const auto secured = co_await connect_tls(*connection, url.host, options.tls, time_left(deadline));
    if (!secured) co_return fail(secured);
  }
  co_return Route{.connection = std::move(*connection), .forwarding_proxy = forwarded ? proxy : std::nullopt};
}

Task<Status> try_connect(const Url& url, const DialOptions& options) {
  auto route = co_await dial(url, options);
  if (!route) co_return fail(route);
  route->connection.finish_writing();
  co_return Status();
}

}  // namespace drover::net
