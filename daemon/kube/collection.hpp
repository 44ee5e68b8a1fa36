// Listing and watching the objects of one kind.
#pragma once

#include <functional>
#include <string>

#include "kube/client.hpp"

namespace drover::kube {

struct Collection {
  std::string path;  // "/api/v1/pods"
  std::string field_selector;
  std::size_t page_size = 50;
  // The error for a refusal, or for an answer that is no list. By default it is refusal().
  std::function<Failure(const Response&)> refused;
  net::HttpPoller* connection = nullptr;  // for lists; by default each page has one of its own
};

// Page by page. Gives the resourceVersion to watch from. An error of `take` ends it.
Task<Result<std::string>> list(const Config& config, const Collection& collection,
                               std::function<Status(const json::Object&)> take);

struct WatchEvents {
  std::function<void()> opened = [] {};
  std::function<Status(const json::Object& object, bool deleted)> changed;
};

// Ends well when the server ends it, which it is asked to do after `length`, or says that `version` is too old. A watch
// carries no pings, so only its end shows that the connection lives: one that outlasts `length` is net.timeout.
Task<Status> watch(const Config& config, const Collection& collection, std::string version, std::chrono::seconds length,
                   WatchEvents events);

}  // namespace drover::kube
