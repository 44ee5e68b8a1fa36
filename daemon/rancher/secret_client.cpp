#include "rancher/secret_client.hpp"

#include <fmt/format.h>

#include "base/log.hpp"
#include "net/backoff.hpp"
#include "rancher/secret_write.hpp"

namespace drover::rancher {
namespace {

// A watch carries no pings, so only its end shows that the connection lives. It is also shorter than the 60 s after
// which many load balancers drop a quiet connection.
constexpr Duration shortest_watch = 40s;
constexpr Duration watch_jitter = 20s;  // Backoff gives between half of this and all of it
// Rancher's webhook may take 15 s to fail, and the API server's own limit on a request is 60 s.
constexpr Duration update_timeout = 35s;

}  // namespace

SecretClient::SecretClient(const Connection& connection, bool strict, const net::ProxySettings& proxy)
    : kube_(connection.kube), namespace_(connection.secret_namespace), name_(connection.secret_name), strict_(strict) {
  kube_.dial.proxy = proxy;
}

kube::Collection SecretClient::own_secret(const Code& usual_code) const {
  const auto refused = [this, usual_code](const kube::Response& response) {
    const bool busy = response.status >= 500 || response.status == 429;
    return refusal(response, busy ? faults::enroll::server_not_ready : usual_code);
  };
  // The Role names one Secret, which allows a list or a watch only with this selector.
  return {.path = fmt::format("/api/v1/namespaces/{}/secrets", net::percent_encode(namespace_)),
          .field_selector = "metadata.name=" + name_,
          .page_size = 2,
          .refused = refused};
}

Failure SecretClient::refusal(const kube::Response& response, const Code& usual_code) const {
  Error error{.code = usual_code, .message = kube::refusal(kube_, response).value().message, .retryable = true};
  // A webhook may refuse a write with 403 too.
  if (response.status == 401 || (response.status == 403 && usual_code != faults::plan::status_unwritable)) {
    error.code = faults::enroll::credential_revoked;
  }
  return fail(std::move(error));
}

template <typename T>
Task<Result<T>> SecretClient::with_either_trust(std::function<Task<Result<T>>()> request) {
  auto& tls = kube_.dial.tls;
  if (strict_ && (tls.ca_pem.empty() || !tls.verify)) {
    co_return fail(Error{.code = faults::tls::untrusted,
                         .message = "CATTLE_AGENT_STRICT_VERIFY is set, and the connection file names no CA to verify",
                         .remedy = "Run the registration command again, with its --ca-checksum."});
  }
  auto response = co_await request();
  const auto untrusted = [&] { return !response && response.error().code == faults::tls::untrusted; };
  if (!untrusted() || tls.ca_pem.empty()) co_return response;
  if (!strict_ && !tls.system_roots) {
    // Only now, since loading the system's roots for each connection is slow.
    tls.system_roots = true;
    response = co_await request();
    tls.system_roots = response.has_value();
    if (response) log::info("The system's roots verify " + kube_.server.origin() + ", and the saved CA does not");
  }
  if (untrusted()) {
    response.error().code = faults::tls::ca_changed;
    response.error().remedy.clear();
  }
  co_return response;
}

Task<Result<SecretListing>> SecretClient::list() {
  SecretListing listing;
  const auto take = [&](const json::Object& item) {
    return plan_secret_from_json(item).map([&](PlanSecret secret) { listing.secret = std::move(secret); });
  };
  auto secrets = own_secret(faults::enroll::not_a_server);
  secrets.connection = &requests_;
  auto version = co_await with_either_trust<std::string>([&] { return kube::list(kube_, secrets, take); });
  if (!version) co_return fail(version, "reading the plan Secret " + name());
  listing.version = std::move(*version);
  co_return listing;
}

Task<Status> SecretClient::watch(std::string version, SecretEvents events) {
  const auto length = std::chrono::floor<std::chrono::seconds>(
      shortest_watch + net::Backoff(watch_jitter, watch_jitter).next() - (watch_jitter / 2));
  const auto changed = [&](const json::Object& object, bool deleted) {
    return plan_secret_from_json(object).map([&](PlanSecret secret) { events.changed(std::move(secret), deleted); });
  };
  const auto secrets = own_secret(faults::enroll::server_not_ready);
  const kube::WatchEvents told{events.opened, changed};
  const auto ended = co_await kube::watch(kube_, secrets, std::move(version), length, told);
  if (!ended) co_return fail(ended, "watching the plan Secret " + name());
  co_return Status();
}

Task<Result<std::optional<PlanSecret>>> SecretClient::update(const PlanSecret& secret) {
  if (data_size(secret) > secret_bytes) {
    co_return fail(Error{.code = faults::plan::status_unwritable,
                         .message = fmt::format("the plan Secret {} has no room for a result: it would hold {} bytes, "
                                                "and Kubernetes allows {}",
                                                name(), data_size(secret), secret_bytes),
                         .remedy = "Make the plan smaller: its files, such as additional manifests, take the room."});
  }
  const kube::Request request{.method = "PUT",
                              .path = fmt::format("/api/v1/namespaces/{}/secrets/{}", net::percent_encode(namespace_),
                                                  net::percent_encode(name_)),
                              .body = to_json(secret),
                              .idle_timeout = update_timeout};
  auto response = co_await with_either_trust<kube::Response>([&] { return kube::poll(requests_, kube_, request); });
  if (!response) co_return fail(response, "writing to the plan Secret");
  if (response->status == 409 || response->status == 404) co_return std::nullopt;
  if (!response->ok())
    co_return fail(refusal(*response, faults::plan::status_unwritable).value(), "writing to the plan Secret " + name());
  auto stored = plan_secret_from_json(std::move(response->object));
  if (!stored) co_return fail(stored, "writing to the plan Secret");
  co_return std::move(*stored);
}

}  // namespace drover::rancher
