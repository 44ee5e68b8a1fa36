// What a cluster.yaml would do to each node, and the reasons to refuse it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "hub/api/messages.hpp"
#include "hub/hub.hpp"
#include "plans/rke2/guards.hpp"

namespace drover::hub {

// Nodes are compared with what they run, not with the file in force: going back to that needs no --force, and a
// second upgrade cannot overtake the first.
class ApplyCheck {
 public:
  struct Outcome {
    ApplyReport report;  // its changes, its warnings, and its nodes in the order in which they would go
    std::vector<Error> refusals;
  };

  ApplyCheck(Hub& hub, const Definition& next) : hub_(hub), next_(next) {}

  // Does the costly part of outcome() ahead, in slices. It changes nothing about the answer.
  Task<> work_ahead();
  // For the nodes as they are now. It works again on those that have changed since work_ahead().
  Result<Outcome> outcome();

 private:
  // All that a node's preview depends on, besides the file.
  struct Basis {
    std::uint64_t generation = 0;  // of the planner, which covers the cluster's tokens
    model::NodeSpec spec;
    std::shared_ptr<const Rendered> given;
    std::string join_url;
    int rejoins = 0;
    std::optional<Imported> imported;
    std::optional<std::int64_t> running_revision;  // once it has joined
    bool operator==(const Basis&) const = default;
  };
  struct Preview {
    Basis basis;
    std::vector<plans::GuardedChange> guarded;
    Result<PlanEffect> effect;
    const plans::PlanDiff* diff = nullptr;  // among diffs_; null where nothing differs
  };

  const Preview& preview_of(const Node& node);
  Result<PlanEffect> compare_plans(const Node& node, Preview& preview);
  const Result<std::shared_ptr<Definition>>& earlier(std::int64_t revision);
  void check_name(Outcome& outcome) const;
  void check_guards(Outcome& outcome);
  void check_versions(Outcome& outcome);

  Hub& hub_;
  const Definition& next_;
  std::map<std::int64_t, Result<std::shared_ptr<Definition>>> earlier_;
  std::unordered_map<std::string, Preview> previews_;  // by the node's id
  std::map<std::string, plans::PlanDiff> diffs_;       // by their JSON
};

}  // namespace drover::hub
