// Reading files under a limit, and writing them so that a crash leaves the old or the new one, never a mix.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <sys/types.h>
#include <utility>
#include <vector>

#include "base/limits.hpp"
#include "base/result.hpp"

namespace drover {

using Path = std::filesystem::path;

// An owned file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int descriptor) : descriptor_(descriptor) {}
  Fd(Fd&& other) noexcept : descriptor_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd();

  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_ = -1;
};

struct Permissions {
  mode_t mode = 0600;  // exact, whatever the umask
  std::optional<uid_t> uid;
  std::optional<gid_t> gid;
};

// open(2) with O_CLOEXEC.
Result<Fd> open_file(const Path& path, int flags, mode_t mode = 0600);

// One read(2) of at most `size` bytes; 0 at the end. `name` is for the error message.
Result<std::size_t> read_some(int descriptor, char* buffer, std::size_t size, const Path& name);
Result<std::string> read_all(int descriptor, const Path& name, std::size_t limit = limits::config_bytes);
Status write_all(int descriptor, std::string_view bytes, const Path& name);

Result<std::string> read_file(const Path& path, std::size_t limit = limits::config_bytes);
// Nothing, instead of an error, where the file does not exist.
Result<std::optional<std::string>> read_file_if_present(const Path& path, std::size_t limit = limits::config_bytes);
Result<std::string> sha256_of_file(const Path& path);

// A file that is written aside, and takes its place only on commit(). A symlink at the path is followed, and the
// temporary name starts with a dot and ends in ".tmp", so that no reader of *.yaml picks it up.
class AtomicFile {
 public:
  static Result<AtomicFile> create(const Path& path, const Permissions& permissions = {});
  AtomicFile(AtomicFile&&) = default;
  ~AtomicFile();

  Status write(std::string_view bytes);
  Status commit();

 private:
  AtomicFile(Path target, Path aside, Fd file);

  Path target_;
  Path aside_;
  Fd file_;
};

// Through AtomicFile. Missing parents are made with mode 0755.
Status write_file(const Path& path, std::string_view content, const Permissions& permissions = {});
// The same, but equal content only gets its mode and owner set. True if the content changed.
Result<bool> update_file(const Path& path, std::string_view content, const Permissions& permissions = {});

// Makes `path` with `mode`, and missing parents with 0755, whatever the umask. What exists stays as it is.
Status make_directories(const Path& path, mode_t mode = 0755);
Status set_permissions(const Path& path, const Permissions& permissions);
Status sync_directory(const Path& path);
// rename(2), which replaces `to`, and then a sync of the folder that it is in.
Status move_path(const Path& from, const Path& to);
// Removes a file or a whole folder. A missing one is no error.
Status remove_path(const Path& path);
// Entries in name order. A missing folder has none.
Result<std::vector<Path>> list_directory(const Path& path);
bool path_exists(const Path& path);

// An exclusive flock, held until the descriptor closes. Fails with os_error EWOULDBLOCK where another has it.
Result<Fd> lock_file(const Path& path);

}  // namespace drover
