// Which events a person is told of, so that each thing is said once. The spool, the stream and JSON have them all.
#pragma once

#include "model/node_state.hpp"

namespace drover::model {

// The node waits for its turn. That is no fault, though it counts as blocking until the node has joined.
bool is_wait(const Finding& finding);

// False for an open finding or a failing probe that comes again with nothing that a person would act on.
bool is_news(const EventBody& body, const NodeState& before);

}  // namespace drover::model
