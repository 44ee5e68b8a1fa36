// A join token and a host's headers -> a node and its credential, under the rules in docs/reference/trust.md.
#pragma once

#include "hub/hub.hpp"
#include "net/http_server.hpp"

namespace drover::hub {

// What follows "Bearer " in the Authorization header.
std::string bearer_of(const net::ServerRequest& request);

struct Enrolled {
  std::string stream;
  std::string node;
  Secret credential;
  bool imported = false;
};
DROVER_JSON(Enrolled, (stream, node, credential, imported), .omit_empty = "imported", .revealed = "credential")

// The answer may be sent once the store has committed.
Result<Enrolled> enrol(Hub& hub, const net::ServerRequest& request);

// Whether a node that may hold cluster state can become `next` as it is. An error gives the steps where it cannot.
Status check_change(const Node& node, const model::NodeSpec& next);

}  // namespace drover::hub
