// A small client of the Kubernetes API: a kubeconfig's current context, and JSON requests made with it.
#pragma once

#include <string>
#include <string_view>

#include "base/files.hpp"
#include "base/json.hpp"
#include "net/http_client.hpp"

namespace drover::kube {

struct Config {
  net::Url server;
  // With a CA in the kubeconfig, only that CA is trusted. Whether the environment's proxy applies is the caller's
  // choice.
  net::DialOptions dial;
  Secret token;
};

// The current context, or the only one. Certificates, the key and the token may be data or files; a relative file name
// is taken from `directory`. An error never quotes a credential.
Result<Config> parse_kubeconfig(std::string_view text, const Path& directory = {});
Result<Config> load_kubeconfig(const Path& path);

struct Request {
  std::string method = "GET";
  std::string path;  // "/api/v1/nodes/w1", with any query
  json::Value body;  // null: none
  // Empty: JSON, which for PATCH means a merge patch.
  std::string content_type;
  Duration idle_timeout = 30s;
  std::size_t body_limit = limits::config_bytes;  // of the answer
};

struct Response {
  int status = 0;
  json::Object object;  // empty where the body is no JSON object, as from a proxy on the way
  std::string message;  // of a refusal: the Status's message, or else the start of the body

  bool ok() const { return status >= 200 && status < 300; }
  // A 404 from a proxy on the way says nothing of the object.
  bool no_such_object() const { return status == 404 && json::string_at(object, "reason") == "NotFound"; }
  // "403 (secrets "a" is forbidden)"
  std::string describe() const;
};

// Any status is a response; only failing to get one is an error.
Task<Result<Response>> call(const Config& config, const Request& request);
// The same on a kept connection, for a request that is safe to repeat.
Task<Result<Response>> poll(net::HttpPoller& poller, const Config& config, const Request& request);

// An answer that was not the one hoped for, as an error. It is retryable unless the request itself is at fault.
Failure refusal(const Config& config, const Response& response);

// The two halves of call(), for an answer that is read as a stream: a watch, a pod's log.
net::HttpRequest to_http(const Config& config, const Request& request);
Response to_response(int status, std::string_view body);

}  // namespace drover::kube
