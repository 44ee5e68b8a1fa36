#include "plans/format/status.hpp"

namespace drover::plans {

model::PlanResult to_result(const PlanStatus& status) {
  model::PlanResult result{status.checksum, status.delivery, status.outcome,
                           status.attempt,  status.failures, status.error};
  for (const auto& [name, probe] : status.probes) result.probes[name] = probe.healthy;
  return result;
}

}  // namespace drover::plans
