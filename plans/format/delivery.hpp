// A plan as a source hands it to the agent, with the terms on which it runs.
#pragma once

#include <optional>
#include <string>

#include "base/time.hpp"
#include "plans/format/status.hpp"

namespace drover::plans {

// The slot of the one plan that a hub or Rancher gives a node. Each local plan has a slot of its own: its path.
inline constexpr const char* server_slot = "";

// As the stock agent stores them: gzipped JSON.
struct PackedOutputs {
  std::string once;
  std::string periodic;
  bool operator==(const PackedOutputs&) const = default;
};

struct Delivery {
  std::string slot;
  std::string bytes;
  // A plan runs when its bytes or its id differ from those of the last one started in its slot. The id must stay the
  // same across restarts of drover for as long as the server does not mean the plan to run again.
  std::string id;
  int max_failures = -1;  // -1: retry without end
  Duration probe_period = 5s;
  // While a host check keeps a first install waiting, report the plan as held. Rancher sends a corrected plan past its
  // limit on concurrency only to a node that it counts as failed.
  bool refuse_while_unfit = false;
  // What the server has on record for these bytes. It counts only where drover has started nothing in this slot (the
  // stock agent ran the plan), and then keeps a finished plan from running again.
  std::optional<PlanStatus> inherited;
  // The outputs of `inherited`. They can unpack to megabytes, so they stay packed unless it counts.
  PackedOutputs inherited_outputs;
  // `inherited` counts whatever drover has started before: the plan was finished without it since.
  bool overrides_record = false;
  // `inherited` is drover's own report of this very delivery, so a run that its record shows as unfinished did end.
  bool reported_before = false;
  bool drained = false;  // the node was drained for it
  bool operator==(const Delivery&) const = default;
};

}  // namespace drover::plans
