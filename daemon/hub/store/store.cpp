#include "hub/store/store.hpp"

#include <algorithm>
#include <array>
#include <unistd.h>

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "base/state_file.hpp"
#include "base/text.hpp"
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

    // Version 1 kept a node's place in a rollout in its record, as "turn" and "cordoned". Each node that is out becomes
    // a job of one rollout, which then takes on those that still wait. The drain's options come from cluster.yaml.
    R"(CREATE TABLE operations (id INTEGER PRIMARY KEY, closed INTEGER NOT NULL, record TEXT NOT NULL);
       CREATE TABLE jobs (operation INTEGER, node TEXT, record TEXT NOT NULL, PRIMARY KEY (operation, node));
       WITH old AS (
         SELECT id, json_extract(record, '$.cordoned') AS cordoned,
           coalesce(json_extract(record, '$.spec.node_name'), json_extract(record, '$.spec.hostname')) AS name,
           CASE json_extract(record, '$.turn')
             WHEN 'draining' THEN 0 WHEN 'drained' THEN 1 WHEN 'updating' THEN 2 WHEN 'returning' THEN 3 END AS step
         FROM nodes WHERE json_valid(record))
       INSERT INTO jobs SELECT 1, id, json_object(
         'node', id, 'name', name, 'begun', json('true'), 'cordoned', json(iif(cordoned, 'true', 'false')),
         'steps', json_array(
           json_object('action', json_object('type', 'drain-node', 'name', name),
                       'state', iif(step = 0, 'pending', iif(cordoned, 'done', 'skipped'))),
           json_object('action', json_object('type', 'apply-plan'), 'state', iif(step <= 1, 'pending', 'done')),
           json_object('action', json_object('type', 'await-healthy'),
                       'state', iif(step <= 1, 'pending', iif(step = 2, 'running', 'done'))),
           json_object('action', json_object('type', 'uncordon-node', 'name', name), 'state', 'pending')))
         FROM old WHERE step IS NOT NULL OR cordoned;
       INSERT INTO operations SELECT 1, 0, json_object(
         'id', 1, 'kind', 'rollout', 'description', 'Finish the rollout that the previous release began',
         'requested_by', 'drover-hub', 'state', 'running', 'created', strftime('%Y-%m-%dT%H:%M:%fZ'))
         WHERE EXISTS (SELECT 1 FROM jobs);)",

    "CREATE TABLE audit (id INTEGER PRIMARY KEY, record TEXT NOT NULL);",

    // A plan's large files are stored once for all the nodes that have them. PlanStore splits the older plans.
    R"(CREATE TABLE shared_files (digest TEXT PRIMARY KEY, files TEXT NOT NULL);
       ALTER TABLE deliveries ADD COLUMN shared TEXT NOT NULL DEFAULT '';)",
};

// Were one of these lost or altered, the hub would make a new one, or give the whole cluster a wrong one.
constexpr std::array irreplaceable_settings{"ca-certificate", "ca-key", "server-key", "server-token", "agent-token"};
constexpr std::string_view sum_prefix = "sum:";
// A larger file would hold up the start. All of it but the events is read at each start anyway.
constexpr std::uintmax_t largest_checked_bytes = 64 * limits::mib;

std::string sum_name(std::string_view setting) {
  return std::string(sum_prefix).append(setting);
}

std::uintmax_t bytes_in(const Path& file) {
  std::error_code missing;
  const auto size = std::filesystem::file_size(file, missing);
  return missing ? 0 : size;
}

Failure damaged_database(const Path& path, std::string_view fault) {
  return fail(Error{.message = fmt::format("{} is damaged: {}", path.string(), text::one_line(fault)),
                    .remedy = "Restore a backup: drover-hub restore FILE --force. To found a new hub instead, which no "
                              "node of the old one can use, move the data folder aside."});
}

Status check_structure(Database& database, const Path& path) {
  if (bytes_in(path) > largest_checked_bytes) return {};
  const auto checked = database.query({"PRAGMA quick_check(1)"});
  if (!checked) return fail(checked);
  return checked->front().text(0) == "ok" ? Status() : damaged_database(path, checked->front().text(0));
}

}  // namespace

