// Where every event of the service goes: it is numbered, spooled, folded into the node's state and logged. What says
// nothing new is dropped here, so callers may repeat themselves.
#pragma once

#include <string>
#include <vector>

#include "base/clock_watch.hpp"
#include "base/log.hpp"
#include "base/task.hpp"
#include "model/node_state.hpp"
#include "progress/spool.hpp"

namespace drover::progress {

class Tracker {
 public:
  // Goes on from the state that the last run left.
  Tracker(Path state_dir, std::string node);

  void set_stage(model::StageChange change, const std::string& plan);
  void set_probe(const model::ProbeChange& change);
  // All that are open, root cause first. Those that were open before and are not among them are resolved.
  void set_findings(std::vector<model::Finding> findings);
  void emit(model::EventBody body);

  // Writes the open blocking findings to the journal again, without making events of them.
  void log_blocking_findings();
  // For a spool that is behind its hub.
  void start_new_epoch();
  // Logs with the node's stage.
  void say(log::Level level, std::string_view message);

  // To be called now and then: follows a clock that was set, and logs what had to wait for journald.
  void catch_up();

  const model::NodeState& state() const { return state_; }
  Spool& spool() { return spool_; }
  // Notified after each event.
  Signal& changed() { return changed_; }

 private:
  void follow_clock();
  void log_new(const model::Event& event);
  void checkpoint();

  Path state_dir_;
  std::string node_;
  Spool spool_;
  model::NodeState state_;
  std::string plan_;
  std::size_t since_checkpoint_ = 0;
  bool checkpoint_owed_ = false;
  std::chrono::steady_clock::time_point last_step_logged_;
  ClockWatch clock_;
  Signal changed_;
};

}  // namespace drover::progress
