// The parts of a running hub. They live on one event loop.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "hub/fleet.hpp"
#include "hub/identity.hpp"
#include "hub/planner.hpp"
#include "hub/store.hpp"
#include "hub/tokens.hpp"
#include "hub/views.hpp"

namespace drover::hub {

struct Hub {
  Store store;
  Tokens tokens{store};
  Fleet fleet{store};
  Planner planner{store, fleet};
  NodeFeed feed{fleet};
  Identity identity;

  // Opens the database, and reads all but the events into memory.
  Status load(const Path& database);
};

}  // namespace drover::hub
