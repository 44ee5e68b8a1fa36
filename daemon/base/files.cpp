#include "base/files.hpp"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/crypto.hpp"
#include "base/text.hpp"

namespace drover {
namespace {

constexpr std::size_t read_chunk = 64 * limits::kib;

// Takes errno before anything else can change it.
Failure file_failure(const char* verb, const Path& path) {
  const int error_number = errno;
  return os_failure(error_number, verb + (" " + path.string()));
}

Path folder_of(const Path& path) {
  return path.has_parent_path() ? path.parent_path() : Path(".");
}

// Where a write to `path` lands. Unlike canonical(), this follows a link whose target does not exist yet.
Result<Path> follow_links(Path path) {
  for (int hops = 0; hops < 40; ++hops) {
    std::error_code not_a_link;
    const auto target = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = folder_of(path) / target;
  }
  return os_failure(ELOOP, "writing " + path.string());
}

}  // namespace

Fd& Fd::operator=(Fd&& other) noexcept {
  const Fd previous(std::exchange(descriptor_, other.release()));
  return *this;
}

Fd::~Fd() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

Result<Fd> open_file(const Path& path, int flags, mode_t mode) {
  Fd file(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (!file) return file_failure("opening", path);
  return file;
}

Result<std::size_t> read_some(int descriptor, char* buffer, std::size_t size, const Path& name) {
  for (;;) {
    const auto count = ::read(descriptor, buffer, size);
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno != EINTR) return file_failure("reading", name);
  }
}

Result<std::string> read_all(int descriptor, const Path& name, std::size_t limit) {
  std::string content;
  // Growing a large string in steps leaves about as much again behind on the heap.
  if (struct stat file{}; ::fstat(descriptor, &file) == 0 && std::cmp_greater(file.st_size, read_chunk)) {
    content.reserve(std::min(static_cast<std::size_t>(file.st_size), limit) + read_chunk);
  }
  for (;;) {
    const auto before = content.size();
    const auto wanted = std::clamp(before, 4 * limits::kib, read_chunk);
    content.resize(before + wanted);
    const auto count = read_some(descriptor, content.data() + before, wanted, name);
    if (!count) return fail(count);
    content.resize(before + *count);
    if (*count == 0) return content;
    if (content.size() > limit) {
      return bad_input(name.string() + " is larger than the limit of " + text::format_bytes(limit));
    }
  }
}

Status write_all(int descriptor, std::string_view bytes, const Path& name) {
  while (!bytes.empty()) {
    const auto count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return file_failure("writing", name);
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return {};
}

Result<std::string> read_file(const Path& path, std::size_t limit) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) return fail(file);
  return read_all(file->get(), path, limit);
}

Result<std::optional<std::string>> read_file_if_present(const Path& path, std::size_t limit) {
  auto content = read_file(path, limit);
  if (content) return std::optional(std::move(*content));
  if (content.error().os_error == ENOENT || content.error().os_error == ENOTDIR) return std::optional<std::string>();
  return fail(content);
}

Result<std::string> sha256_of_file(const Path& path) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) return fail(file);
  Sha256 hash;
  for (std::string buffer(read_chunk, '\0');;) {
    const auto count = read_some(file->get(), buffer.data(), buffer.size(), path);
    if (!count) return fail(count);
    if (*count == 0) return hash.finish();
    hash.update({buffer.data(), *count});
  }
}

AtomicFile::AtomicFile(Path target, Path aside, Fd file)
    : target_(std::move(target)), aside_(std::move(aside)), file_(std::move(file)) {}

AtomicFile::~AtomicFile() {
  if (file_) ::unlink(aside_.c_str());
}

