// How far one delivery of a plan has come: all that any source reports back to its server.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/json.hpp"
#include "base/time.hpp"
#include "model/messages.hpp"

namespace drover::plans {

struct ProbeStatus {
  bool healthy = false;
  int successes = 0;  // in a row; both counts stop at their thresholds
  int failures = 0;
  bool operator==(const ProbeStatus&) const = default;
};

struct PeriodicStatus {
  std::string standard_output;
  std::string standard_error;  // only with saveStderrOutput
  int exit_code = 0;
  int failures = 0;  // in a row
  std::optional<TimePoint> last_success;
  std::optional<TimePoint> last_failure;
  bool operator==(const PeriodicStatus&) const = default;
};

struct PlanStatus {
  std::string checksum;
  std::string delivery;
  std::string outcome;  // of model::outcome
  int attempt = 0;
  int failures = 0;  // of this delivery; an invalid or held plan has none
  std::string error;
  TimePoint finished;                          // when the last run ended
  std::map<std::string, std::string> outputs;  // stdout of the instructions with saveOutput
  std::map<std::string, PeriodicStatus> periodic;
  std::map<std::string, ProbeStatus> probes;  // with "succeeded", every probe of the plan
  bool operator==(const PlanStatus&) const = default;
};

model::PlanResult to_result(const PlanStatus& status);

// drover's own stored form.
json::Object to_json(const PlanStatus& status);
PlanStatus plan_status_from_json(const json::Object& object);

}  // namespace drover::plans
