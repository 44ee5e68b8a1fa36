#include "rancher/secret_delivery.hpp"

#include <algorithm>

#include "plans/format/plan.hpp"
#include "rancher/go_encoding.hpp"
#include "rancher/secret_cause.hpp"

namespace drover::rancher {
namespace {

// A Secret that Rancher has just made has none of this. One that came back from a backup has, under a new UID.
bool written_by_an_agent(const PlanSecret& secret) {
  return !secret[key::applied_checksum].empty() || !secret[key::failed_checksum].empty() ||
         !secret[key::plan_revision].empty();
}

// A backup that was taken while a delivery was pending offers it again, with its old time and revision.
bool replays_old_offer(const Ledger& ledger, const PlanSecret& secret) {
  const auto updated = secret.plan_updated();
  return updated && ledger.plan_updated && *updated <= *ledger.plan_updated &&
         secret.number(key::plan_revision).value_or(0) < ledger.revision;
}

bool delivered_anew(const Ledger& ledger, const PlanSecret& secret) {
  if (secret.uid() != ledger.uid && !written_by_an_agent(secret)) return true;
  const auto& state = secret[key::plan_state];
  if (state == plan_state::pending) return !replays_old_offer(ledger, secret);
  if (state != plan_state::in_progress) return false;
  // A claim that the ledger lacks: the stock agent's, or one made while the disk was full.
  if (secret.number(key::plan_revision) > ledger.revision) return true;
  // drover takes its receipt out whenever it writes in-progress, so someone else has set that after the result.
  return secret.receipt().delivery == ledger.delivery;
}

int max_failures_of(const PlanSecret& secret) {
  const auto limit = secret.number(key::max_failures);
  if (!limit) return secret[key::plan_state].empty() ? -1 : 1;
  return *limit == -1 ? -1 : std::max(*limit, 1);
}

// The outcome that the Secret has on record for its plan, if any.
Open<model::Outcome> recorded_outcome(const PlanSecret& secret, const std::string& checksum, int failures,
                                      bool first_sight) {
  const auto& state = secret[key::plan_state];
  if (state == plan_state::succeeded) return model::Outcome::succeeded;
  if (state == plan_state::in_progress) return first_sight ? model::Outcome::running : Open<model::Outcome>();
  if (state == plan_state::failed || failures > 0) {
    if (secret.receipt().refused) return {};
    const auto limit = max_failures_of(secret);
    return state.empty() && (limit == -1 || failures < limit) ? model::Outcome::retrying : model::Outcome::failed;
  }
  return secret[key::applied_checksum] == checksum ? model::Outcome::succeeded : Open<model::Outcome>();
}

std::optional<plans::PlanStatus> inherited_from(const PlanSecret& secret, const Ledger& ledger, bool first_sight) {
  const bool failed_before = secret[key::failed_checksum] == ledger.checksum;
  const int failures = failed_before ? std::max(secret.number(key::failure_count).value_or(0), 0) : 0;
  plans::PlanStatus status{.checksum = ledger.checksum,
                           .delivery = ledger.delivery,
                           .outcome = recorded_outcome(secret, ledger.checksum, failures, first_sight),
                           .attempt = 1};
  if (status.outcome.empty()) return std::nullopt;
  if (status.outcome == model::Outcome::running) {
    status.failures = failures;
    status.attempt = failures + 1;
    return status;
  }
  if (status.outcome != model::Outcome::succeeded) {
    status.attempt = status.failures = std::max(failures, 1);
    status.error = "the plan Secret says that this plan failed before drover took over";
  }
  status.finished = parse_unix_date(secret[key::last_apply_time]).value_or(TimePoint());
  status.probes = decode_probes(without_cause(secret)[key::probe_statuses]).value_or(ProbeStatuses());
  return status;
}

plans::PackedOutputs outputs_of(const PlanSecret& secret, const plans::PlanStatus& inherited) {
  if (inherited.outcome == model::Outcome::running) return {};
  return {secret[inherited.outcome == model::Outcome::succeeded ? key::applied_output : key::failed_output],
          secret[key::periodic_output]};
}

// Whether a success is news to drover. One that a backup brings back is not: the host has had other plans since.
bool finished_without_drover(const PlanSecret& secret, const Ledger& before, const Ledger& ledger) {
  const auto& state = secret[key::plan_state];
  if (secret[key::applied_checksum] != ledger.checksum) {
    return state == plan_state::succeeded && ledger.uid != before.uid;
  }
  // Another plan's success on top of drover's latest result: the stock agent's work, between `leave` and `adopt`.
  return (state.empty() || state == plan_state::succeeded) && secret[key::failed_checksum].empty() &&
         !before.delivery.empty() && secret.receipt().delivery == before.delivery;
}

}  // namespace

bool offers_plan(const PlanSecret& secret) {
  const auto& state = secret[key::plan_state];
  return !secret[key::plan].empty() &&
         (state.empty() || state == plan_state::pending || state == plan_state::in_progress ||
          state == plan_state::succeeded || state == plan_state::failed);
}

Ledger advance(const Ledger& ledger, const PlanSecret& secret, const std::string& unused_id) {
  const auto& state = secret[key::plan_state];
  const bool pending = state == plan_state::pending;
  Ledger next{.delivery = unused_id,
              .checksum = plans::checksum_of(secret[key::plan]),
              .uid = secret.uid(),
              .revision = secret.number(key::plan_revision).value_or(0) + (pending ? 1 : 0),
              .plan_updated = secret.plan_updated()};
  if (next.checksum == ledger.checksum && !delivered_anew(ledger, secret)) {
    next.delivery = ledger.delivery;
    next.plan_updated = std::max(next.plan_updated, ledger.plan_updated);
  }
  // A ledger that was lost must not make a finished plan run again.
  if (ledger.delivery.empty() && !pending && state != plan_state::in_progress) {
    if (const auto receipt = secret.receipt(); !receipt.delivery.empty()) next.delivery = receipt.delivery;
  }
  return next;
}

Terms terms_of(const PlanSecret& secret, const Ledger& ledger) {
  return {ledger.checksum, ledger.delivery, max_failures_of(secret), secret.number(key::probe_period)};
}

plans::Delivery delivery_of(const PlanSecret& secret, const Ledger& before, const Ledger& ledger) {
  const bool first_sight = ledger.delivery != before.delivery;
  plans::Delivery delivery{.slot = plans::server_slot,
                           .bytes = secret[key::plan],
                           .id = ledger.delivery,
                           .max_failures = max_failures_of(secret),
                           .refuse_while_unfit = true,
                           .inherited = inherited_from(secret, ledger, first_sight)};
  if (delivery.inherited) delivery.inherited_outputs = outputs_of(secret, *delivery.inherited);
  delivery.overrides_record = delivery.inherited && first_sight && finished_without_drover(secret, before, ledger);
  delivery.reported_before = delivery.inherited && delivery.inherited->outcome == model::Outcome::succeeded &&
                             secret.receipt().delivery == ledger.delivery;
  if (const auto period = secret.number(key::probe_period); period > 0) {
    delivery.probe_period = std::chrono::seconds(*period);
  }
  return delivery;
}

}  // namespace drover::rancher
