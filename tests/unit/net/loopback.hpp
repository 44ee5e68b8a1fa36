// Servers on loopback for the tests of net/, and certificates for them.
#pragma once

#include <functional>
#include <string>

#include "net/connection.hpp"
#include "net/http_client.hpp"
#include "net/http_server.hpp"

namespace drover::testing {

struct Identity {
  std::string certificate;
  Secret key;
};

// `names` is as in OpenSSL's config: "DNS:a,IP:::1". Without an issuer it is a CA. It is valid for two days up to
// `ends`.
Identity issue_identity(const std::string& common_name, const std::string& names = {}, const Identity* issuer = nullptr,
                        Duration ends = 24h);

using ClientBody = std::function<Task<>(net::Url server)>;

// Runs `client` against a real server, which speaks TLS if it has an identity.
void with_server(const net::HttpServer::Handler& handler, const ClientBody& client, const Identity* identity = nullptr,
                 const std::string& host = "127.0.0.1");

// The same against a peer that does with each connection what `peer` says.
void with_peer(const std::function<Task<>(net::Connection&)>& peer, const ClientBody& client);

// Up to the empty line.
Task<std::string> read_raw_head(net::Connection& connection);

}  // namespace drover::testing
