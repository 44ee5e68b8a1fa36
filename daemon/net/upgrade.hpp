// The server's half of a WebSocket handshake. Inside net/ only.
#pragma once

#include "net/connection.hpp"
#include "net/websocket.hpp"

namespace drover::net {

// Answers a request that has been read already.
Task<Result<WebSocket>> accept_websocket(Connection connection, const Headers& request, const Headers& response);

}  // namespace drover::net
