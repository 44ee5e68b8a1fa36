// WebSockets and the local socket.
#include <sys/stat.h>

#include "base/crypto.hpp"
#include "net/local_socket.hpp"
#include "net/loopback.hpp"
#include "net/websocket.hpp"
#include "support/testing.hpp"

namespace drover::testing {
namespace {

Task<> echo_messages(net::WebSocket socket) {
  while (const auto message = co_await socket.read()) {
    if (*message == "bye") co_await socket.close("as you wish");
    if (*message == "drop" || !co_await socket.write(*message)) break;
  }
}

Task<net::ServerResponse> grant_socket(const net::ServerRequest& request) {
  if (request.path == "/bare") co_return net::ServerResponse{.status = 401};
  if (request.path == "/why") {
    co_return net::ServerResponse{.status = 409, .body = R"({"error":{"code":"enroll.cloned-id","message":"twice"}})"};
  }
  CHECK(net::header(request.headers, "Authorization") == "Bearer x");
  co_return net::ServerResponse{.headers = {{"Sec-WebSocket-Protocol", "test.v1"}}, .websocket = echo_messages};
}

Task<Result<net::WebSocket>> open_socket(net::Url url) {
  co_return co_await net::connect_websocket(url, {{"Authorization", "Bearer x"}}, "test.v1",
                                            {.tls = {.verify = false}});
}

Task<Result<json::Object>> answer_locally(const net::LocalCall& call) {
  if (call.method == "echo") co_return call.params;
  if (call.method != "count") co_return bad_input("no such method", "Ask for another.");
  for (int number = 1; number <= 3; ++number) must(co_await call.send({{"n", number}}));
  co_return json::Object();
}

}  // namespace

TEST_CASE("messages go both ways at once, and a close carries its reason") {
  const auto identity = issue_identity("server");
  const auto large = random_hex(3 * limits::mib);
  const auto client = [&](net::Url url) -> Task<> {
    auto socket = must(co_await open_socket(url));
    const std::vector<std::string> messages{"small", large, "", large};
    const auto write_all = [&]() -> Task<> {
      for (const auto& message : messages) must(co_await socket.write(message));
    };
    const auto read_all = [&]() -> Task<> {
      for (const auto& message : messages) CHECK((must(co_await socket.read()) == message));
    };
    std::vector<Task<>> both;
    both.push_back(write_all());
    both.push_back(read_all());
    co_await all_of(std::move(both));
    must(co_await socket.write("bye"));
    CHECK(error_of(co_await socket.read()).message == Has{"as you wish"});
    CHECK_FALSE((co_await socket.write("more")).has_value());
  };
  with_server(grant_socket, client, &identity);
  with_server(grant_socket, client);
}

TEST_CASE("a WebSocket that is refused, dropped or cancelled says so") {
  with_server(grant_socket, [](net::Url url) -> Task<> {
    CHECK(error_of(co_await open_socket(url.with_path("/bare"))).code == "enroll.credential-revoked");
    CHECK(error_of(co_await open_socket(url.with_path("/why"))).code == "enroll.cloned-id");
    CHECK(must(co_await net::fetch({.url = url, .headers = {{"Authorization", "Bearer x"}}}, {})).status == 426);

    auto socket = must(co_await open_socket(url));
    must(co_await socket.write("drop"));
    CHECK(error_of(co_await socket.read()).retryable);

    socket = must(co_await open_socket(url));
    CHECK_FALSE((co_await within(10ms, socket.read())).has_value());
    CHECK_FALSE((co_await socket.write("late")).has_value());
    co_await socket.close("again");
  });
}

TEST_CASE("the local socket answers, streams and passes errors on") {
  const TempDir folder;
  const auto path = folder / std::string(120, 'd') / "control.sock";
  CHECK(error_of(run_to_end(net::call_local(path, "echo"))).os_error == ENOENT);
  {
    auto server = must(net::LocalServer::listen(path));
    CHECK(std::filesystem::status(path).permissions() == static_cast<std::filesystem::perms>(0600));
    CHECK(error_of(net::LocalServer::listen(path)).os_error == EADDRINUSE);
    const auto client = [&]() -> Task<> {
      const json::Object params{{"text", random_hex(limits::mib)}};
      CHECK((must(co_await net::call_local(path, "echo", params)) == params));
      const auto error = error_of(co_await net::call_local(path, "other"));
      CHECK(error.bad_input);
      CHECK(error.remedy == "Ask for another.");
      std::string seen;
      must(co_await net::follow_local(path, "count", {}, [&](const json::Object& result) {
        seen += std::to_string(json::integer_at(result, "n"));
        return true;
      }));
      CHECK(seen == "123");
    };
    CHECK(run_to_end(race(client(), server.serve(answer_locally))));
  }
  CHECK_FALSE(path_exists(path));
}

TEST_CASE("a local call is cancelled when its client leaves") {
  const TempDir folder;
  const auto path = folder / "control.sock";
  REQUIRE(mknod(path.c_str(), S_IFSOCK | 0600, 0) == 0);  // as a crash leaves it
  auto server = must(net::LocalServer::listen(path));
  Signal unwound;
  const auto follow = [&](const net::LocalCall& call) -> Task<Result<json::Object>> {
    const std::unique_ptr<Signal, void (*)(Signal*)> on_exit(&unwound, [](Signal* signal) { signal->notify(); });
    must(co_await call.send({{"n", 1}}));
    co_await sleep_for(1h);
    co_return json::Object();
  };
  const auto client = [&]() -> Task<> {
    must(co_await net::follow_local(path, "follow", {}, [](const json::Object&) { return false; }));
    CHECK(co_await unwound.wait_for(30s));
  };
  CHECK(run_to_end(race(client(), server.serve(follow))));
}

}  // namespace drover::testing
