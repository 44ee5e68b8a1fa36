#include "agent/plans/record_store.hpp"

#include <utility>

#include "base/crypto.hpp"
#include "base/state_file.hpp"
#include "base/state_writer.hpp"
#include "base/text.hpp"
#include "host/process.hpp"
#include "plans/format/plan.hpp"

namespace drover::apply {

DROVER_JSON(PastRun, (checksum, attempt, succeeded), .required = "checksum attempt succeeded")
DROVER_JSON(Record, (status, failure, interruptions, past, boot_id), .version = 1, .required = "status")

namespace {

constexpr std::size_t record_bytes = 256 * limits::mib;  // it holds saved output

std::optional<std::string> plan_in(const Path& file, const std::string& checksum) {
  auto bytes = read_file(file, limits::plan_bytes);
  if (!bytes || plans::checksum_of(*bytes) != checksum) return std::nullopt;
  return std::move(*bytes);
}

}  // namespace

Path records_folder(const Path& state_dir) {
  return state_dir / "plans";
}

RecordStore::RecordStore(const Path& state_dir, const std::string& slot) {
  const auto name = slot == plans::server_slot ? "server" : "local-" + sha256_hex(slot).substr(0, 16);
  record_file_ = records_folder(state_dir) / (name + ".json");
  plan_file_ = records_folder(state_dir) / (name + ".plan");
  staged_file_ = records_folder(state_dir) / (name + ".staged");
}

Result<Record> RecordStore::load() const {
  auto content = read_file_if_present(record_file_, record_bytes);
  if (!content) return fail(content);
  if (!*content) return Record();
  const auto object = parse_sealed(**content);
  content->reset();
  auto record = json::decode<Record>(object);
  if (!record) return fail(record, record_file_.string());
  if (record->boot_id != host::boot_id()) record->status.probes.clear();
  return record;
}

Status RecordStore::save(Record record) const {
  record.boot_id = host::boot_id();
  // The outputs stay out of the JSON until it is written.
  const auto whole = record.status;
  for (auto& entry : record.status.outputs) entry.second = {};
  for (auto& entry : record.status.periodic) entry.second.standard_output = entry.second.standard_error = {};
  const auto object = json::encode(record);
  const auto& status = object.at("status");
  plans::OutputPlaces places;
  for (const auto& [name, output] : whole.outputs) places[&status.at("outputs").at(name)] = output;
  for (const auto& [name, run] : whole.periodic) {
    places[&status.at("periodic").at(name).at("stdout")] = run.standard_output;
    places[&status.at("periodic").at(name).at("stderr")] = run.standard_error;
  }
  return save_state_in_pieces(record_file_, [&](const auto& sink) { plans::dump_members(object, places, sink); });
}

Result<Path> RecordStore::set_aside() const {
  return drover::set_aside(record_file_);
}

Status RecordStore::remove() const {
  return remove_path(record_file_);
}

Status RecordStore::stage_plan(std::string_view bytes, const std::string& in_use) const {
  if (auto settled = settle_plan(in_use); !settled) return settled;
  if (read_file(plan_file_, bytes.size()) == bytes) return {};
  return write_state(staged_file_, bytes);
}

Status RecordStore::settle_plan(const std::string& in_use) const {
  if (!plan_in(staged_file_, in_use)) return {};
  make_way_for(plan_file_);
  return move_path(staged_file_, plan_file_);
}

std::optional<std::string> RecordStore::load_plan(const std::string& checksum) const {
  // In this order, another process finds a plan that is put in place meanwhile.
  auto staged = plan_in(staged_file_, checksum);
  return staged ? staged : plan_in(plan_file_, checksum);
}

}  // namespace drover::apply
