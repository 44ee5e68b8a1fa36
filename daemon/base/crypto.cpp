#include "base/crypto.hpp"

#include <algorithm>
#include <stdexcept>

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

namespace drover {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";

unsigned char* writable_bytes(std::string& value) {
  return reinterpret_cast<unsigned char*>(value.data());
}

const unsigned char* readable_bytes(std::string_view value) {
  return reinterpret_cast<const unsigned char*>(value.data());
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1) {
    throw std::runtime_error("OpenSSL offers no SHA-256");
  }
}

void Sha256::update(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

std::string Sha256::finish() {
  std::string digest(32, '\0');
  EVP_DigestFinal_ex(context_.get(), writable_bytes(digest), nullptr);
  return to_hex(digest);
}

std::string sha256_hex(std::string_view bytes) {
  Sha256 hash;
  hash.update(bytes);
  return hash.finish();
}

bool is_sha256_hex(std::string_view value) {
  return value.size() == 64 && value.find_first_not_of(hex_digits) == std::string_view::npos;
}

std::string random_hex(std::size_t characters) {
  std::string bytes((characters + 1) / 2, '\0');
  if (RAND_bytes(writable_bytes(bytes), static_cast<int>(bytes.size())) != 1) {
    throw std::runtime_error("OpenSSL has no source of randomness");
  }
  return to_hex(bytes).substr(0, characters);
}

bool same_bytes(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

std::string to_hex(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes) {
    hex += hex_digits[static_cast<unsigned char>(byte) >> 4U];
    hex += hex_digits[static_cast<unsigned char>(byte) & 15U];
  }
  return hex;
}

std::string to_base64(std::string_view bytes) {
  std::string encoded(((bytes.size() + 2) / 3 * 4) + 1, '\0');
  encoded.resize(EVP_EncodeBlock(writable_bytes(encoded), readable_bytes(bytes), static_cast<int>(bytes.size())));
  return encoded;
}

Result<std::string> from_base64(std::string_view encoded) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string packed(encoded);
  std::erase_if(packed, [](char letter) { return letter == '\r' || letter == '\n'; });
  // OpenSSL takes "=" anywhere, and decodes padding as zero bytes.
  const auto digits = std::min(packed.find_first_not_of(alphabet), packed.size());
  const auto padding = std::string_view(packed).substr(digits);
  if (packed.size() % 4 != 0 || (!padding.empty() && padding != "=" && padding != "==")) {
    return bad_input("not valid base64");
  }
  std::string bytes(packed.size() / 4 * 3, '\0');
  EVP_DecodeBlock(writable_bytes(bytes), readable_bytes(packed), static_cast<int>(packed.size()));
  bytes.resize(bytes.size() - padding.size());
  return bytes;
}

}  // namespace drover