Status Store::open(const Path& path) {
  counter_ = CommitCounter(path);
  const auto counted = counter_.read();
  // Before SQLite sees it, which would delete the log of an empty file.
  if (bytes_in(path) == 0 && (counted > 0 || bytes_in(path.string() + "-wal") > 0)) {
    return damaged_database(path, "it is empty or missing, though a hub has served from it");
  }
  if (const auto folder = std::filesystem::absolute(path).parent_path(); ::access(folder.c_str(), W_OK) != 0) {
    const int error_number = errno;
    return os_failure(error_number, "writing in " + folder.string());
  }
  for (auto* connection : {&writer_, &reader_}) {
    auto opened = Database::open(path);
    if (!opened) return fail(opened);
    *connection = std::move(*opened);
  }
  return check_structure(*writer_, path)
      .and_then([&] { return migrate(path, counted > 0); })
      .and_then([&] { return load_settings(path); })
      .and_then([&] { return notice_lost_commits(path, counted); });
}

Status Store::load_settings(const Path& path) {
  const auto rows = read_now({"SELECT name, value FROM settings"});
  if (!rows) return fail(rows);
  for (const auto& row : *rows) settings_[row.text(0)] = row.text(1);
  for (const char* name : irreplaceable_settings) {
    const auto value = setting(name);
    const auto sum = setting(sum_name(name));
    if (!sum.empty() && sum != sha256_hex(value)) {
      return damaged_database(path, fmt::format("the setting {} does not match its sum", name));
    }
    if (!value.empty()) set(sum_name(name), sha256_hex(value));
  }
  if (setting("ca-certificate").empty() != setting("ca-key").empty() ||
      setting("server-token").empty() != setting("agent-token").empty()) {
    return damaged_database(path, "it has only one half of the CA, or of the cluster's tokens");
  }
  commits_ = text::parse_integer(setting("commits")).value_or(0);
  return {};
}

Status Store::notice_lost_commits(const Path& path, std::int64_t counted) {
  if (commits_ >= counted) return {};
  if (commits_ == 0 && settings_.empty()) return damaged_database(path, "it has lost all that a hub stored in it");
  auto marked =
      writer_->run_script(fmt::format("{} REPLACE INTO settings VALUES ('commits', '{}')", mark_as_restored, counted));
  if (!marked) return marked;
  log_error({.message = fmt::format("{} lacks its last {} commits, so it was damaged, or replaced by an older copy",
                                    path.string(), counted - commits_),
             .remedy = "Apply the newest cluster.yaml, then run: drover-hub resume"},
            "The hub counts as restored from a backup");
  return load_settings(path);
}

Status Store::migrate(const Path& path, bool was_in_use) {
  const auto rows = writer_->query({"PRAGMA user_version"});
  if (!rows) return fail(rows);
  const auto found = static_cast<std::size_t>(rows->front().integer(0));
  if (found == 0 && was_in_use) return damaged_database(path, "it has lost all that a hub stored in it");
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
  if (std::ranges::find(irreplaceable_settings, name) == irreplaceable_settings.end()) return;
  const auto& sum = settings_[sum_name(name)] = sha256_hex(value);
  write({"REPLACE INTO settings VALUES (?, ?)", {sum_name(name), sum}});
}

// It blocks, and touches nothing that the event loop uses meanwhile.
Status Store::commit_batch() {
  if (batch_.empty()) return {};
  batch_.push_back({"REPLACE INTO settings VALUES ('commits', ?)", {std::to_string(commits_ + 1)}});
  auto outcome = writer_->transact(batch_);
  batch_.pop_back();
  if (outcome) counter_.note(++commits_);
  return outcome;
}

Task<> Store::run() {
  while (true) {
    while (queue_.empty() && batch_.empty()) co_await queued_.wait();
    if (batch_.empty()) batch_.swap(queue_);
    const auto outcome = co_await offload([this] { return commit_batch(); });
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
  auto outcome = commit_batch();
  if (outcome) committed_ += std::exchange(batch_, {}).size();
  // So that the CA of a new hub is in the main file, and not only in its log.
  if (outcome) std::ignore = writer_->query({"PRAGMA wal_checkpoint(PASSIVE)"});
  return outcome;
}

}  // namespace drover::hub
