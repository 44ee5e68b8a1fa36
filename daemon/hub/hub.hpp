// The parts of a running hub. They live on one event loop.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/semaphore.hpp"
#include "hub/api/board.hpp"
#include "hub/api/identity.hpp"
#include "hub/api/mover.hpp"
#include "hub/fleet/fleet.hpp"
#include "hub/fleet/planner.hpp"
#include "hub/fleet/views.hpp"
#include "hub/ops/operations.hpp"
#include "hub/store/store.hpp"
#include "hub/store/tokens.hpp"

namespace drover::hub {

struct Hub {
  Store store;
  Tokens tokens{store};
  Fleet fleet{store};
  Planner planner{store, fleet};
  Operations operations{store, fleet};
  NodeFeed feed{fleet};
  Board board{fleet, operations};
  Identity identity;
  Mover mover{store, fleet, identity};
  // An ack costs as much as the event did, and nothing waits for it. Only so many streams wait for each commit, so
  // under load one ack covers several events.
  TaskSemaphore acknowledging{2};
  // One round can have news for every node, and a thousand streams that write at once would hold up the loop.
  TaskSemaphore sending_plans{4};  // those with shared files
  TaskSemaphore sending_notices{32};

  // Opens the database, and reads all but the events into memory.
  Status load(const Path& database);
};

}  // namespace drover::hub
