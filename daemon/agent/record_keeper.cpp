#include "agent/record_keeper.hpp"

#include <tuple>
#include <utility>

#include "rancher/go_encoding.hpp"

namespace drover::agent {
namespace {

constexpr Duration saving_interval = 1s;

}  // namespace

RecordKeeper::RecordKeeper(const node::Paths& paths, const std::string& slot, std::function<void()> on_saved)
    : store_(paths.state_dir, slot), spare_(paths.run_dir, slot), on_saved_(std::move(on_saved)) {}

std::optional<model::Finding> RecordKeeper::load() {
  auto loaded = store_.load();
  if (loaded) {
    record_ = saved_ = std::move(*loaded);
    std::ignore = store_.settle_plan(saved_.status.checksum);
    take_up_unsaved_outcome();
    return std::nullopt;
  }
  // With no record, what the server says was done counts, as on a node that is adopted.
  auto finding = model::make_finding(faults::plan::record_unreadable, loaded.error().message);
  if (const auto aside = store_.set_aside()) finding.evidence.push_back({*aside, "is the file as it was"});
  return finding;
}

void RecordKeeper::take_up_unsaved_outcome() {
  const auto& started = record_.status;
  if (started.outcome != model::Outcome::running) return;
  auto spare = spare_.load();
  const auto run_of = [](const auto& status) { return std::tie(status.checksum, status.delivery, status.attempt); };
  if (!spare || run_of(spare->status) != run_of(started)) return;
  record_ = std::move(*spare);
  unsaved_ = true;
}

Task<Status> RecordKeeper::stage_plan(const std::string& bytes) {
  const auto turn = co_await writing_.lock();
  co_return co_await write_plan(bytes);
}

Task<> RecordKeeper::inherit(const plans::Delivery& delivery) {
  if (!apply::inherit(record_, delivery)) co_return;
  const auto& packed = delivery.inherited_outputs;
  record_.status.outputs = rancher::decode_outputs(packed.once).value_or(rancher::Outputs());
  record_.status.periodic = rancher::decode_periodic(packed.periodic).value_or(rancher::PeriodicStatuses());
  const auto turn = co_await writing_.lock();
  // Until a later write works, the server has the same on record.
  std::ignore = co_await write_plan(delivery.bytes);
  std::ignore = co_await write_record();
  co_await settle_plan();
}

Task<Status> RecordKeeper::save_start(const plans::Delivery& delivery) {
  const auto turn = co_await writing_.lock();
  if (auto kept = co_await write_plan(delivery.bytes); !kept) co_return kept;
  const auto before = record_;
  apply::begin_run(record_, delivery);
  auto saved = co_await write_record();
  if (!saved) record_ = before;
  co_return saved;
}

Task<Status> RecordKeeper::save_outcome() {
  const auto turn = co_await writing_.lock();
  auto saved = co_await write_record();
  if (!saved) std::ignore = co_await offload([&] { return spare_.save(record_); });
  co_await settle_plan();
  co_return saved;
}

Task<Status> RecordKeeper::save() {
  const auto turn = co_await writing_.lock();
  co_return co_await write_record();
}

Task<> RecordKeeper::keep_saved() {
  for (;;) {
    while (!unsaved_) co_await save_failed_.wait();
    co_await sleep_for(saving_interval);
    std::ignore = co_await save();
  }
}

Task<Status> RecordKeeper::write_plan(const std::string& bytes) {
  co_return co_await offload([&] { return store_.stage_plan(bytes, saved_.status.checksum); });
}

Task<> RecordKeeper::settle_plan() {
  // A plan that stays staged is found there.
  std::ignore = co_await offload([&] { return store_.settle_plan(saved_.status.checksum); });
}

Task<Status> RecordKeeper::write_record() {
  if (record_ != saved_) {
    auto record = record_;
    if (auto saved = co_await offload([&] { return store_.save(record); }); !saved) {
      unsaved_ = true;
      save_failed_.notify();
      co_return saved;
    }
    saved_ = std::move(record);
  }
  // A spare that stays does no harm: it counts only beside the record of its own unfinished run.
  if (std::exchange(unsaved_, false)) std::ignore = spare_.remove();
  on_saved_();
  co_return Status();
}

}  // namespace drover::agent
