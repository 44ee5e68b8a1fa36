// What the service answers on its control socket: status, why, watch, events, approve and retry.
#pragma once

#include "agent/agent.hpp"
#include "net/local_socket.hpp"

namespace drover::agent {

Task<Result<json::Object>> answer_control(Agent& agent, const net::LocalCall& call);

}  // namespace drover::agent
