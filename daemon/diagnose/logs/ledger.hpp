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
#include "diagnose/logs/scan.hpp"

namespace drover::diagnose {

class Ledger {
 public:
  explicit Ledger(std::string source);

  void note(const LogLine& line);
  // Frees the matcher, which the next line makes anew.
  void rest();
  // The matches and last errors, without secrets.
  LogScan result();

 private:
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
    std::optional<LogMatch> described;
  };

  Matcher& matcher();
  void note_match(const Signature& signature, Weight weight, const LogLine& line, std::string_view writer);
  void note_error(const LogLine& line, std::string_view writer);
  void note_time(const LogLine& line);
  void recover(const Recovery& recovery, const LogLine& line);
  void update(Sighting& sighting, const LogLine& line) const;
  const LogMatch& describe(Sighting& sighting);
  LogMatch match_of(Sighting& sighting, const std::map<std::string, std::string>& shared);

  std::string source_;
  std::string_view source_component_;
  std::unique_ptr<Matcher> matcher_;
  std::vector<Sighting> matches_;
  std::vector<Sighting> errors_;
  std::string previous_;
  std::uint64_t position_ = 0;
  std::int64_t direction_ = 0;       // steps forward in time, less those back
  std::array<TimePoint, 2> latest_;  // without a zone, and with one
};

}  // namespace drover::diagnose
