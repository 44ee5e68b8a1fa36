#include "hub/store/backup.hpp"

#include <array>
#include <cerrno>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "hub/serve.hpp"
#include "hub/store/audit.hpp"
#include "hub/store/store.hpp"

namespace drover::hub {
namespace {

constexpr std::array database_suffixes{"", "-wal", "-shm", CommitCounter::suffix};

// A database that is being made beside its place, and is removed unless it gets there.
struct Draft {
  Path path;

  explicit Draft(const Path& target) : path(target.parent_path() / fmt::format(".hub-{}.tmp", random_hex(12))) {}
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    for (const char* suffix : database_suffixes) unlink((path.string() + suffix).c_str());
  }
};

Status copy_bytes(const Path& from, const Path& to) {
  const auto source = open_file(from, O_RDONLY);
  if (!source) return fail(source);
  auto copy = AtomicFile::create(to);
  if (!copy) return fail(copy);
  std::string piece(limits::mib, '\0');
  while (true) {
    const auto count = read_some(source->get(), piece.data(), piece.size(), from);
    if (!count) return fail(count);
    if (*count == 0) return copy->commit();
    if (auto written = copy->write({piece.data(), *count}); !written) return written;
  }
}

// Checks the copy, and marks it so that a hub that starts from it sends none of its plans. Gives its number of nodes.
Result<std::int64_t> seal_copy(const Path& path) {
  const auto database = Database::open(path);
  if (!database) return fail(database);
  const auto checked = (*database)->query({"PRAGMA quick_check(1)"});
  if (!checked) return fail(checked);
  if (checked->front().text(0) != "ok") return fail("it is damaged: " + checked->front().text(0));
  const auto marked = (*database)->run_script(mark_as_restored);
  if (!marked) return fail(marked);
  // Only the main file is moved, so all must be in it.
  if (const auto merged = (*database)->query({"PRAGMA wal_checkpoint(TRUNCATE)"}); !merged) return fail(merged);
  return (*database)->query({"SELECT count(*) FROM nodes"}).map([](const auto& rows) {
    return rows.front().integer(0);
  });
}

Status open_restored(const Path& database, const Path& backup, const std::string& requested_by) {
  Store store;
  if (auto opened = store.open(database); !opened) return opened;
  AuditEntry entry{.requested_by = requested_by,
                   .request = "restore",
                   .details = {{"path", std::filesystem::absolute(backup).string()}},
                   .outcome = AuditOutcome::done};
  save_audit_entry(store, entry);
  return store.flush_now();
}

Status set_database_aside(const Path& database, const Path& folder) {
  if (auto made = make_directories(folder, 0700); !made) return made;
  for (const char* suffix : database_suffixes) {
    const Path file = database.string() + suffix;
    if (!path_exists(file)) continue;
    if (auto moved = move_path(file, folder / file.filename()); !moved) return moved;
  }
  return {};
}

// Root restores for the hub's own user.
Status give_to_owner_of(const Path& folder, const Path& file) {
  struct stat owner{};
  if (stat(folder.c_str(), &owner) != 0) return os_failure(errno, "looking at " + folder.string());
  return geteuid() == 0 ? set_permissions(file, {.uid = owner.st_uid, .gid = owner.st_gid}) : Status();
}

}  // namespace

Result<Backup> back_up(const Path& data_dir, const Path& file) {
  const auto source = database_path(data_dir);
  if (const auto readable = open_file(source, O_RDONLY); !readable) {
    return bad_input(readable.error().message, "Run this as root, and name the hub's folder with --data-dir.");
  }
  const auto target = std::filesystem::weakly_canonical(std::filesystem::absolute(file));
  if (target.parent_path() == std::filesystem::canonical(data_dir) ||
      (path_exists(target) && !std::filesystem::is_regular_file(target))) {
    return bad_input(fmt::format("{} is in the hub's own folder, or is no plain file", target.string()),
                     "Name a file elsewhere.");
  }
  const Draft draft(target);
  if (const auto made = open_file(draft.path, O_WRONLY | O_CREAT | O_EXCL); !made) {
    return fail(made, "writing " + target.string());
  }
  const auto database = Database::open(source);
  if (!database) return fail(database);
  const auto nodes = (*database)->query({"VACUUM INTO ?", {draft.path.string()}}).and_then([&](const auto&) {
    return seal_copy(draft.path);
  });
  if (!nodes) return fail(nodes, "writing " + target.string());
  if (const auto moved = move_path(draft.path, target); !moved) return fail(moved);
  return Backup{target, *nodes};
}

Result<Restored> restore(const Path& data_dir, const Path& file, bool replace, const std::string& requested_by) {
  if (!std::filesystem::is_regular_file(file)) return bad_input(fmt::format("{} is no file", file.string()));
  const auto lock = claim_data_dir(data_dir);
  if (!lock) return fail(lock);
  const auto target = database_path(data_dir);
  const bool occupied = path_exists(target) || path_exists(target.string() + "-wal");
  if (occupied && !replace) {
    return fail(Error{.message = fmt::format("{} holds a hub's database already", data_dir.string()),
                      .remedy = "Add --force to move it aside."});
  }
  const Draft draft(target);
  if (const auto copied = copy_bytes(file, draft.path); !copied) return fail(copied);
  const auto nodes = seal_copy(draft.path);
  const auto usable = nodes ? open_restored(draft.path, file, requested_by) : Status(fail(nodes));
  if (!usable) {
    return bad_input(fmt::format("{} is no backup that this hub can use: {}", file.string(), usable.error().message),
                     "Nothing was changed. Name a file from drover-hub backup, of this release or an earlier one.");
  }
  const auto aside = data_dir / ("replaced-" + format_time_ms(wall_time()));
  const auto placed =
      give_to_owner_of(data_dir, draft.path)
          .and_then([&] { return give_to_owner_of(data_dir, data_dir / "lock"); })
          .and_then(
              [&] { return occupied ? set_database_aside(target, aside) : remove_path(CommitCounter(target).path()); })
          .and_then([&] { return move_path(draft.path, target); });
  if (!placed) return fail(placed);
  return Restored{{file, *nodes}, occupied ? aside : Path()};
}

}  // namespace drover::hub
