// The way into diagnosis for the service: collect facts, run the rules, rank the findings. It never changes the host.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/task.hpp"
#include "enroll/settings.hpp"
#include "model/finding.hpp"
#include "model/node_state.hpp"
#include "plans/format/plan.hpp"

namespace drover::diagnose {

// What only the running agent knows.
struct AgentView {
  enroll::Settings settings;
  model::NodeState state;                   // its `findings` are those of the last diagnosis
  std::shared_ptr<const plans::Plan> plan;  // the current one, if any
  // What the agent's own parts ran into: its sources, the hub's notice, a failed run.
  std::vector<model::Finding> reported;
};

struct Unchecked {
  std::string what;
  std::string why;
  bool operator==(const Unchecked&) const = default;
};

struct Diagnosis {
  // Root cause first, with `reported` among them. Their words stay the same while nothing changes (no ages or
  // counters), because each change is an event. Secrets are removed.
  std::vector<model::Finding> findings;
  std::vector<Unchecked> unchecked;
  // What stands between passing probes and "ready", such as "Node w1 is not Ready yet". Empty where the Node is Ready
  // (and, under Rancher, linked to its Machine), or where this host is to have no Node.
  std::string awaited;
};

// Keeps its place in each log between rounds.
class Diagnoser {
 public:
  Diagnoser();
  ~Diagnoser();

  Task<Diagnosis> diagnose(const AgentView& view);

  // What is certain to make a first install of the view's plan fail on this host.
  Task<std::vector<model::Finding>> check_before_install(const AgentView& view);

 private:
  struct Memory;
  std::unique_ptr<Memory> memory_;
};

}  // namespace drover::diagnose
