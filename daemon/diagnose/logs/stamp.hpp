// The time at the start of a log line, in the spellings of journalctl, syslog, klog, logrus and Go's log package.
#pragma once

#include <optional>
#include <string_view>

#include "base/time.hpp"

namespace drover::diagnose {

// What a stamp leaves out is taken from here.
struct Calendar {
  explicit Calendar(TimePoint present);

  TimePoint now;
  int year;
  Duration utc_offset;  // of this host
};

struct Stamp {
  TimePoint time;      // unset where the date is in a language that is not known
  bool zoned = false;  // a time without a zone may be hours off, so it is compared only with its like
  char klog_level = 0;
  std::string_view rest;
};

std::optional<Stamp> read_stamp(std::string_view line, const Calendar& calendar);

}  // namespace drover::diagnose
