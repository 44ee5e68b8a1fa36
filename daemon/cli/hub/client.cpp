#include "cli/hub/client.hpp"

#include <cerrno>
#include <cstdlib>

#include <fmt/format.h>

#include "base/text.hpp"
#include "cli/common/output.hpp"
#include "hub/serve.hpp"
#include "net/local_socket.hpp"

namespace drover::cli {
namespace {

bool nobody_listens(const Error& error) {
  return error.os_error == ENOENT || error.os_error == ECONNREFUSED;
}

Task<Status> follow_once(Path socket, std::string method, json::Object params, HubClient::Show each) {
  co_return co_await net::follow_local(socket, method, params, [&](const auto& result) {
    each(result);
    return true;
  });
}

Error explained(Error error, const std::string& data_dir) {
  if (nobody_listens(error)) {
    return {.message = fmt::format("no hub is serving from {}", data_dir),
            .remedy = "Start one with drover-hub serve, or name its folder with --data-dir."};
  }
  if (error.os_error == EACCES) error.remedy = "Run this as root, or as the hub's own user.";
  return error;
}

}  // namespace

std::string default_hub_data_dir() {
  const char* named = std::getenv("DROVER_HUB_DATA_DIR");
  return named == nullptr || *named == 0 ? hub::default_data_dir : named;
}

void HubClient::declare(Command& command) {
  command.option("--data-dir", data_dir, "The folder of the running hub");
  command.json_flag(json);
}

Result<json::Object> HubClient::call(const std::string& method, const json::Object& params) const {
  auto answer = run_to_end(net::call_local(hub::socket_path(data_dir), method, params));
  if (!answer) return fail(explained(answer.error(), data_dir));
  return answer;
}

Status HubClient::follow(const std::string& method, const json::Object& params, const Show& each) const {
  const auto ended = run_to_end(follow_once(hub::socket_path(data_dir), method, params, each));
  if (!ended) return fail(explained(ended.error(), data_dir));
  return {};
}

Task<Status> HubClient::keep_following(std::string method, const json::Object& params, Show each,
                                       std::function<void(const Error&)> away) const {
  for (bool first = true;; first = false) {
    const auto ended = co_await follow_once(hub::socket_path(data_dir), method, params, each);
    if (ended) co_return ended;
    const bool absent = nobody_listens(ended.error());
    if (absent ? first : !ended.error().retryable) co_return fail(explained(ended.error(), data_dir));
    if (!absent) away(Error{.message = "the hub has stopped"});
    co_await sleep_for(250ms);
  }
}

Result<Exit> HubClient::show(const Result<json::Object>& answer, const Show& in_words) const {
  if (!answer) return fail(answer);
  if (json) {
    print_json(*answer);
  } else {
    note_warnings(*answer);
    in_words(*answer);
  }
  return Exit::fine;
}

void note_waiting(const Error& reason) {
  note("Waiting: " + text::one_line(reason.message));
}

void note_warnings(const json::Object& answer) {
  for (const auto& warning : json::strings_at(answer, "warnings")) note(text::printable("Warning: " + warning));
}

}  // namespace drover::cli
