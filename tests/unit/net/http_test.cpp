#include <cstdlib>

#include <fmt/format.h>

#include "base/crypto.hpp"
#include "net/certificates.hpp"
#include "net/loopback.hpp"
#include "net/tcp.hpp"
#include "support/testing.hpp"

namespace drover::testing {
namespace {

Task<net::ServerResponse> echo_request(const net::ServerRequest& request) {
  if (request.path == "/redirect") {
    co_return net::ServerResponse{.status = 302, .headers = {{"Location", request.query}}};
  }
  co_return net::ServerResponse{.body = fmt::format("{} {} {} [{}] {} {}", request.method, request.path, request.query,
                                                    net::header(request.headers, "authorization"), request.peer,
                                                    request.body)};
}

// What the client makes of a peer that answers with these bytes and hangs up.
Result<net::HttpResponse> response_to(const std::string& bytes) {
  Result<net::HttpResponse> response;
  with_peer(
      [&](net::Connection& connection) -> Task<> {
        co_await read_raw_head(connection);
        for (std::size_t at = 0; at < bytes.size(); at += 7) {
          std::ignore = co_await connection.write(std::string_view(bytes).substr(at, 7), 10s);
        }
      },
      [&](net::Url url) -> Task<> { response = co_await net::fetch({.url = url}, {}, 20); });
  return response;
}

Status connect_to(const Identity& identity, const net::TlsOptions& tls, const std::string& host = "127.0.0.1") {
  Status status;
  with_server(
      echo_request, [&](net::Url url) -> Task<> { status = co_await net::try_connect(url, {.tls = tls}); }, &identity,
      host);
  return status;
}

}  // namespace

TEST_CASE("a request and its response arrive whole") {
  const auto ca = issue_identity("ca");
  const auto identity = issue_identity("server", "IP:127.0.0.1,IP:::1", &ca);
  const auto body = random_hex(64 * limits::kib);
  for (const auto* presented : {&identity, static_cast<const Identity*>(nullptr)}) {
    for (const std::string host : {"127.0.0.1", "::1"}) {
      const auto client = [&](net::Url url) -> Task<> {
        const net::HttpRequest request{
            .method = "PUT", .url = url.with_path("/a?b"), .headers = {{"Authorization", "x"}}, .body = body};
        const auto response = must(co_await net::fetch(request, {.tls = {.ca_pem = ca.certificate}}));
        CHECK(response.status == 200);
        CHECK((response.body == fmt::format("PUT /a b [x] {} {}", host, body)));
      };
      with_server(echo_request, client, presented, host);
    }
  }
}

TEST_CASE("a certificate that does not serve is named with its fault") {
  const auto ca = issue_identity("our-ca");
  const auto good = issue_identity("server", "DNS:localhost,IP:127.0.0.1", &ca);
  const net::TlsOptions trusting{.ca_pem = ca.certificate, .system_roots = false};
  must(connect_to(good, trusting, "localhost"));
  must(connect_to(good, {.ca_pem = good.certificate}));
  must(connect_to(good, {.verify = false}));

  const auto untrusted = error_of(connect_to(good, {.ca_pem = issue_identity("another").certificate}));
  CHECK(untrusted.code == "tls.untrusted");
  CHECK(untrusted.message == Has{"issued by 'CN=our-ca'"});
  CHECK_FALSE(untrusted.retryable);
  CHECK(error_of(connect_to(good, {.ca_pem = issue_identity("our-ca").certificate})).code == "tls.untrusted");

  const auto misnamed = error_of(connect_to(issue_identity("server", "DNS:hub,IP:10.0.0.1", &ca), trusting));
  CHECK(misnamed.code == "tls.name-mismatch");
  CHECK(misnamed.message == Has{"is for hub, 10.0.0.1, not for 127.0.0.1"});
  CHECK(error_of(connect_to(issue_identity("old", "IP:127.0.0.1", &ca, -1h), trusting)).code == "tls.expired");
  CHECK(error_of(connect_to(good, {.ca_pem = "junk"})).message == Has{"no PEM certificate"});
}

TEST_CASE("the host's roots count only where they are asked for") {
  const auto ca = issue_identity("public-ca");
  const auto identity = issue_identity("server", "IP:127.0.0.1", &ca);
  const TempDir folder;
  setenv("SSL_CERT_FILE", folder.write("bundle.pem", ca.certificate).c_str(), 1);
  CHECK(connect_to(identity, {}).has_value());
  CHECK_FALSE(connect_to(identity, {.system_roots = false}).has_value());
  unsetenv("SSL_CERT_FILE");
  CHECK_FALSE(connect_to(identity, {}).has_value());
}

TEST_CASE("certificates are read in order, and a key must fit") {
  const auto ca = issue_identity("ca");
  const auto leaf = issue_identity("leaf", "DNS:hub,IP:fd00::1", &ca);
  const auto chain = must(net::read_certificates(leaf.certificate + ca.certificate));
  REQUIRE(chain.size() == 2);
  CHECK(chain[0].common_name == "leaf");
  CHECK(chain[0].issuer == chain[1].subject);
  CHECK(text::join(chain[0].names, " ") == "hub fd00::1");
  CHECK((chain[0].not_before < wall_time() && wall_time() < chain[0].not_after));
  CHECK(error_of(net::read_certificates(leaf.certificate + ca.certificate.substr(0, 200))).message == Has{"damaged"});
  auto server = must(net::HttpServer::listen("127.0.0.1:0"));
  CHECK(error_of(server.set_certificate(leaf.certificate, ca.key)).message == Has{"another certificate"});
}

TEST_CASE("every framing of a body is read, and one that is cut short is an error") {
  const std::string ok = "HTTP/1.1 200 OK\r\n";
  const std::string chunked = ok + "Transfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n";
  for (const auto& bytes : {ok + "Content-Length: 5\r\n\r\nhello", chunked + "0\r\n\r\n", ok + "\r\nhello",
                            "HTTP/1.1 100 Continue\r\n\r\n" + ok + "\r\nhello"}) {
    CHECK(must(response_to(bytes)).body == "hello");
  }
  for (const auto& bytes : {ok + "Content-Length: 6\r\n\r\nhello", chunked, ok, std::string()}) {
    CHECK(error_of(response_to(bytes)).retryable);
  }
  CHECK(must(response_to(ok + "\r\n" + std::string(20, 'x'))).body.size() == 20);
  CHECK(error_of(response_to(ok + "\r\n" + std::string(21, 'x'))).message == Has{"more than"});
  CHECK(error_of(response_to("SSH-2.0-OpenSSH_9.2\r\n\r\n")).message == Has{"not valid HTTP"});
}

TEST_CASE("a stream gives what has arrived, and silence is a time-out") {
  with_peer(
      [](net::Connection& connection) -> Task<> {
        co_await read_raw_head(connection);
        must(co_await connection.write("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n", 10s));
        co_await sleep_for(1h);
      },
      [](net::Url url) -> Task<> {
        auto stream = must(co_await net::open_http({.url = url, .idle_timeout = 500ms}, {}));
        std::string buffer(100, '\0');
        CHECK(must(co_await stream.read(buffer)) == 3);
        CHECK(error_of(co_await stream.read(buffer)).code == "net.timeout");
        url.scheme = "https";
        CHECK(error_of(co_await net::try_connect(url, {.connect_timeout = 50ms})).code == "net.timeout");
      });
}

TEST_CASE("a refusal names every address that was tried") {
  const auto port = must(net::listen_tcp("127.0.0.1:0")).port;
  const net::Url url{.scheme = "http", .host = "localhost", .port = port};
  const auto error = error_of(run_to_end(net::try_connect(url, {})));
  CHECK(error.code == "net.refused");
  CHECK(error.retryable);
  CHECK(error.message == Has{"127.0.0.1:"});
  CHECK(error.message == Has{"[::1]:"});
}

TEST_CASE("a redirect keeps credentials from other origins, and stays encrypted") {
  with_server(echo_request, [](net::Url url) -> Task<> {
    net::HttpRequest request{.url = url.with_path("/redirect?/same"), .headers = {{"Authorization", "x"}}};
    CHECK(must(co_await net::fetch(request, {})).status == 302);
    request.redirects = 1;
    CHECK(must(co_await net::fetch(request, {})).body == Has{"/same  [x]"});
    request.url = url.with_path(fmt::format("/redirect?http://localhost:{}/other", url.port));
    CHECK(must(co_await net::fetch(request, {})).body == Has{"/other  []"});
    request.headers = {{"X-Name", "a\r\nb: c"}};
    CHECK(error_of(co_await net::fetch(request, {})).bad_input);
  });
  const auto identity = issue_identity("server");
  const auto client = [](net::Url url) -> Task<> {
    const net::HttpRequest request{.url = url.with_path("/redirect?http://127.0.0.1:1/"), .redirects = 3};
    CHECK(error_of(co_await net::fetch(request, {.tls = {.verify = false}})).message == Has{"not encrypted"});
  };
  with_server(echo_request, client, &identity);
}

TEST_CASE("a proxy is asked for a tunnel or a whole URL, with its password") {
  std::string asked;
  with_peer(
      [&](net::Connection& connection) -> Task<> {
        asked = co_await read_raw_head(connection);
        must(co_await connection.write("HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n", 10s));
      },
      [&](net::Url proxy) -> Task<> {
        const Secret value("me:pw@" + proxy.authority());
        for (const auto& [url, line] : {std::pair{"https://hub.invalid/a", "CONNECT hub.invalid:443 HTTP/1.1"},
                                        {"http://hub.invalid/a", "GET http://hub.invalid/a HTTP/1.1"}}) {
          const auto error = error_of(
              co_await net::fetch({.url = must(net::parse_url(url))}, {.proxy = {.http = value, .https = value}}));
          CHECK(asked.starts_with(line));
          CHECK(asked == Has{"Proxy-Authorization: Basic " + to_base64("me:pw")});
          CHECK(error.code == "net.proxy-failed");
          CHECK_FALSE(error.retryable);
        }
      });
}

TEST_CASE("the server sends files from an offset, and bounds requests") {
  const TempDir folder;
  const auto content = random_hex(1'000'000);
  folder.write("file", content);
  with_server(
      [&](const net::ServerRequest& request) -> Task<net::ServerResponse> {
        co_return net::ServerResponse{.file = folder / request.path.substr(1)};
      },
      [&](net::Url url) -> Task<> {
        net::HttpRequest request{.url = url.with_path("/file")};
        CHECK((must(co_await net::fetch(request, {})).body == content));
        request.headers = {{"Range", "bytes=999990-"}};
        const auto tail = must(co_await net::fetch(request, {}));
        CHECK(tail.body == content.substr(999'990));
        CHECK(net::header(tail.headers, "content-range") == "bytes 999990-999999/1000000");
        request.headers = {{"Range", "bytes=1000000-"}};
        CHECK(must(co_await net::fetch(request, {})).status == 416);
        CHECK(must(co_await net::fetch({.method = "HEAD", .url = request.url}, {})).body.empty());
        CHECK(must(co_await net::fetch({.url = url.with_path("/missing")}, {})).status == 404);
        CHECK(must(co_await net::fetch({.method = "PUT", .url = url, .body = content + content}, {})).status == 413);
        CHECK(must(co_await net::fetch({.url = url, .headers = {{"X-Long", content}}}, {})).status == 413);
        CHECK(must(co_await net::fetch({.method = "NOT HTTP", .url = url}, {})).status == 400);
      });
}

}  // namespace drover::testing
