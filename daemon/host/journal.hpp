// Reading the systemd journal.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.hpp"
#include "base/time.hpp"

namespace drover::host {

struct JournalQuery {
  Path directory;                    // empty: this host's journal, and of that only this boot
  std::vector<std::string> matches;  // any of these, such as "_SYSTEMD_UNIT=k3s.service"
  std::string after;                 // a cursor that an earlier read gave
  TimePoint since;                   // where there is no cursor
  std::size_t most = 4000;           // where there are more, the latest
};

struct JournalEntry {
  TimePoint time;
  std::string identifier;  // the syslog identifier
  std::string message;
};

// Oldest first; it blocks. Gives the cursor to go on from. No file stays open or mapped afterwards.
Result<std::string> read_journal(const JournalQuery& query, const std::function<void(const JournalEntry&)>& on_entry);

}  // namespace drover::host
