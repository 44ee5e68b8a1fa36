// Events and drover's own remarks as log entries: natively in the journal, with their fields, or as lines on stderr.
#pragma once

#include <memory>
#include <string_view>

#include "model/event.hpp"

namespace drover::progress {

enum class Priority { debug, info, warning, error };

class JournalSink {
 public:
  enum class Target { journal, standard_error };

  // The journal where systemd has connected stderr to it, and otherwise stderr.
  static Target usual_target();

  // `level` is trace, debug, info, warn or error; anything else counts as info.
  explicit JournalSink(Target target, std::string_view level = "info");
  ~JournalSink();

  // `stage` is the node's stage once the event has happened.
  void write(const model::Event& event, std::string_view stage);
  void say(Priority priority, std::string_view message, std::string_view stage = {});
  // Sends what had to wait while journald was away.
  void catch_up();

 private:
  struct Log;
  std::unique_ptr<Log> log_;
};

}  // namespace drover::progress
