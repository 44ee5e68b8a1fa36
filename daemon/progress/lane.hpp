// One of the spool's two series of files. Each file holds events as JSON lines, and is named for its first seq.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "model/event.hpp"

namespace drover::progress {

class Lane {
 public:
  // Looks at what is in `folder`, and changes nothing.
  Lane(Path folder, std::string suffix);

  // Either the whole line is added, or nothing. No file stays open, so the disk can be remounted read-only.
  Status append(std::uint64_t seq, std::string_view line);
  // A descriptor to sync, if something may have been appended since the last call, by this process or an earlier one.
  Fd take_unsynced();
  void sync_now();
  void drop_oldest();

  struct Batch {
    std::vector<model::Event> events;
    std::uint64_t complete_to;  // the lane has no other event between the start and this seq
  };
  // The events after `seq` from one file. Damaged lines, and those of another epoch, are left out.
  Batch read_after(std::uint64_t seq, const std::string& epoch) const;
  std::uint64_t last_seq(const std::string& epoch) const;
  // Of the newest whole event, or the empty string.
  std::string last_epoch() const;

  std::size_t bytes() const { return bytes_; }
  std::size_t files() const { return segments_.size(); }

 private:
  struct Segment {
    std::uint64_t first = 0;
    std::size_t bytes = 0;
  };

  Path path_of(const Segment& segment) const;
  std::vector<model::Event> whole_events_in(const Segment& segment) const;
  Result<Fd> open_for(std::uint64_t seq);

  Path folder_;
  std::string suffix_;
  std::deque<Segment> segments_;
  std::size_t bytes_ = 0;
  bool unsynced_ = false;
};

}  // namespace drover::progress
