// Entries on their way to journald. While it takes none they wait here, so that the event loop does not.
#pragma once

#include <list>
#include <string>
#include <vector>

#include "base/files.hpp"

namespace drover::progress {

class JournalQueue {
 public:
  // Each is NAME=value.
  using Fields = std::vector<std::string>;

  // Past 1 MiB the oldest entries are left out, and a later one says how many.
  void send(Fields fields);
  // Sends what waits, as far as journald takes it now.
  void catch_up();

 private:
  bool has_room(int patience_ms);
  void drain(int patience_ms);
  void forget_first();

  Fd probe_;
  std::list<Fields> waiting_;
  std::size_t bytes_ = 0;
  std::size_t left_out_ = 0;
};

}  // namespace drover::progress
