// What the lines of one source add up to: the signatures that fitted and have not been followed by a recovery, and each
// component's last error.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "diagnose/logs/line.hpp"
#include "diagnose/logs/matcher.hpp"
#include "diagnose/logs/remainder.hpp"
#include "diagnose/logs/runs.hpp"
#include "diagnose/logs/scan.hpp"

namespace drover::diagnose {

class Ledger {
 public:
  explicit Ledger(std::string source);

  void note(const LogLine& line);
  // The source is read up to the present, so a good start at its end is not just where someone cut it.
  void trust_starts() { trusts_starts_ = true; }
  // Frees the matcher, which the next line makes anew.
  void rest();
  // Without secrets. What the ledger knows of the source is added to `source`.
  LogScan result(ScannedSource& source);

 private:
  struct Moment {
    std::uint64_t position = 0;
    TimePoint time;
  };

  // The latest line that fitted a recovery.
  struct GoodStart {
    const Recovery* recovery = nullptr;
    std::string host;
    Moment at;
  };

  // Lines are kept as they came. Capturing and redacting are slow, and wait until a result is asked for.
  struct Sighting {
    const Signature* signature = nullptr;  // none for a last error
    Weight weight = Weight::hint;
    std::string subject;
    std::string_view component;
    std::string host;
    std::string message;
    std::uint64_t position = 0;
    std::uint64_t count = 0;
    TimePoint first;
    TimePoint last;
    Duration longest_gap{};
    bool zoned = false;
    bool fatal = false;
    std::uint32_t pid = 0;
    std::vector<std::string> circumstances;
    std::optional<Moment> holds_until;  // a good start ends it once the log gets that far, in lines or in time
    std::optional<LogMatch> described;
  };

  Matcher& matcher();
  Matcher::Fit fit_of(const LogLine& line, std::string_view writer);
  void read_chain(const LogLine& line, std::string_view writer, Matcher::Fit& fit);
  void weigh(const LogLine& line, std::string_view writer, const Matcher::Fit& fit);
  void tally(const LogLine& line, std::string_view writer, const Matcher::Fit& fit);
  void note_match(const Signature& signature, Weight weight, const LogLine& line, std::string_view writer);
  void note_error(const LogLine& line, std::string_view writer);
  void note_time(const LogLine& line);
  void recover(const Recovery& recovery, const LogLine& line);
  void end_outlived(const LogLine& line);
  bool ended_later(const Signature* signature, std::string_view writer, const LogLine& line) const;
  bool newest_first() const { return direction_ < -1; }
  void update(Sighting& sighting, const LogLine& line) const;
  const LogMatch& describe(Sighting& sighting);
  LogMatch match_of(Sighting& sighting, const std::map<std::string, std::string>& shared);

  std::string source_;
  std::string_view source_component_;
  std::unique_ptr<Matcher> matcher_;
  Chains chains_;
  Runs runs_;
  Remainder remainder_;
  ScannedSource counts_;
  std::vector<Sighting> matches_;
  std::vector<Sighting> errors_;
  std::vector<GoodStart> starts_;
  bool trusts_starts_ = false;
  std::string previous_;
  bool exit_explained_ = false;  // by the previous line
  std::uint64_t position_ = 0;
  std::int64_t direction_ = 0;       // steps forward in time, less those back
  std::array<TimePoint, 2> latest_;  // without a zone, and with one
  std::array<TimePoint, 2> newest_;  // likewise
  std::array<TimePoint, 2> oldest_;  // likewise
};

}  // namespace drover::diagnose
