// Where plans come from and results go. A source turns its server's protocol into deliveries; the agent decides what
// runs, and never waits for a source.
#pragma once

#include <string>
#include <vector>

#include "base/json.hpp"
#include "base/task.hpp"
#include "model/finding.hpp"
#include "model/node_state.hpp"
#include "model/observation.hpp"
#include "plans/format/delivery.hpp"
#include "plans/format/status.hpp"

namespace drover::sources {

// What a source tells the agent. Saying the same again is harmless.
struct Inbox {
  std::function<void(plans::Delivery)> deliver;
  // The server's slot is about to get this plan. It is only stored, so that it can start sooner.
  std::function<Task<>(const std::string& bytes)> expect;
  // The slot has no plan any more: its probes, retries and periodic instructions stop, and nothing is undone.
  std::function<void(const std::string& slot)> withdraw;
  // Whether the node is complete without a plan, as in a cluster that Rancher has imported.
  std::function<void(bool)> set_needs_no_plan;
  // All that is wrong at this source now, in place of what it said before.
  std::function<void(std::vector<model::Finding>)> set_findings;
  // A hub's request. An unknown method gets the error code "unsupported".
  std::function<Task<Result<json::Object>>(std::string method, json::Object params)> request;
};

class Source {
 public:
  virtual ~Source() = default;

  // Until it is cancelled. No fault of the server ends it.
  virtual Task<> run(Inbox inbox) = 0;

  // After each delivery, and on each change. "succeeded" always comes with a status for every probe. The source keeps
  // the latest, and sends it when it can.
  virtual void report(const std::string& slot, const plans::PlanStatus& status) = 0;

  // On each change of the node's stage or findings.
  virtual void show(const model::NodeState& /*state*/) {}

  // On each change, and before the report that follows from it.
  virtual void observed(const model::Observation& /*observation*/) {}

  // The agent is stopping. What the server must not keep without it is taken back, before flushed() is true again.
  virtual void prepare_to_stop() {}

  // A warning for the operator about what could not be taken back, or the empty string.
  virtual std::string left_behind() const { return {}; }

  // Whether all that was reported has reached the server. A stopping agent waits briefly for it.
  virtual bool flushed() const = 0;
};

}  // namespace drover::sources
