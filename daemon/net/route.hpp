// A connection that is ready for a request to a URL. Inside net/ only.
#pragma once

#include <optional>

#include "net/connection.hpp"
#include "net/dial.hpp"
#include "net/http.hpp"

namespace drover::net {

struct Route {
  Connection connection;
  std::optional<Url> forwarding_proxy;  // where the peer is a proxy that wants whole URLs, and no tunnel
};

// Through a proxy, only a plain http URL goes without a tunnel.
Task<Result<Route>> dial(const Url& url, const DialOptions& options);

// Adds the URL's user and password as Basic credentials, unless it has none or the header is there already.
void add_credentials(Headers& headers, const std::string& name, const Url& url);
Failure proxy_refusal(const Url& proxy, const Url& url, int status);

}  // namespace drover::net
