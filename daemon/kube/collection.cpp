#include "kube/collection.hpp"

#include <array>

#include <fmt/format.h>

#include "base/codec.hpp"
#include "base/text.hpp"
#include "model/faults.hpp"

namespace drover::kube {
namespace {

constexpr std::size_t object_bytes = 2 * limits::mib;  // etcd stores 1.5 MiB at most
constexpr Duration watch_margin = 5s;

struct PageMetadata {
  std::string resource_version;
  std::string continue_;
};
DROVER_JSON(PageMetadata, (resource_version, continue_), .required = "resource_version", .camel_case = true)

// Its items stay where they are, since they may be large.
struct Page {
  PageMetadata metadata;
};
DROVER_JSON(Page, (metadata), .required = "metadata")

BOOST_DEFINE_ENUM_CLASS(WatchType, ADDED, MODIFIED, DELETED, ERROR)

struct WatchEvent {
  Open<WatchType> type;
  json::Object object;
};
DROVER_JSON(WatchEvent, (type, object), .required = "type")

std::string path_with(const Collection& collection, std::string_view parameters) {
  return fmt::format("{}?fieldSelector={}&{}", collection.path, net::percent_encode(collection.field_selector),
                     parameters);
}

Failure refusal_of(const Config& config, const Collection& collection, const Response& response) {
  return collection.refused ? collection.refused(response) : refusal(config, response);
}

Task<Status> read_watch_events(net::HttpStream& stream, const WatchEvents& events) {
  std::array<char, 16 * limits::kib> piece{};
  for (std::string unread; unread.size() <= limits::config_bytes;) {
    const auto size = co_await stream.read(piece);
    if (!size) co_return fail(size);
    if (*size == 0) co_return Status();
    const auto searched = unread.size();
    unread.append(piece.data(), *size);
    for (auto end = unread.find('\n', searched); end != std::string::npos; end = unread.find('\n')) {
      const auto event = json::parse_as<WatchEvent>(std::string_view(unread).substr(0, end));
      if (!event) co_return fail(event);
      unread.erase(0, end + 1);
      unread.shrink_to_fit();
      // Most often 410, a version that is too old. Whatever it is, a new list starts afresh.
      if (event->type == WatchType::ERROR) co_return Status();
      if (!event->type.known()) continue;
      if (auto taken = events.changed(event->object, event->type == WatchType::DELETED); !taken) co_return taken;
    }
  }
  co_return fail("an event is larger than any object can be: the limit is " + text::format_bytes(limits::config_bytes));
}

}  // namespace

Task<Result<std::string>> list(const Config& config, const Collection& collection,
                               std::function<Status(const json::Object&)> take) {
  for (std::string next;;) {
    const Request request{.path = path_with(collection, fmt::format("limit={}&continue={}", collection.page_size,
                                                                    net::percent_encode(next))),
                          .body_limit = collection.page_size * object_bytes};
    auto* const kept = collection.connection;
    auto response = co_await (kept != nullptr ? poll(*kept, config, request) : call(config, request));
    if (!response) co_return fail(response);
    const auto page = json::decode<Page>(response->object);
    // A proxy's login page must not pass for an empty list.
    const bool is_list = page && response->object.contains("items");
    if (response->ok() && !is_list) response->message = "not a list of Kubernetes objects";
    if (!response->ok() || !is_list) co_return refusal_of(config, collection, *response);
    for (const auto& item : json::array_at(response->object, "items")) {
      if (!item.is_object()) co_return fail("the list has an item that is not an object");
      if (auto taken = take(item.get_object()); !taken) co_return fail(taken);
    }
    next = page->metadata.continue_;
    if (next.empty()) co_return page->metadata.resource_version;
  }
}

Task<Status> watch(const Config& config, const Collection& collection, std::string version, std::chrono::seconds length,
                   WatchEvents events) {
  const auto parameters =
      fmt::format("watch=true&resourceVersion={}&timeoutSeconds={}", net::percent_encode(version), length.count());
  const auto http = to_http(config, {.path = path_with(collection, parameters), .idle_timeout = length + watch_margin});
  auto stream = co_await net::open_http(http, config.dial);
  if (!stream) co_return fail(stream);
  if (stream->status() == 410) co_return Status();
  if (stream->status() != 200) {
    const auto body = co_await stream->read_all(limits::config_bytes);
    co_return refusal_of(config, collection, to_response(stream->status(), body.value_or("")));
  }
  events.opened();
  if (auto ended = co_await within(length + watch_margin, read_watch_events(*stream, events))) co_return *ended;
  co_return fail(Error{.code = faults::net::timeout, .message = "the watch has gone silent", .retryable = true});
}

}  // namespace drover::kube
