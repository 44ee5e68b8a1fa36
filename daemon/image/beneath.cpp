#include "image/beneath.hpp"

#include <cerrno>
#include <climits>
#include <dirent.h>
#include <fcntl.h>
#include <memory>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/text.hpp"
#include "image/errors.hpp"
#include "image/tar_reader.hpp"

namespace drover::image {
namespace {

constexpr std::size_t deepest_folder = 128;  // a walk holds one descriptor for each level
constexpr int most_symlinks = 40;            // as in the kernel

std::optional<std::string> symlink_target(int parent, const std::string& name) {
  std::string target(PATH_MAX, '\0');
  const auto length = ::readlinkat(parent, name.c_str(), target.data(), target.size());
  if (length < 0) return std::nullopt;
  target.resize(static_cast<std::size_t>(length));
  return target;
}

Result<Fd> enter_folder(int parent, const std::string& name, Missing missing) {
  const bool made = missing == Missing::create && ::mkdirat(parent, name.c_str(), 0755) == 0;
  const int not_made = missing == Missing::create && !made ? errno : ENOENT;
  auto folder = open_subfolder(parent, name);
  // The mode is set again because of the umask.
  if (folder && (!made || ::fchmod(folder.get(), 0755) == 0)) return folder;
  const int error_number = errno == ENOENT ? not_made : errno;
  return os_failure(error_number, "entering " + show_name(name));
}

Failure leads_outside(const std::string& symlink) {
  return failure(code::archive_invalid, "the symlink " + symlink + " leads out of the destination");
}

}  // namespace

Result<Names> clean_path(std::string_view path) {
  if (path.size() > PATH_MAX)
    return failure(code::archive_invalid, fmt::format("the name is too long: the limit is {} bytes", PATH_MAX));
  Names names;
  for (auto& name : text::split(path, '/')) {
    if (name == "..") {
      if (names.empty()) return failure(code::archive_invalid, "the name leads out of the destination");
      names.pop_back();
    } else if (!name.empty() && name != ".") {
      names.push_back(std::move(name));
    }
  }
  return names;
}

Result<Folder> open_beneath(int root, const Names& names, Missing missing) {
  std::vector<Folder> trail;
  trail.push_back({.descriptor = open_subfolder(root, ".")});
  if (!trail.back().descriptor) return os_failure(errno, "opening the destination");
  Names ahead(names.rbegin(), names.rend());
  std::string last_symlink;
  for (int symlinks = 0; !ahead.empty();) {
    const auto name = std::move(ahead.back());
    ahead.pop_back();
    const int here = trail.back().descriptor.get();
    if (name.empty() || name == ".") continue;
    if (name == "..") {
      if (trail.size() == 1) return leads_outside(last_symlink);
      trail.pop_back();
    } else if (const auto target = symlink_target(here, name)) {
      last_symlink = show_name(name) + " to " + show_name(*target);
      if (target->starts_with('/')) return leads_outside(last_symlink);
      if (++symlinks > most_symlinks)
        return os_failure(ELOOP, fmt::format("following {}, past the limit of {}", last_symlink, most_symlinks));
      const auto steps = text::split(*target, '/');
      ahead.insert(ahead.end(), steps.rbegin(), steps.rend());
    } else {
      if (trail.size() > deepest_folder)
        return failure(code::archive_invalid,
                       fmt::format("its folders are nested too deeply: the limit is {}", deepest_folder));
      auto entered = enter_folder(here, name, missing);
      if (!entered) return fail(entered);
      trail.push_back({.descriptor = std::move(*entered), .path = trail.back().path + "/" + name});
    }
  }
  return std::move(trail.back());
}

Fd open_subfolder(int parent, const std::string& name) {
  return Fd(::openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

Result<Names> names_in(int folder) {
  auto own = open_subfolder(folder, ".");
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(own ? ::fdopendir(own.get()) : nullptr, ::closedir);
  if (!listing) return os_failure(errno, "listing a folder");
  own.release();
  Names names;
  while (const auto* entry = ::readdir(listing.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

Status remove_at(int parent, const std::string& name) {
  const auto folder = open_subfolder(parent, name);
  if (folder) {
    const auto children = names_in(folder.get());
    if (!children) return fail(children);
    for (const auto& child : *children) {
      if (auto removed = remove_at(folder.get(), child); !removed) return removed;
    }
  }
  if (::unlinkat(parent, name.c_str(), folder ? AT_REMOVEDIR : 0) == 0 || errno == ENOENT) return {};
  const int error_number = errno;
  return os_failure(error_number, "removing " + show_name(name));
}

}  // namespace drover::image
