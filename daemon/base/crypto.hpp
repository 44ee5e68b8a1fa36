// Hashes, randomness and the encodings that go with them.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/result.hpp"

struct evp_md_ctx_st;

namespace drover {

class Sha256 {
 public:
  Sha256();
  void update(std::string_view bytes);
  // Lower-case hex. The hash takes no more input afterwards.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string sha256_hex(std::string_view bytes);
bool is_sha256_hex(std::string_view value);

std::string random_hex(std::size_t characters);

// Takes as long wherever the first difference is.
bool same_bytes(std::string_view a, std::string_view b);

std::string to_hex(std::string_view bytes);
std::string to_base64(std::string_view bytes);
// Standard alphabet with padding; line breaks are skipped, as Go's decoder does.
Result<std::string> from_base64(std::string_view encoded);

}  // namespace drover
