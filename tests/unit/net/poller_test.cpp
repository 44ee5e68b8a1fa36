#include <fmt/format.h>

#include "net/loopback.hpp"
#include "net/tls.hpp"
#include "support/testing.hpp"

namespace drover::testing {
namespace {

struct Polling {
  // The first line and headers of each answer in turn. An empty one hangs up.
  std::vector<std::string> answers;
  Duration lifetime = 1min;
  bool reads_bodies = true;
  bool changes_trust = false;
  std::string method = "GET";
};

// Polls three times over TLS. Each answer's body is the number of the connection that carried it.
std::string poll_thrice(const Polling& polling) {
  const auto identity = issue_identity("server");
  const auto context = must(net::server_context(identity.certificate, identity.key));
  int connections = 0;
  std::size_t answered = 0;
  const auto peer = [&](net::Connection& connection) -> Task<> {
    const int number = ++connections;
    must(co_await net::accept_tls(connection, context, 10s));
    while (!(co_await read_raw_head(connection)).empty()) {
      const auto head = answered < polling.answers.size() ? polling.answers[answered++] : "200 OK";
      if (head.empty()) break;
      const auto answer = fmt::format("HTTP/1.1 {}\r\nContent-Length: 1\r\n\r\n{}", head, number);
      must(co_await connection.write(answer, 10s));
    }
  };
  std::string seen;
  with_peer(peer, [&](net::Url url) -> Task<> {
    url.scheme = "https";
    const net::HttpRequest request{.method = polling.method, .url = url};
    net::DialOptions dial{.tls = {.verify = false}};
    net::HttpPoller poller(polling.lifetime);
    for (int round = 0; round < 3; ++round) {
      if (polling.changes_trust) dial.tls.ca_pem += "\n";
      auto* stream = must(co_await poller.open(request, dial));
      const auto body = polling.reads_bodies ? must(co_await stream->read_all(10)) : std::to_string(connections);
      seen += fmt::format("{}{} on {}", seen.empty() ? "" : ", ", stream->status(), body);
    }
  });
  return seen;
}

}  // namespace

TEST_CASE("a poller keeps its connection only while nothing could hide behind it") {
  const std::string never_kept = "200 on 1, 200 on 2, 200 on 3";
  CHECK(poll_thrice({}) == "200 on 1, 200 on 1, 200 on 1");
  CHECK(poll_thrice({.lifetime = 0ms}) == never_kept);
  CHECK(poll_thrice({.reads_bodies = false}) == never_kept);
  CHECK(poll_thrice({.changes_trust = true}) == never_kept);
  CHECK(poll_thrice({{"200 OK\r\nConnection: close"}}) == "200 on 1, 200 on 2, 200 on 2");
}

TEST_CASE("a poller reports only the failures of a new connection") {
  CHECK(poll_thrice({{"200 OK", ""}}) == "200 on 1, 200 on 2, 200 on 2");
  CHECK(poll_thrice({{"200 OK", "408 Request Timeout"}}) == "200 on 1, 200 on 2, 200 on 2");
  CHECK(poll_thrice({{"200 OK", "500 No", "500 No"}}) == "200 on 1, 500 on 2, 200 on 3");
}

TEST_CASE("a poller repeats a write only where it got no answer") {
  CHECK(poll_thrice({.answers = {"200 OK", ""}, .method = "PUT"}) == "200 on 1, 200 on 2, 200 on 2");
  CHECK(poll_thrice({.answers = {"200 OK", "408 Timeout"}, .method = "PUT"}) == "200 on 1, 200 on 2, 200 on 2");
  CHECK(poll_thrice({.answers = {"200 OK", "409 Conflict"}, .method = "PUT"}) == "200 on 1, 409 on 1, 200 on 2");
}

}  // namespace drover::testing
