#include "diagnose/collect/tree.hpp"

#include <algorithm>
#include <deque>
#include <fcntl.h>
#include <sys/stat.h>

namespace drover::diagnose {

Path Tree::locate(const Path& path) const {
  if (live()) return path;
  Path inside = "/";
  std::deque<Path> rest(path.begin(), path.end());
  for (int hops = 0; !rest.empty();) {
    const auto part = std::move(rest.front());
    rest.pop_front();
    const auto next = (inside / part).lexically_normal();
    std::error_code not_a_link;
    const auto target = std::filesystem::read_symlink(root_ / next.relative_path(), not_a_link);
    if (not_a_link) {
      inside = next;
    } else if (++hops > 40) {
      return {};
    } else {
      rest.insert(rest.begin(), target.begin(), target.end());
    }
  }
  return root_ / inside.relative_path();
}

Fd Tree::open(const Path& path) const {
  const auto place = locate(path);
  struct stat status{};
  if (::stat(place.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    note_unchecked(path, "it is not a regular file");
    return {};
  }
  auto file = open_file(place, O_RDONLY | O_NONBLOCK);
  if (file) return std::move(*file);
  if (file.error().os_error != ENOENT && file.error().os_error != ENOTDIR) note_unchecked(path, file.error().message);
  return {};
}

std::string Tree::read(const Path& path) const {
  const auto file = open(path);
  if (!file) return {};
  auto content = read_all(file.get(), path);
  if (!content) note_unchecked(path, content.error().message);
  return std::move(content).value_or("");
}

std::vector<Path> Tree::list(const Path& folder) const {
  auto entries = list_directory(locate(folder));
  if (!entries) {
    if (entries.error().os_error != ENOTDIR) note_unchecked(folder, entries.error().message);
    return {};
  }
  for (auto& entry : *entries) entry = folder / entry.filename();
  return std::move(*entries);
}

bool Tree::exists(const Path& path) const {
  return path_exists(locate(path));
}

TimePoint Tree::modified(const Path& path) const {
  struct stat status{};
  if (::stat(locate(path).c_str(), &status) != 0) return {};
  return TimePoint(std::chrono::seconds(status.st_mtim.tv_sec));
}

void Tree::note_unchecked(std::string what, std::string why) const {
  if (std::ranges::find(*unchecked_, what, &Unchecked::what) != unchecked_->end()) return;
  unchecked_->push_back({std::move(what), std::move(why)});
}

}  // namespace drover::diagnose
