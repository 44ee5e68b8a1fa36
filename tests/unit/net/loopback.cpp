#include "net/loopback.hpp"

#include <array>

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "net/tcp.hpp"
#include "net/x509.hpp"
#include "support/testing.hpp"

namespace drover::testing {
namespace {

std::string drain_bio(const net::Owned<BIO>& out) {
  char* bytes = nullptr;
  const auto size = BIO_get_mem_data(out.get(), &bytes);
  std::string text(std::string_view(bytes, static_cast<std::size_t>(size)));
  BIO_reset(out.get());
  return text;
}

Task<> serve_raw(Fd socket, const std::function<Task<>(net::Connection&)>& peer) {
  net::Connection listening(co_await boost::asio::this_coro::executor, std::move(socket), "clients");
  for (;;) {
    auto connection = co_await net::accept_client(listening);
    co_await peer(connection);
  }
}

Task<> in_time(Task<> test) {
  CHECK_MESSAGE(co_await race(std::move(test), sleep_for(60s)), "the test hung");
}

Task<> client_ends_first(Task<> client, Task<> server) {
  CHECK(co_await race(in_time(std::move(client)), std::move(server)));
}

}  // namespace

Identity issue_identity(const std::string& common_name, const std::string& names, const Identity* issuer,
                        Duration ends) {
  const net::Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const net::Owned<X509> made(X509_new(), X509_free);
  X509_set_version(made.get(), X509_VERSION_3);
  X509_set_pubkey(made.get(), key.get());
  X509_gmtime_adj(X509_getm_notBefore(made.get()), (ends - 48h) / 1s);
  X509_gmtime_adj(X509_getm_notAfter(made.get()), ends / 1s);
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made.get()), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1, 0);
  const net::Owned<X509_EXTENSION> extension(
      issuer != nullptr ? X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names.c_str())
                        : X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "critical,CA:TRUE"),
      X509_EXTENSION_free);
  X509_add_ext(made.get(), extension.get(), -1);
  if (issuer == nullptr) {
    X509_set_issuer_name(made.get(), X509_get_subject_name(made.get()));
    X509_sign(made.get(), key.get(), EVP_sha256());
  } else {
    const auto parent = must(net::parse_certificates(issuer->certificate));
    const net::Owned<EVP_PKEY> signer(
        PEM_read_bio_PrivateKey(net::memory_bio(issuer->key.reveal()).get(), nullptr, nullptr, nullptr), EVP_PKEY_free);
    X509_set_issuer_name(made.get(), X509_get_subject_name(parent.front().get()));
    X509_sign(made.get(), signer.get(), EVP_sha256());
  }
  const net::Owned<BIO> out(BIO_new(BIO_s_mem()), BIO_vfree);
  PEM_write_bio_X509(out.get(), made.get());
  auto certificate = drain_bio(out);
  PEM_write_bio_PrivateKey(out.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return {.certificate = std::move(certificate), .key = Secret(drain_bio(out))};
}

void with_server(const net::HttpServer::Handler& handler, const ClientBody& client, const Identity* identity,
                 const std::string& host) {
  auto server = must(net::HttpServer::listen(net::host_and_port(host, 0)));
  if (identity != nullptr) must(server.set_certificate(identity->certificate, identity->key));
  const net::Url url{.scheme = identity != nullptr ? "https" : "http", .host = host, .port = server.port()};
  run_to_end(client_ends_first(client(url), server.serve(handler)));
}

void with_peer(const std::function<Task<>(net::Connection&)>& peer, const ClientBody& client) {
  auto listener = must(net::listen_tcp("127.0.0.1:0"));
  const net::Url url{.scheme = "http", .host = "127.0.0.1", .port = listener.port};
  run_to_end(client_ends_first(client(url), serve_raw(std::move(listener.socket), peer)));
}

Task<std::string> read_raw_head(net::Connection& connection) {
  std::string head;
  std::array<char, 1> letter{};
  while (!head.ends_with("\r\n\r\n") && (co_await connection.read(letter, 10s)).value_or(0) == 1) head += letter[0];
  co_return head;
}

}  // namespace drover::testing
