// Pure: which delivery a plan Secret stands for.
//
// Nothing in the Secret names a delivery. The same bytes come for each snapshot, and a restored Rancher turns the UID,
// the revision and the resourceVersion back. So drover gives each delivery an id, and keeps the latest in a ledger.
#pragma once

#include <optional>
#include <string>

#include "plans/format/delivery.hpp"
#include "rancher/plan_secret.hpp"

namespace drover::rancher {

struct Ledger {
  std::string delivery;  // empty before the first one
  std::string checksum;
  std::string uid;
  int revision = 0;                       // the Secret's, once the delivery is claimed
  std::optional<TimePoint> plan_updated;  // the Secret's
  bool operator==(const Ledger&) const = default;
};
DROVER_JSON(Ledger, (delivery, checksum, uid, revision, plan_updated), .version = 1, .seconds = "plan_updated")

// False without a plan, and for a plan-state such as "cancelled", in which the stock agent runs nothing either.
bool offers_plan(const PlanSecret& secret);

// The ledger once `secret`, which offers a plan, has been seen. A new delivery gets `unused_id`.
Ledger advance(const Ledger& ledger, const PlanSecret& secret, const std::string& unused_id);

// What makes a delivery worth handing over again. Unlike the delivery, it needs no saved output decoded.
struct Terms {
  std::string checksum;
  std::string delivery;
  int max_failures = 0;
  std::optional<int> probe_seconds;
  bool operator==(const Terms&) const = default;
};
Terms terms_of(const PlanSecret& secret, const Ledger& ledger);

// For a Secret that is not pending, with the ledgers from before and after advance().
plans::Delivery delivery_of(const PlanSecret& secret, const Ledger& before, const Ledger& ledger);

}  // namespace drover::rancher
