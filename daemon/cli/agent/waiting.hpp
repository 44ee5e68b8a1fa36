// Following the service's progress on the terminal.
#pragma once

#include <optional>

#include "cli/common/command.hpp"
#include "model/node_state.hpp"
#include "node/settings.hpp"

namespace drover::cli {

// Whether an error of the control socket only means that the service is not running.
bool service_is_down(const Error& error);
// The error for that, with the next step.
Failure service_down_failure(const node::Paths& paths);

// 0 for a ready node; 1 for a failed or held plan, or a blocking finding; otherwise 3.
Exit exit_for(const model::NodeState& state);

// Shows each change until the node is ready, its plan is held or has failed for good, or `timeout` has passed (zero:
// never). A restart of the service is waited out. With `as_json`, each state is a line on stdout.
Result<Exit> wait_until_ready(const node::Paths& paths, Duration timeout, bool as_json);

// Events on stderr as they happen. On a terminal, byte counts redraw one line.
class ProgressPrinter {
 public:
  void show(const model::Event& event);

 private:
  model::NodeState told_;
  bool bar_open_ = false;
  TimePoint last_count_;
};

}  // namespace drover::cli
