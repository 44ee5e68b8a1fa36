// Numbers events and keeps them in a ring on disk, so that each reaches the hub once and in order through outages and
// restarts. While the disk cannot be written, events wait in bounded memory.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/task.hpp"
#include "model/event.hpp"
#include "progress/lane.hpp"

namespace drover::progress {

class Spool {
 public:
  // Changes nothing on disk before the first append. A spool that is missing, or of a later release, starts a new
  // epoch. Where only the header is lost, the events name theirs.
  explicit Spool(Path folder, std::size_t capacity = limits::spool_bytes);

  const std::string& epoch() const { return epoch_; }
  std::uint64_t last_seq() const { return last_seq_; }
  // The last number of earlier runs. If a hub has a higher one from them, this run's events have numbers that are
  // taken.
  std::uint64_t inherited_seq() const { return inherited_seq_; }
  // Why events are held in memory, if they are.
  const std::optional<Error>& fault() const { return fault_; }

  // For the one writer, before its first append: if the last run ended with events in memory, their numbers are taken.
  void skip_unstored_numbers();
  // Gives the event its epoch and seq.
  void append(model::Event& event);

  // The next events after `seq`, some at a time, with a gap for each run of those that are gone. None at the end.
  std::vector<model::Event> read_after(std::uint64_t seq) const;

  // Events go to the hub only after this, so that lost power never makes a seq that the hub has come up again.
  Task<> sync();
  // The same, blocking: before a file that speaks of the events is written.
  void sync_now();

  // Moves what waits in memory to the disk, if it can be written again.
  void recover();

  // Starts a new epoch with the newest events of this run, and forgets all others.
  void start_over();

 private:
  struct Recent {
    model::Event event;
    std::size_t bytes;
  };

  Status prepare_folder();
  Status store(const model::Event& event, std::string_view line);
  void trim_recent();

  Path folder_;
  std::size_t capacity_;
  std::string epoch_;
  bool epoch_stored_ = false;
  bool header_lost_ = false;
  Lane events_;
  Lane expendable_;
  std::uint64_t last_seq_ = 0;
  std::uint64_t inherited_seq_ = 0;
  std::uint64_t stored_seq_ = 0;
  bool marked_complete_ = false;
  std::optional<Error> fault_;
  std::deque<Recent> recent_;  // the newest events, and all that are not stored
  std::size_t recent_bytes_ = 0;
};

}  // namespace drover::progress
