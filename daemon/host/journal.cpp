#include "host/journal.hpp"

#include <cstdlib>
#include <memory>

#include <systemd/sd-journal.h>

#include "base/crypto.hpp"

namespace drover::host {
namespace {

using Journal = std::unique_ptr<sd_journal, decltype(&sd_journal_close)>;

Result<Journal> open_journal(const JournalQuery& query) {
  sd_journal* raw = nullptr;
  int result = query.directory.empty() ? sd_journal_open(&raw, SD_JOURNAL_LOCAL_ONLY | SD_JOURNAL_SYSTEM)
                                       : sd_journal_open_directory(&raw, query.directory.c_str(), 0);
  if (result < 0) return os_failure(-result, "opening the journal");
  Journal journal(raw, sd_journal_close);
  // Files that may not be read are left out without a word.
  if (sd_journal_has_runtime_files(raw) <= 0 && sd_journal_has_persistent_files(raw) <= 0 && query.directory.empty()) {
    return fail("no journal file can be read");
  }
  for (const auto& match : query.matches) {
    if (result >= 0) result = sd_journal_add_match(raw, match.data(), match.size());
    if (result >= 0) result = sd_journal_add_disjunction(raw);
  }
  if (sd_id128_t boot; result >= 0 && query.directory.empty() && sd_id128_get_boot(&boot) >= 0) {
    const auto match = "_BOOT_ID=" + to_hex({reinterpret_cast<const char*>(boot.bytes), sizeof(boot.bytes)});
    result = sd_journal_add_conjunction(raw);
    if (result >= 0) result = sd_journal_add_match(raw, match.data(), match.size());
  }
  if (result < 0) return os_failure(-result, "searching the journal");
  return journal;
}

std::string field_of(sd_journal* journal, const char* name) {
  const void* data = nullptr;
  std::size_t size = 0;
  if (sd_journal_get_data(journal, name, &data, &size) < 0) return {};
  return std::string(std::string_view(static_cast<const char*>(data), size).substr(std::string_view(name).size() + 1));
}

TimePoint time_of(sd_journal* journal) {
  std::uint64_t microseconds = 0;
  sd_journal_get_realtime_usec(journal, &microseconds);
  return TimePoint(Duration(microseconds / 1000));
}

// Walks back from the end, which also works where the cursor's entry has been rotated away. Gives how many are new;
// the journal is then at the first of them.
std::size_t go_to_first_new(sd_journal* journal, const JournalQuery& query) {
  std::size_t count = 0;
  sd_journal_seek_tail(journal);
  while (count < query.most && sd_journal_previous(journal) > 0) {
    const bool seen =
        query.after.empty() ? time_of(journal) < query.since : sd_journal_test_cursor(journal, query.after.c_str()) > 0;
    if (seen) return sd_journal_next(journal) > 0 ? count : 0;
    ++count;
  }
  return count;
}

}  // namespace

Result<std::string> read_journal(const JournalQuery& query, const std::function<void(const JournalEntry&)>& on_entry) {
  const auto opened = open_journal(query);
  if (!opened) return fail(opened);
  auto* journal = opened->get();
  auto left = go_to_first_new(journal, query);
  if (left == 0) return query.after;
  do {
    on_entry({time_of(journal), field_of(journal, "SYSLOG_IDENTIFIER"), field_of(journal, "MESSAGE")});
  } while (--left > 0 && sd_journal_next(journal) > 0);
  char* raw = nullptr;
  if (const int result = sd_journal_get_cursor(journal, &raw); result < 0)
    return os_failure(-result, "reading the journal");
  const std::unique_ptr<char, decltype(&std::free)> cursor(raw, std::free);
  return std::string(cursor.get());
}

}  // namespace drover::host
