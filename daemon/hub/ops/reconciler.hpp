// The loop around the scheduler: it tells plans/ops how the nodes are, carries out the effects, and tells the nodes
// that wait why they do.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "hub/ops/importer.hpp"
#include "hub/ops/node_sync.hpp"
#include "hub/ops/step_runner.hpp"
#include "hub/ops/survey.hpp"
#include "plans/ops/advance.hpp"

namespace drover::hub {

class Reconciler {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Reconciler(Hub& hub) : hub_(hub), sync_(hub), runner_(hub), importer_(hub) {}

  // Until it is cancelled.
  Task<> run();
  // Looks at every node once. It renders only the plans whose inputs have changed.
  void round(Clock::time_point now = Clock::now());
  // The same, unless the rendering takes long. Then it decides nothing, renders the rest in slices, and gives false:
  // the scheduler must never see old plans beside new ones.
  Task<bool> round_or_render();

 private:
  struct Waits {
    std::map<ops::NodeIndex, ops::Verdict> verdicts;
    std::set<ops::NodeIndex> for_next_round;
  };
  struct Unrendered {
    NodePtr node;
    std::string join_url;
    int rejoins = 0;
  };
  struct Choices {
    std::vector<std::string> vias;  // the id of the server that each node joins through
    std::vector<Unrendered> unrendered;
  };

  Task<> run_rounds();
  void note_progress();
  Choices choose_plans(const Survey& survey, Clock::time_point now);
  void decide(Survey& survey, const std::vector<std::string>& vias, Clock::time_point now);
  void judge_trials(Survey& survey, Clock::time_point now);
  Waits carry_out(const Survey& survey, const std::vector<std::string>& vias);
  void give_plan(const Node& node, const std::string& via, const ops::effect::GivePlan& give);
  void update_notices(const Survey& survey, const Waits& waits);
  void set_notice(const Node& node, std::vector<model::Finding> notice, const std::string& waits_for = {},
                  std::optional<Turn> turn = {});

  Hub& hub_;
  NodeSync sync_;
  StepRunner runner_;
  Importer importer_;
  std::map<std::string, Clock::time_point> well_since_;  // by id, of the nodes on trial
  std::optional<Clock::time_point> next_settled_;
  Clock::time_point last_round_;
  Clock::duration round_took_{};                       // without any rendering that was done in slices
  std::map<std::string, Clock::time_point> answered_;  // by id, when each server last did
};

}  // namespace drover::hub