Result<AtomicFile> AtomicFile::create(const Path& path, const Permissions& permissions) {
  const auto target = follow_links(path);
  if (!target) return fail(target);
  if (auto made = make_directories(folder_of(*target)); !made) return fail(made);
  // The name is fixed, so that what a crash left behind is replaced by the next write.
  const auto aside = folder_of(*target) / ("." + target->filename().string().substr(0, 200) + ".drover.tmp");
  ::unlink(aside.c_str());
  Fd descriptor(::open(aside.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!descriptor) return file_failure("writing", *target);
  AtomicFile file(*target, aside, std::move(descriptor));
  if (::fchown(file.file_.get(), permissions.uid.value_or(-1), permissions.gid.value_or(-1)) != 0 ||
      ::fchmod(file.file_.get(), permissions.mode) != 0) {
    return file_failure("setting the owner and mode of", *target);
  }
  return file;
}

Status AtomicFile::write(std::string_view bytes) {
  return write_all(file_.get(), bytes, target_);
}

Status AtomicFile::commit() {
  if (::fsync(file_.get()) != 0) return file_failure("writing", target_);
  if (::rename(aside_.c_str(), target_.c_str()) != 0) return file_failure("replacing", target_);
  file_ = Fd();
  return sync_directory(folder_of(target_));
}

Status write_file(const Path& path, std::string_view content, const Permissions& permissions) {
  auto file = AtomicFile::create(path, permissions);
  if (!file) return fail(file);
  if (auto written = file->write(content); !written) return written;
  return file->commit();
}

Result<bool> update_file(const Path& path, std::string_view content, const Permissions& permissions) {
  std::error_code ignored;
  const bool same = std::filesystem::is_regular_file(path, ignored) && read_file(path, content.size()) == content;
  if (auto done = same ? set_permissions(path, permissions) : write_file(path, content, permissions); !done) {
    return fail(done);
  }
  return !same;
}

Status make_directories(const Path& path, mode_t mode) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return {};
  if (!path.has_filename() && path.has_relative_path()) return make_directories(path.parent_path(), mode);
  if (path.has_parent_path()) {
    if (auto made = make_directories(path.parent_path()); !made) return made;
  }
  if (::mkdir(path.c_str(), mode) != 0) {
    if (errno != EEXIST) return file_failure("creating", path);
    if (std::filesystem::is_directory(path, ignored)) return {};
    return os_failure(ENOTDIR, "creating " + path.string());
  }
  if (::chmod(path.c_str(), mode) != 0) return file_failure("setting the mode of", path);
  return sync_directory(folder_of(path));
}

Status set_permissions(const Path& path, const Permissions& permissions) {
  struct stat now{};
  if (::stat(path.c_str(), &now) != 0) return file_failure("reading the mode of", path);
  const auto uid = permissions.uid.value_or(now.st_uid);
  const auto gid = permissions.gid.value_or(now.st_gid);
  const bool new_owner = uid != now.st_uid || gid != now.st_gid;
  if (new_owner && ::chown(path.c_str(), uid, gid) != 0) return file_failure("setting the owner of", path);
  // chown clears the setuid and setgid bits.
  if ((new_owner || (now.st_mode & 07777U) != permissions.mode) && ::chmod(path.c_str(), permissions.mode) != 0) {
    return file_failure("setting the mode of", path);
  }
  return {};
}

Status sync_directory(const Path& path) {
  const auto folder = open_file(path, O_RDONLY | O_DIRECTORY);
  if (!folder) return fail(folder);
  // Some file systems cannot sync a folder, and say EINVAL.
  if (::fsync(folder->get()) != 0 && errno != EINVAL) return file_failure("syncing", path);
  return {};
}

Status move_path(const Path& from, const Path& to) {
  if (::rename(from.c_str(), to.c_str()) == 0) return sync_directory(folder_of(to));
  const int error_number = errno;
  return os_failure(error_number, "moving " + from.string() + " to " + to.string());
}

Status remove_path(const Path& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  if (error && error != std::errc::not_a_directory) return os_failure(error.value(), "removing " + path.string());
  return {};
}

Result<std::vector<Path>> list_directory(const Path& path) {
  std::vector<Path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    entries.push_back(entry->path());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    return os_failure(error.value(), "listing " + path.string());
  }
  std::ranges::sort(entries);
  return entries;
}

bool path_exists(const Path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

Result<Fd> lock_file(const Path& path) {
  auto file = open_file(path, O_RDONLY | O_CREAT);
  if (file && ::flock(file->get(), LOCK_EX | LOCK_NB) != 0) return file_failure("locking", path);
  return file;
}

}  // namespace drover
