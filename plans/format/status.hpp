// How far one delivery of a plan has come: all that any source reports back to its server.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/codec.hpp"
#include "base/time.hpp"
#include "model/messages.hpp"
#include "plans/format/saved_output.hpp"

namespace drover::plans {

struct ProbeStatus {
  bool healthy = false;
  int successes = 0;  // in a row; both counts stop at their thresholds
  int failures = 0;
  bool operator==(const ProbeStatus&) const = default;
};

struct PeriodicStatus {
  SavedOutput standard_output;
  SavedOutput standard_error;  // only with saveStderrOutput
  int exit_code = 0;
  int failures = 0;  // in a row
  std::optional<TimePoint> last_success;
  std::optional<TimePoint> last_failure;
  bool operator==(const PeriodicStatus&) const = default;
};

struct PlanStatus {
  std::string checksum;
  std::string delivery;
  Open<model::Outcome> outcome;
  int attempt = 0;
  int failures = 0;  // of this delivery; an invalid or held plan has none
  std::string error;
  TimePoint finished;    // when the last run ended
  SavedOutputs outputs;  // stdout of the instructions with saveOutput
  std::map<std::string, PeriodicStatus> periodic;
  std::map<std::string, ProbeStatus> probes;  // with "succeeded", every probe of the plan
  bool operator==(const PlanStatus&) const = default;
};

model::PlanResult to_result(const PlanStatus& status);

// drover's own stored form.
DROVER_JSON(ProbeStatus, (healthy, successes, failures))
DROVER_JSON(PeriodicStatus, (standard_output, standard_error, exit_code, failures, last_success, last_failure),
            .renamed = "standard_output=stdout standard_error=stderr")
DROVER_JSON(PlanStatus, (checksum, delivery, outcome, attempt, failures, error, finished, outputs, periodic, probes))

}  // namespace drover::plans
