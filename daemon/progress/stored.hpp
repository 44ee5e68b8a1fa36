// The node's progress as it lies on disk, for a service that starts and for commands while it is down.
#pragma once

#include <functional>
#include <optional>

#include "base/files.hpp"
#include "model/node_state.hpp"
#include "progress/spool.hpp"

namespace drover::progress {

Path spool_folder(const Path& state_dir);

// A checkpoint, so that a start has to fold only the events after it.
Status save_checkpoint(const Path& state_dir, Spool& spool, const model::NodeState& state);
// The checkpoint and the events after it.
model::NodeState restore_state(const Path& state_dir, const Spool& spool);

// Nothing where the service has never run.
std::optional<model::NodeState> read_last_state(const Path& state_dir);
// Oldest first.
void read_spooled_events(const Path& state_dir, const std::function<void(const model::Event&)>& on_event);

}  // namespace drover::progress
