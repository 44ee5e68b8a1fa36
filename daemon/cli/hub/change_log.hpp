// `drover-hub nodes --watch` as lines of text, which say each thing once.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/task.hpp"
#include "hub/fleet/summary.hpp"

namespace drover::cli {

class ChangeLog {
 public:
  // `before` is empty for a node that is new.
  void print_node(const hub::NodeSummary& before, const hub::NodeSummary& node);
  void print_health(const hub::Health& health);
  // Most steps of a plan are over at once. This gives a line to those that last, and never ends.
  Task<> keep_naming_slow_steps();

 private:
  struct RunningStep {
    std::string title;
    std::chrono::steady_clock::time_point since;
    std::string line;
    std::string printed;
  };

  void note_step(const hub::NodeSummary& node);
  void print_findings(const hub::NodeSummary& before, const hub::NodeSummary& node);
  void print_operations(const std::vector<hub::OperationProgress>& operations);

  std::map<std::string, int> holders_;        // of each finding that is about a whole cluster
  std::map<std::string, RunningStep> steps_;  // by the node's id
  std::vector<std::string> clusters_;
  std::map<std::int64_t, std::string> operations_;
  std::set<std::int64_t> ended_;
};

}  // namespace drover::cli
