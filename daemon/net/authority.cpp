#include "net/authority.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/text.hpp"
#include "model/node_spec.hpp"
#include "net/x509.hpp"

namespace drover::net {
namespace {

using Extensions = std::vector<std::pair<int, std::string>>;

Failure issuing_failure(std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return fail(fmt::format("{}: {}", what, reason == nullptr ? "OpenSSL gave no reason" : reason));
}

Owned<EVP_PKEY> read_private_key(const Secret& pem) {
  return {PEM_read_bio_PrivateKey(memory_bio(pem.reveal()).get(), nullptr, nullptr, nullptr), EVP_PKEY_free};
}

std::string pem_in(const Owned<BIO>& buffer) {
  char* data = nullptr;
  const auto size = BIO_get_mem_data(buffer.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

bool fill_in(X509* certificate, const std::string& name, EVP_PKEY* key, const Validity& validity) {
  const Owned<BIGNUM> serial(BN_new(), BN_free);
  const auto* name_bytes = reinterpret_cast<const unsigned char*>(name.c_str());
  return X509_set_version(certificate, X509_VERSION_3) == 1 &&
         BN_rand(serial.get(), 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr &&
         ASN1_TIME_set(X509_getm_notBefore(certificate), std::chrono::system_clock::to_time_t(validity.from)) &&
         ASN1_TIME_set(X509_getm_notAfter(certificate), std::chrono::system_clock::to_time_t(validity.until)) &&
         X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_UTF8, name_bytes, -1, -1, 0) &&
         X509_set_pubkey(certificate, key) == 1;
}

// With no `issuer`, the certificate signs itself.
Result<std::string> sign_certificate(const std::string& name, EVP_PKEY* key, const Validity& validity,
                                     const Extensions& extensions, X509* issuer, EVP_PKEY* issuer_key) {
  const Owned<X509> certificate(X509_new(), X509_free);
  if (!certificate || !fill_in(certificate.get(), name, key, validity)) return issuing_failure("making a certificate");
  if (issuer == nullptr) issuer = certificate.get();
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate.get(), nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const Owned<X509_EXTENSION> extension(X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()),
                                          X509_EXTENSION_free);
    if (!extension || X509_add_ext(certificate.get(), extension.get(), -1) != 1) {
      return issuing_failure(fmt::format("putting '{}' in a certificate", value));
    }
  }
  const Owned<BIO> pem(BIO_new(BIO_s_mem()), BIO_free_all);
  if (X509_set_issuer_name(certificate.get(), X509_get_subject_name(issuer)) != 1 ||
      X509_sign(certificate.get(), issuer_key, EVP_sha256()) <= 0 ||
      PEM_write_bio_X509(pem.get(), certificate.get()) != 1) {
    return issuing_failure("signing a certificate");
  }
  return pem_in(pem);
}

Result<std::string> subject_alt_names(const std::vector<std::string>& names) {
  std::vector<std::string> entries;
  for (const auto& name : names) {
    // OpenSSL would read a comma as the start of another entry.
    if (name.empty() || name.find_first_of(", \t\n") != std::string::npos) {
      return bad_input(fmt::format("'{}' cannot be a name in a certificate", text::one_line(name)));
    }
    entries.push_back((model::parse_addresses(name) ? "IP:" : "DNS:") + name);
  }
  return text::join(entries, ",");
}

}  // namespace

Result<Secret> make_private_key() {
  const Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const Owned<BIO> pem(BIO_new(BIO_s_mem()), BIO_free_all);
  if (!key || PEM_write_bio_PrivateKey(pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) != 1) {
    return issuing_failure("making a private key");
  }
  return Secret(pem_in(pem));
}

Result<Authority> make_authority(const std::string& name, const Validity& validity) {
  const auto pem = make_private_key();
  if (!pem) return fail(pem);
  const auto key = read_private_key(*pem);
  const Extensions extensions{{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                              {NID_key_usage, "critical,keyCertSign,cRLSign"},
                              {NID_subject_key_identifier, "hash"}};
  const auto certificate = sign_certificate(name, key.get(), validity, extensions, nullptr, key.get());
  if (!certificate) return fail(certificate);
  return Authority{*certificate, *pem};
}

Result<std::string> issue_server_certificate(const Authority& authority, const Secret& key,
                                             const std::vector<std::string>& names, const Validity& validity) {
  const auto issuer = parse_certificates(authority.certificate);
  const auto issuer_key = read_private_key(authority.key);
  const auto subject_key = read_private_key(key);
  if (!issuer || !issuer_key || !subject_key) return issuing_failure("reading the CA and the server's key");
  const auto alternatives = subject_alt_names(names);
  if (!alternatives) return fail(alternatives);
  const Extensions extensions{{NID_basic_constraints, "critical,CA:FALSE"},
                              {NID_key_usage, "critical,digitalSignature"},
                              {NID_ext_key_usage, "serverAuth"},
                              {NID_subject_key_identifier, "hash"},
                              {NID_authority_key_identifier, "keyid"},
                              {NID_subject_alt_name, *alternatives}};
  return sign_certificate("drover-hub", subject_key.get(), validity, extensions, issuer->front().get(),
                          issuer_key.get());
}

}  // namespace drover::net
