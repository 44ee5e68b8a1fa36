#include "plans/format/status.hpp"

#include "base/crypto.hpp"

namespace drover::plans {
namespace {

json::Value time_or_null(const std::optional<TimePoint>& time) {
  return json::string_or_null(time ? format_time_ms(*time) : "");
}

int int_at(const json::Object& object, std::string_view key) {
  return static_cast<int>(json::integer_at(object, key));
}

// Output need not be text, so it is stored as base64.
std::string bytes_at(const json::Object& object, std::string_view key) {
  return from_base64(json::string_at(object, key)).value_or("");
}

}  // namespace

model::PlanResult to_result(const PlanStatus& status) {
  model::PlanResult result{status.checksum, status.delivery, status.outcome,
                           status.attempt,  status.failures, status.error};
  for (const auto& [name, probe] : status.probes) result.probes[name] = probe.healthy;
  return result;
}

json::Object to_json(const PlanStatus& status) {
  json::Object outputs;
  for (const auto& [name, output] : status.outputs) outputs[name] = to_base64(output);
  json::Object periodic;
  for (const auto& [name, run] : status.periodic) {
    periodic[name] = {{"stdout", to_base64(run.standard_output)},
                      {"stderr", to_base64(run.standard_error)},
                      {"exit_code", run.exit_code},
                      {"failures", run.failures},
                      {"last_success", time_or_null(run.last_success)},
                      {"last_failure", time_or_null(run.last_failure)}};
  }
  json::Object probes;
  for (const auto& [name, probe] : status.probes) {
    probes[name] = {{"healthy", probe.healthy}, {"successes", probe.successes}, {"failures", probe.failures}};
  }
  return {
      {"checksum", status.checksum},
      {"delivery", status.delivery},
      {"outcome", status.outcome},
      {"attempt", status.attempt},
      {"failures", status.failures},
      {"error", status.error},
      {"finished", format_time_ms(status.finished)},
      {"outputs", std::move(outputs)},
      {"periodic", std::move(periodic)},
      {"probes", std::move(probes)},
  };
}

PlanStatus plan_status_from_json(const json::Object& object) {
  PlanStatus status{
      .checksum = json::string_at(object, "checksum"),
      .delivery = json::string_at(object, "delivery"),
      .outcome = json::string_at(object, "outcome"),
      .attempt = int_at(object, "attempt"),
      .failures = int_at(object, "failures"),
      .error = json::string_at(object, "error"),
      .finished = json::time_at(object, "finished"),
  };
  const auto& outputs = json::object_at(object, "outputs");
  for (const auto& entry : outputs) status.outputs[entry.key()] = bytes_at(outputs, entry.key());
  const auto& periodic = json::object_at(object, "periodic");
  for (const auto& entry : periodic) {
    const auto& run = json::object_at(periodic, entry.key());
    status.periodic[entry.key()] = {bytes_at(run, "stdout"),
                                    bytes_at(run, "stderr"),
                                    int_at(run, "exit_code"),
                                    int_at(run, "failures"),
                                    parse_time(json::string_at(run, "last_success")),
                                    parse_time(json::string_at(run, "last_failure"))};
  }
  const auto& probes = json::object_at(object, "probes");
  for (const auto& entry : probes) {
    const auto& probe = json::object_at(probes, entry.key());
    status.probes[entry.key()] = {json::bool_at(probe, "healthy"), int_at(probe, "successes"),
                                  int_at(probe, "failures")};
  }
  return status;
}

}  // namespace drover::plans
