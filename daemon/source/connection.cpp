#include "source/connection.hpp"

#include <cerrno>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "base/text.hpp"
#include "base/yaml.hpp"

namespace drover::source {
namespace {

constexpr const char* corrupt_code = "enroll.connection-file-corrupt";

Status check_private(const Path& path) {
  struct stat about{};
  if (::stat(path.c_str(), &about) != 0) return os_failure(errno, "it cannot be read");
  const auto quoted = text::shell_quote(path.string());
  if ((about.st_mode & 0777U) != 0600U) {
    return bad_input(fmt::format("it holds a credential, so its mode must be 0600, not {:04o}", about.st_mode & 0777U),
                     "Run: chmod 600 " + quoted);
  }
  if (about.st_uid != ::geteuid()) {
    return bad_input(fmt::format("it belongs to user {}, not to user {}, who reads it", about.st_uid, ::geteuid()),
                     fmt::format("Run: chown {} {}", ::geteuid(), quoted));
  }
  return {};
}

Result<Connection> read_connection(const Path& path) {
  if (auto checked = check_private(path); !checked) return fail(checked);
  const auto content = read_file(path);
  if (!content) return fail(content);
  if (text::trim(*content).empty()) return bad_input("it is empty");
  const auto root = yaml::parse(*content, yaml::RepeatedKeys::last_wins);
  if (!root) return fail(root);
  for (const auto* name : {"kubeConfig", "namespace", "secretName"}) {
    if ((*root)[name].text.empty()) return bad_input(fmt::format("it has no {}", name));
  }
  auto kube = net::parse_kubeconfig((*root)["kubeConfig"].text, path.parent_path());
  if (!kube) return fail(kube, "kubeConfig");
  return Connection{std::move(*kube), (*root)["namespace"].text, (*root)["secretName"].text, Secret(*content)};
}

}  // namespace

Result<Connection> load_connection(const Path& path) {
  auto connection = read_connection(path);
  if (connection) return connection;
  connection.error().code = corrupt_code;
  return fail(connection, path.string());
}

Task<bool> ConnectionFile::refresh() {
  auto loaded = load_connection(path_);
  if (loaded) {
    fault_.reset();
    if (current_ && current_->text == loaded->text) co_return false;
    const auto kept = co_await offload([&] { return update_file(spare_, loaded->text.reveal()); });
    if (!kept) spdlog::warn("No spare copy of the connection file is kept: {}", kept.error().message);
    current_ = std::move(*loaded);
    co_return true;
  }
  // A file that is gone at start was taken away on purpose, as by the stock uninstaller.
  bool changed = false;
  if (!current_ && path_exists(path_)) {
    if (auto spare = load_connection(spare_)) current_ = std::move(*spare);
    changed = current_.has_value();
  }
  fault_ = model::finding_from(loaded.error(), corrupt_code);
  if (current_) {
    fault_->severity = model::Severity::warning;
    fault_->summary += ". drover goes on with the last good one.";
  }
  co_return changed;
}

}  // namespace drover::source
