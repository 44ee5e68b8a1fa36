// What a hub asks of a server's agent, which has the cluster's admin kubeconfig. docs/rollouts.md lists the methods.
// Each is one short step that may be repeated, so the hub can take it up again through any server.
#pragma once

#include <string>

#include "base/json.hpp"
#include "base/task.hpp"

namespace drover::agent {

// An unknown method gives the error code "unsupported".
Task<Result<json::Object>> answer_cluster_request(const std::string& method, const json::Object& params);

}  // namespace drover::agent
