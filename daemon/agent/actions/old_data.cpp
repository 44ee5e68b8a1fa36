#include "agent/actions/old_data.hpp"

#include <fmt/format.h>

#include "base/time.hpp"

namespace drover::actions {
namespace {

Status rename_if_there(const Path& from, const Path& to) {
  if (!path_exists(from)) return {};
  if (path_exists(to)) return fail(fmt::format("{} cannot be moved, since {} exists", from.string(), to.string()));
  return move_path(from, to);
}

Status rename_each(const std::vector<Path>& paths, const std::string& from_suffix, const std::string& to_suffix) {
  for (const auto& path : paths) {
    if (auto moved = rename_if_there(path.string() + from_suffix, path.string() + to_suffix); !moved) return moved;
  }
  return {};
}

}  // namespace

Status OldData::move_aside() const {
  return rename_each(paths, "", suffix);
}

Status OldData::put_back() const {
  return rename_each(paths, suffix, "");
}

Status OldData::move_unfinished_aside() const {
  return rename_each(paths, "", fmt::format("-unfinished-{}", wall_time().time_since_epoch().count()));
}

OldData old_data_of(const Path& data_dir, const std::string& copy) {
  const auto server = data_dir / "server";
  const auto now = std::chrono::floor<std::chrono::seconds>(wall_time().time_since_epoch());
  // The runtime's own reset makes etcd-old-TIME, perhaps in the same second.
  return {.paths = {server / "db/etcd", server / "tls", server / "cred"},
          .suffix = fmt::format("-old-{}-{}", now.count(), copy.substr(0, 8))};
}

}  // namespace drover::actions
