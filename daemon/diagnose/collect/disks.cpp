// The file systems under the node's folders, and what on them keeps the runtime from its files.
#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/sysmacros.h>
#include <system_error>

#include <fmt/format.h>

#include "base/text.hpp"
#include "diagnose/collect/collectors.hpp"
#include "node/settings.hpp"

namespace drover::diagnose {
namespace {

struct Mount {
  std::string point = "/";
  std::string type;
  std::vector<std::string> options;

  bool has(std::string_view option) const { return std::ranges::count(options, option) > 0; }
};

// Of several on one folder, the last hides the others.
Mount mount_of(const Path& folder, const Rows& mounts) {
  Mount deepest;
  for (const auto& row : mounts) {
    // Most mounts are those of pods, and far too deep to be the folder's.
    if (row.size() < 4 || (row[1].size() > folder.native().size() && !text::contains(row[1], "\\"))) continue;
    const auto point = text::replace_all(row[1], "\\040", " ");
    if (point.size() >= deepest.point.size() && (point == "/" || (folder.string() + "/").starts_with(point + "/")))
      deepest = {point, row[2], text::split_list(row[3])};
  }
  return deepest;
}

Path without_symlinks(const Path& path) {
  std::error_code failed;
  auto resolved = std::filesystem::weakly_canonical(path, failed);
  return failed ? path : resolved;
}

// XFS answers everything with EIO once it has shut down. The other two come from damaged metadata.
bool is_disk_error(int number) {
  return number == EIO || number == EUCLEAN || number == EBADMSG;
}

void read_ext4_state(const Tree& tree, const Mount& mount, dev_t number, Disk& disk) {
  std::error_code ignored;
  const auto link = fmt::format("/sys/dev/block/{}:{}", major(number), minor(number));
  disk.device = std::filesystem::read_symlink(link, ignored).filename();
  const auto count = tree.read("/sys/fs/ext4/" + disk.device + "/errors_count");
  disk.errors = static_cast<std::uint64_t>(text::parse_integer(text::trim(count)).value_or(0));
  // Older kernels remount it read-only. Newer ones refuse writes, leave it mounted rw, and add one of these.
  for (const char* option : {"emergency_ro", "shutdown"}) {
    if (mount.has(option)) disk.failure = fmt::format("it has the mount option {}", option);
  }
}

void add_disk(Look& look, Disk disk, const Rows& mounts) {
  auto folder = without_symlinks(disk.path);
  struct stat entry{};
  for (; ::stat(folder.c_str(), &entry) != 0 && folder.has_relative_path(); folder = folder.parent_path()) {
    if (const int number = errno; is_disk_error(number)) {
      disk.failure = fmt::format("{} cannot be read: {}", folder.string(), std::generic_category().message(number));
      break;
    }
  }
  const auto mount = mount_of(folder, mounts);
  auto& disks = look.facts.host.disks;
  if (std::ranges::count(disks, mount.point, &Disk::mount_point) > 0) return;
  struct statvfs status{};
  if (disk.failure.empty() && ::statvfs(folder.c_str(), &status) != 0) {
    look.tree.note_unchecked(disk.path, os_failure(errno, "reading its free space").value().message);
    return;
  }
  disk.mount_point = mount.point;
  disk.total_bytes = status.f_blocks * status.f_frsize;
  // The runtime is root, and may use the reserved blocks too.
  disk.free_bytes = status.f_bfree * status.f_frsize;
  disk.total_inodes = status.f_files;
  disk.free_inodes = status.f_ffree;
  disk.read_only = (status.f_flag & ST_RDONLY) != 0;
  disk.noexec = (status.f_flag & ST_NOEXEC) != 0;
  if (mount.type == "ext4" && disk.failure.empty()) read_ext4_state(look.tree, mount, entry.st_dev, disk);
  disks.push_back(std::move(disk));
}

void read_program_denials(const Tree& tree, Runtime& runtime) {
  struct stat status{};
  if (::stat(runtime.program.c_str(), &status) != 0) return;
  // Any one of the three bits lets root run it.
  if ((status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)) == 0)
    runtime.denials.push_back({runtime.program, "mode", fmt::format("{:04o}", status.st_mode & ALLPERMS)});
  const auto mount = mount_of(without_symlinks(runtime.program), rows_of(tree, "/proc/self/mounts"));
  if (mount.has("noexec")) runtime.denials.push_back({runtime.program, "noexec", mount.point});
}

bool is_immutable(const Path& path) {
  struct statx status{};
  return ::statx(AT_FDCWD, path.c_str(), 0, STATX_TYPE, &status) == 0 &&
         (status.stx_attributes & STATX_ATTR_IMMUTABLE) != 0;
}

}  // namespace

void collect_disks(Look& look) {
  auto& facts = look.facts;
  facts.host.disks.clear();
  if (!look.tree.live()) return;
  const auto mounts = rows_of(look.tree, "/proc/self/mounts");
  // The first folder on a file system speaks for it, so those with more needs come first.
  if (!facts.runtime.name.empty()) {
    const auto& data_dir = facts.runtime.data_dir;
    if (!look.data_dir_comes_later || facts.runtime.setting("data-dir") != nullptr)
      add_disk(look, {.path = data_dir, .runs_programs = true, .holds_runtime = true}, mounts);
    if (facts.agent.rancher && !facts.agent.work_dir.empty())
      add_disk(look, {.path = facts.agent.work_dir, .runs_programs = true}, mounts);
    // The datastore often has a disk of its own.
    if (facts.runtime.server && !facts.before_install) add_disk(look, {.path = data_dir + "/server/db/etcd"}, mounts);
    for (const char* path : {"/var/lib/kubelet", "/etc/rancher", "/var/log/pods", "/run/k3s"})
      add_disk(look, {.path = path}, mounts);
  }
  if (facts.agent.drover) add_disk(look, {.path = node::Paths::from_environment().state_dir}, mounts);
}

void collect_denials(Look& look) {
  auto& runtime = look.facts.runtime;
  if (!look.tree.live() || runtime.name.empty() || look.facts.before_install) return;
  read_program_denials(look.tree, runtime);
  const Path data = runtime.data_dir;
  std::vector<Path> written{data, data / "agent", data / "agent/containerd", data / "agent/etc/containerd/config.toml",
                            Path(runtime.kubelet.checkpoint_path).parent_path()};
  for (const char* name : {"server", "server/db", "server/db/state.db", "server/db/etcd",
                           "server/db/etcd/member/snap/db", "server/db/etcd/member/wal"}) {
    if (runtime.server) written.push_back(data / name);
  }
  for (const auto& path : written) {
    if (is_immutable(path)) runtime.denials.push_back({without_symlinks(path), "immutable"});
  }
}

}  // namespace drover::diagnose
