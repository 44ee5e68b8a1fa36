// Keeps one slot's record and plan on disk, also where the disk refuses them for a while.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/plans/record_store.hpp"
#include "base/semaphore.hpp"
#include "node/settings.hpp"

namespace drover::agent {

class RecordKeeper {
 public:
  // `on_saved` is called whenever the disk is known to have the record.
  RecordKeeper(const node::Paths& paths, const std::string& slot, std::function<void()> on_saved);

  // Gives a warning where the record cannot be read, and then starts with an empty one.
  std::optional<model::Finding> load();
  // A change reaches the disk with the next save.
  apply::Record& record() { return record_; }
  // The plan that the record speaks of.
  std::optional<std::string> stored_plan() const { return store_.load_plan(record_.status.checksum); }

  // For a plan that is likely to start, so that its start has less to write. The last plan stays as it is.
  Task<Status> stage_plan(const std::string& bytes);
  // Takes over what another agent did with the delivery, if it did anything.
  Task<> inherit(const plans::Delivery& delivery);
  // Where it succeeds, both the plan and the start of its run are on disk. Otherwise the record is unchanged.
  Task<Status> save_start(const plans::Delivery& delivery);
  // Where it fails, the run folder has the outcome. That is in memory, and outlasts a restart of drover.
  Task<Status> save_outcome();
  Task<Status> save();

  // Repeats a save that has failed, until it is cancelled.
  Task<> keep_saved();
  bool unsaved() const { return unsaved_; }

 private:
  void take_up_unsaved_outcome();
  // These need `writing_`.
  Task<Status> write_plan(const std::string& bytes);
  Task<Status> write_record();
  Task<> settle_plan();

  apply::RecordStore store_;
  apply::RecordStore spare_;  // in the run folder
  std::function<void()> on_saved_;
  apply::Record record_;
  apply::Record saved_;
  TaskMutex writing_;
  bool unsaved_ = false;  // the last save failed
  Signal save_failed_;
};

}  // namespace drover::agent
