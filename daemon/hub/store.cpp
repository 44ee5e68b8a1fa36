#include "hub/store.hpp"

#include <array>

#include <fmt/format.h>

#include "hub/log.hpp"

namespace drover::hub {
namespace {

// The schema's version is the number of these that have run. Add to the end; never change one that was released.
constexpr std::array migrations{
    R"(CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
       CREATE TABLE tokens (id TEXT PRIMARY KEY, record TEXT NOT NULL);
       CREATE TABLE clusters (revision INTEGER PRIMARY KEY, record TEXT NOT NULL);
       CREATE TABLE nodes (id TEXT PRIMARY KEY, record TEXT NOT NULL);
       CREATE TABLE deliveries (node TEXT PRIMARY KEY, id TEXT NOT NULL, plan TEXT NOT NULL);
       CREATE TABLE states (node TEXT PRIMARY KEY, seen INTEGER NOT NULL, state TEXT NOT NULL);
       CREATE TABLE epochs (node TEXT, epoch TEXT, seq INTEGER NOT NULL, PRIMARY KEY (node, epoch)) WITHOUT ROWID;
       CREATE TABLE events (
         position INTEGER PRIMARY KEY AUTOINCREMENT, node TEXT NOT NULL, epoch TEXT NOT NULL, seq INTEGER NOT NULL,
         received INTEGER NOT NULL, type TEXT NOT NULL, worth INTEGER NOT NULL, size INTEGER NOT NULL,
         event TEXT NOT NULL);
       CREATE INDEX events_of_node ON events (node);
       CREATE INDEX events_by_age ON events (worth, received);
       CREATE TABLE history (bytes INTEGER NOT NULL, events_ever INTEGER NOT NULL);
       INSERT INTO history VALUES (0, 0);
       CREATE TRIGGER event_added AFTER INSERT ON events
         BEGIN UPDATE history SET bytes = bytes + new.size, events_ever = events_ever + 1; END;
       CREATE TRIGGER event_dropped AFTER DELETE ON events BEGIN UPDATE history SET bytes = bytes - old.size; END;)",
};

}  // namespace

Status Store::open(const Path& path) {
  for (auto* connection : {&writer_, &reader_}) {
    auto opened = Database::open(path);
    if (!opened) return fail(opened);
    *connection = std::move(*opened);
  }
  if (auto migrated = migrate(path); !migrated) return migrated;
  const auto rows = read_now({"SELECT name, value FROM settings"});
  if (!rows) return fail(rows);
  for (const auto& row : *rows) settings_[row.text(0)] = row.text(1);
  return {};
}

Status Store::migrate(const Path& path) {
  const auto rows = writer_->query({"PRAGMA user_version"});
  if (!rows) return fail(rows);
  const auto found = static_cast<std::size_t>(rows->front().integer(0));
  if (found > migrations.size()) {
    return fail(Error{.message = fmt::format("{} has schema version {}, and this drover-hub knows versions up to {}",
                                             path.string(), found, migrations.size()),
                      .remedy = "Run the newer drover-hub that wrote it, or restore a backup from this release."});
  }
  for (auto step = found; step < migrations.size(); ++step) {
    const auto done = writer_->run_script(
        fmt::format("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY, applied TEXT NOT NULL); {0}"
                    "INSERT INTO migrations VALUES ({1}, '{2}'); PRAGMA user_version = {1}",
                    migrations[step], step + 1, format_time(wall_time())));
    if (!done) return fail(done, fmt::format("moving to schema version {}", step + 1));
  }
  return {};
}

void Store::write(Statement statement) {
  queue_.push_back(std::move(statement));
  ++written_;
  queued_.notify();
}

Task<Status> Store::commit() {
  const auto needed = written_;
  while (committed_ < needed) {
    co_await batch_ended_.wait();
    if (!health_) co_return fail(health_, "the hub cannot store this yet, and keeps trying");
  }
  co_return Status();
}

Task<> Store::until_committed() {
  const auto needed = written_;
  while (committed_ < needed) co_await batch_ended_.wait();
}

Task<Result<std::vector<Row>>> Store::read(Statement statement) {
  co_return co_await offload([&] { return reader_->query(statement); });
}

std::string Store::setting(const std::string& name) const {
  const auto found = settings_.find(name);
  return found == settings_.end() ? "" : found->second;
}

void Store::set(const std::string& name, const std::string& value) {
  if (setting(name) == value) return;
  settings_[name] = value;
  write({"REPLACE INTO settings VALUES (?, ?)", {name, value}});
}

Task<> Store::run() {
  while (true) {
    while (queue_.empty() && batch_.empty()) co_await queued_.wait();
    if (batch_.empty()) batch_.swap(queue_);
    const auto outcome = co_await offload([this] { return writer_->transact(batch_); });
    if (health_ && !outcome) log_error(outcome.error(), "Nothing can be stored, so no event is acknowledged");
    if (!health_ && outcome) log_info("The database can be written again.");
    health_ = outcome;
    if (outcome) committed_ += std::exchange(batch_, {}).size();
    batch_ended_.notify();
    if (!outcome) co_await sleep_for(1s);
  }
}

Status Store::flush_now() {
  // Every statement may run twice, so a batch whose end was not seen is simply run again.
  std::ranges::move(std::exchange(queue_, {}), std::back_inserter(batch_));
  auto outcome = writer_->transact(batch_);
  if (outcome) committed_ += std::exchange(batch_, {}).size();
  return outcome;
}

Result<json::Object> record_in(const Row& row, std::size_t column) {
  auto record = json::parse_object(row.text(column));
  if (record) return record;
  return fail(
      Error{.message = fmt::format("the stored record of {} is damaged: {}", row.text(0), record.error().message),
            .remedy = "Restore the hub's data folder from a backup."});
}

}  // namespace drover::hub
