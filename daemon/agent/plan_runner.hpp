// The life of one slot's plan: wait for a delivery, ask for admission, run, retry, and then watch.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/admission.hpp"
#include "agent/plan_watch.hpp"
#include "agent/record_keeper.hpp"
#include "agent/sources/source.hpp"

namespace drover::agent {

// In the order of how much each deserves to be shown, where several slots have a plan.
enum class Phase { idle, passing, starting, waiting, held, failed, applying };

struct RunnerView {
  Phase phase = Phase::idle;
  std::string detail;
  std::string checksum;
  std::shared_ptr<const plans::Plan> plan;
  std::vector<model::ProbeChange> probes;
  bool probe_wavers = false;
  std::vector<model::Finding> findings;
  bool operator==(const RunnerView&) const = default;
};

// The node's stage, as far as a runner can tell: it knows nothing of the Node, so "passing" gives "ready".
model::Stage stage_of(Phase phase);

class PlanRunner {
 public:
  struct Listener {
    apply::Emit emit;
    std::function<void(const plans::PlanStatus&)> report;
    std::function<void()> view_changed;
    PlanWatch::NodeTurnedReady node_turned_ready;
  };

  PlanRunner(const std::string& slot, const Setup& setup, Admission& admission, Listener listener);

  // Takes up the plan that was last run, until its source speaks: its probes go on, and nothing of it runs.
  void resume();
  // Stores a plan that is about to be delivered.
  Task<> expect(const std::string& bytes);
  void deliver(plans::Delivery delivery);
  void withdraw();
  // A plan that restores etcd runs again only with `force`.
  Status retry(bool force);
  // Runs a plan that has succeeded once more, for a host that has lost what it installed.
  Status reinstall(bool force);
  Status approve();
  // Ends the run that is under way, if there is one, and kills its instruction.
  void interrupt();
  // Reports the probes as failing, and has them start over. It returns when that is reported.
  Task<> doubt_probes();

  // Ends after stop(), once what runs has finished. It must not be cancelled.
  Task<> run();
  void stop();

  const RunnerView& view() const { return shown_; }

 private:
  struct Current {
    plans::Delivery delivery;
    bool confirmed = true;  // false for a plan that was only resumed
  };

  Status run_again(bool force);
  bool is_current(const plans::Delivery& delivery) const;
  void disturb();
  Task<> serve_until_stopped();
  Task<> until_disturbed();
  Task<> until_interrupted();
  Task<> serve(const Current& current);
  Task<> try_to_run(const plans::Delivery& delivery, const plans::Plan& plan);
  Task<Status> record_start(const plans::Delivery& delivery, const Ticket& ticket);
  Task<> run_admitted(const plans::Delivery& delivery, const plans::Plan& plan, const Ticket& ticket);
  Task<> finish_run(const plans::Delivery& delivery, std::optional<model::Finding> failure);
  Task<> show_failure(const Current& current, apply::Decision decision);
  Task<> watch(const Current& current, const plans::Plan& plan);
  Task<> watch_until_disturbed(PlanWatch& watch, const bool& noting_values);
  void show_watch(const PlanWatch& watch, bool confirmed);

  void refuse(const plans::Delivery& delivery, Phase phase, std::vector<model::Finding> findings);
  void show(Phase phase, std::string detail, std::vector<model::Finding> findings);
  void report(plans::PlanStatus status);
  void withdraw_unsaved_outcome();
  apply::Run run_for(const plans::Plan& plan) const;

  const Setup& setup_;
  Admission& admission_;
  Listener listener_;
  RecordKeeper keeper_;
  apply::Record& record_;                          // the keeper's
  std::optional<model::Finding> unsaved_outcome_;  // one of the warnings
  std::vector<model::Finding> warnings_;           // about the current plan, until its probes pass

  std::optional<Current> current_;
  bool approved_ = false;
  bool retry_asked_ = false;
  bool disturbed_ = false;
  bool interrupted_ = false;
  bool watching_ = false;
  bool doubted_ = false;
  bool stopping_ = false;
  Signal woken_;

  RunnerView view_;  // may be half changed; others see it only after show()
  RunnerView shown_;
  std::optional<plans::PlanStatus> reported_;
};

}  // namespace drover::agent
