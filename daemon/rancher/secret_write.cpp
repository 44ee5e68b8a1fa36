#include "rancher/secret_write.hpp"

#include <algorithm>

#include "plans/format/plan.hpp"
#include "rancher/go_encoding.hpp"

namespace drover::rancher {
namespace {

using model::Outcome;

// An empty value and an absent key mean the same to every reader.
void blank(PlanSecret& secret, const char* name) {
  if (!secret[name].empty()) secret.data[name] = "";
}

void set_state(PlanSecret& secret, const char* state) {
  if (!secret[key::plan_state].empty()) secret.data[key::plan_state] = state;
}

void raise_count(PlanSecret& secret, const char* name) {
  secret.data[name] = std::to_string(std::max(secret.number(name).value_or(0), 0) + 1);
}

void forget_failures(PlanSecret& secret) {
  secret.data[key::failed_checksum] = "";
  secret.data[key::failed_output] = "";
  secret.data[key::failure_count] = "0";
}

// Go's gzip gives other bytes than zlib's for the same content, so values are compared by what they decode to.
// One that is too large for that is encoded again, which gives the same bytes unless the stock agent wrote it.
constexpr std::size_t compared_bytes = limits::mib;

void set_outputs(PlanSecret& secret, const char* name, const Outputs& outputs) {
  if (decode_outputs(secret[name], compared_bytes) != outputs)
    secret.data[name] = encode_outputs(outputs, secret_bytes);
}

void set_periodic(PlanSecret& secret, PeriodicStatuses periodic) {
  for (auto& entry : periodic) {
    for (auto* time : {&entry.second.last_success, &entry.second.last_failure}) {
      if (*time) *time = std::chrono::floor<std::chrono::seconds>(**time);
    }
  }
  if (decode_periodic(secret[key::periodic_output], compared_bytes) == periodic) return;
  secret.data[key::periodic_output] = encode_periodic(periodic, secret_bytes);
}

void set_probes(PlanSecret& secret, const ProbeStatuses& probes) {
  if (decode_probes(secret[key::probe_statuses]) == probes) return;
  secret.data[key::probe_statuses] = json::dump(probes_to_json(probes));
}

// True if that changed it.
bool set_apply_time(PlanSecret& secret, TimePoint finished) {
  const TimePoint second = std::chrono::floor<std::chrono::seconds>(finished);
  if (finished == TimePoint() || parse_unix_date(secret[key::last_apply_time]) == second) return false;
  secret.data[key::last_apply_time] = format_unix_date(finished);
  return true;
}

void write_success(PlanSecret& secret, const plans::PlanStatus& status) {
  const bool other_time = set_apply_time(secret, status.finished);
  if (other_time || secret[key::applied_checksum] != status.checksum ||
      secret[key::plan_state] == plan_state::in_progress) {
    raise_count(secret, key::success_count);
  }
  secret.data[key::applied_checksum] = status.checksum;
  set_outputs(secret, key::applied_output, status.outputs);
  forget_failures(secret);
}

void write_failure(PlanSecret& secret, const plans::PlanStatus& status, int count) {
  // It would make Rancher take these bytes for applied, from an earlier delivery of them.
  if (secret[key::applied_checksum] == status.checksum) blank(secret, key::applied_checksum);
  secret.data[key::failed_checksum] = status.checksum;
  secret.data[key::failure_count] = std::to_string(count);
  secret.data[key::success_count] = "0";
}

// Rancher sends a corrected plan past its limit on concurrency only to a node that it counts as failed.
int count_that_means_failed(const PlanSecret& secret) {
  const auto threshold = secret.number(key::failure_threshold).value_or(1);
  return threshold > 0 ? threshold : std::max(secret.number(key::max_failures).value_or(1), 1);
}

PlanSecret with_status_keys(PlanSecret secret, const plans::PlanStatus& status) {
  const bool succeeded = status.outcome == Outcome::succeeded;
  const bool under_way = status.outcome == Outcome::running || status.outcome == Outcome::retrying;
  const bool refused = status.outcome == Outcome::held || (status.outcome == Outcome::failed && status.failures == 0);
  if (succeeded) {
    write_success(secret, status);
  } else if (refused) {
    write_failure(secret, status, count_that_means_failed(secret));
    blank(secret, key::failed_output);
  } else if (status.outcome != Outcome::running) {
    write_failure(secret, status, status.failures);
    set_apply_time(secret, status.finished);
    set_outputs(secret, key::failed_output, status.outputs);
  } else if (status.failures == 0 && secret[key::failed_checksum] == status.checksum) {
    forget_failures(secret);
  }

  if (under_way) {
    set_state(secret, plan_state::in_progress);
    blank(secret, key::receipt);
  } else {
    set_state(secret, succeeded ? plan_state::succeeded : plan_state::failed);
    secret.data[key::receipt] = encode_receipt({status.delivery, refused});
  }
  if (succeeded || !status.periodic.empty()) set_periodic(secret, status.periodic);
  if (succeeded || !status.probes.empty()) set_probes(secret, status.probes);
  return secret;
}

// Rancher takes a probe without a status for healthy, and purges periodic output that the plan does not name.
void align_with_plan(plans::PlanStatus& status, const plans::Plan& plan) {
  if (status.outcome == Outcome::succeeded) {
    ProbeStatuses probes;
    for (const auto& probe : plan.probes) probes[probe.name] = status.probes[probe.name];
    status.probes = std::move(probes);
  }
  std::erase_if(status.periodic, [&](const auto& entry) {
    return std::ranges::none_of(plan.periodic_instructions,
                                [&](const auto& periodic) { return periodic.instruction.name == entry.first; });
  });
}

// With room for drover-status, and for Rancher to copy the plan to appliedPlan.
bool leaves_room(const PlanSecret& secret) {
  const auto copy = std::max(secret[key::plan].size(), secret[key::applied_plan].size());
  const auto others = data_size(secret) - secret[key::applied_plan].size() - secret[key::status].size();
  return others + copy + status_key_bytes <= secret_bytes;
}

// Gives the name of the instruction, or nothing where no output is left.
std::optional<std::string> drop_largest_output(plans::PlanStatus& status) {
  const auto one_time_size = [](const auto& entry) { return entry.second.size(); };
  const auto periodic_size = [](const auto& entry) {
    return entry.second.standard_output.size() + entry.second.standard_error.size();
  };
  const auto one_time = std::ranges::max_element(status.outputs, {}, one_time_size);
  const auto periodic = std::ranges::max_element(status.periodic, {}, periodic_size);
  if (periodic != status.periodic.end() &&
      (one_time == status.outputs.end() || periodic_size(*periodic) > one_time_size(*one_time))) {
    return status.periodic.extract(periodic).key();
  }
  if (one_time == status.outputs.end()) return std::nullopt;
  return status.outputs.extract(one_time).key();
}

}  // namespace

std::size_t data_size(const PlanSecret& secret) {
  std::size_t size = 0;
  for (const auto& entry : secret.data) size += entry.second.size();
  return size;
}

PlanSecret claimed(PlanSecret secret) {
  set_state(secret, plan_state::in_progress);
  raise_count(secret, key::plan_revision);
  blank(secret, key::receipt);
  // Rancher would count the failures of an earlier delivery of these bytes against this one.
  if (secret[key::failed_checksum] == plans::checksum_of(secret[key::plan])) forget_failures(secret);
  if (!leaves_room(secret)) {
    for (const auto* name : {key::applied_output, key::failed_output, key::periodic_output}) blank(secret, name);
  }
  return secret;
}

SecretWrite with_result(const PlanSecret& secret, const std::string& delivery, plans::PlanStatus status) {
  if (secret[key::plan_state] == plan_state::pending || status.delivery != delivery ||
      status.checksum != plans::checksum_of(secret[key::plan])) {
    return {secret};
  }
  if (const auto plan = plans::parse_plan(secret[key::plan])) align_with_plan(status, *plan);
  SecretWrite write{with_status_keys(secret, status)};
  if (leaves_room(write.secret)) return write;

  // What earlier plans left goes first.
  auto lean = secret;
  blank(lean, key::periodic_output);
  if (status.outcome != Outcome::succeeded) blank(lean, key::applied_output);
  for (;;) {
    write.secret = with_status_keys(lean, status);
    if (leaves_room(write.secret)) return write;
    auto name = drop_largest_output(status);
    if (!name) return write;
    write.left_out.push_back(std::move(*name));
  }
}

}  // namespace drover::rancher
