#include "fix/file_repairs.hpp"

#include <algorithm>
#include <fcntl.h>
#include <sys/stat.h>

#include <fmt/format.h>

#include "base/text.hpp"

namespace drover::fix {
namespace {

// No remedy names such a file. This holds also where a symlink leads to one.
Status check_may_change(const Path& file) {
  std::error_code ignored;
  for (const auto& path : {file.lexically_normal(), std::filesystem::weakly_canonical(file, ignored)}) {
    if (text::contains(path.string() + "/", "/server/db/")) return fail(file.string() + " is part of the datastore");
    if (path.filename() == "50-rancher.yaml" || path.filename() == "50-drover.yaml")
      return fail(file.string() + " is written by the node's plan, which would undo the change");
  }
  if (!file.is_absolute()) return fail(file.string() + " is not an absolute path");
  if (path_exists(file) && !std::filesystem::is_regular_file(file, ignored))
    return fail(file.string() + " is not a regular file");
  return {};
}

// The name "FILE.old", made free.
Result<Path> place_aside(const Path& file) {
  Path aside = file.string() + ".old";
  const auto is_taken = [](const Path& path) {
    std::error_code ignored;
    return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
  };
  if (!is_taken(aside)) return aside;
  for (int number = 1;; ++number) {
    const Path numbered = fmt::format("{}.~{}~", aside.string(), number);
    if (!is_taken(numbered)) return move_path(aside, numbered).map([&] { return Path(aside); });
  }
}

Permissions permissions_of(const Path& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return {.mode = 0644};
  return {status.st_mode & 07777U, status.st_uid, status.st_gid};
}

bool is_last_word(const std::vector<std::string>& present, const std::string& line) {
  const auto subject = line.substr(0, line.find('='));
  // A rule is made of several words, and adds to the others.
  if (text::contains(subject, " ")) return std::ranges::count(present, line) > 0;
  const auto last = std::find_if(present.rbegin(), present.rend(), [&](const std::string& other) {
    return text::trim(other.substr(0, other.find('='))) == subject;
  });
  return last != present.rend() && *last == line;
}

}  // namespace

Status move_aside(const Path& file) {
  if (auto allowed = check_may_change(file); !allowed || !path_exists(file)) return allowed;
  return place_aside(file).and_then([&](const Path& aside) { return move_path(file, aside); });
}

Status add_lines(const Path& file, std::span<const std::string> lines) {
  if (auto allowed = check_may_change(file); !allowed) return allowed;
  const auto read = read_file_if_present(file);
  if (!read) return fail(read);
  auto content = read->value_or("");
  const auto present = text::split_list(content, '\n');
  if (!content.empty() && !content.ends_with('\n')) content += '\n';
  for (const auto& line : lines) {
    if (!is_last_word(present, line)) content += line + "\n";
  }
  return update_file(file, content, permissions_of(file)).map([](bool) {});
}

Status edit_line(const Path& file, std::int64_t number, const std::string& from, const std::string& to) {
  if (auto allowed = check_may_change(file); !allowed) return allowed;
  const auto content = read_file(file);
  if (!content) return fail(content);
  auto lines = text::split(*content, '\n');
  auto* line = number >= 1 && number <= std::ssize(lines) ? &lines[static_cast<std::size_t>(number - 1)] : nullptr;
  if (line == nullptr || !text::contains(*line, from))
    return fail(fmt::format("line {} of {} does not have \"{}\"", number, file.string(), from));
  line->replace(line->find(from), from.size(), to);
  const auto permissions = permissions_of(file);
  return place_aside(file)
      .and_then([&](const Path& aside) { return write_file(aside, *content, permissions); })
      .and_then([&] { return write_file(file, text::join(lines, "\n"), permissions); });
}

Status set_sysctl(const std::string& assignment, const Path& folder) {
  const auto equals = assignment.find('=');
  const auto name = assignment.substr(0, equals);
  if (equals == std::string::npos || name.starts_with('.') || text::contains(name, "/"))
    return fail(assignment + " is no setting of the kernel");
  const auto path = folder / text::replace_all(name, ".", "/");
  return open_file(path, O_WRONLY | O_TRUNC).and_then([&](const Fd& file) {
    return write_all(file.get(), assignment.substr(equals + 1) + "\n", path);
  });
}

}  // namespace drover::fix
