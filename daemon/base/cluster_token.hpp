// A token of RKE2 or K3s. Its full form is K10<hash of the cluster's CA>::<user>:<password>, its short one the
// password.
#pragma once

#include <string_view>

#include "base/text.hpp"

namespace drover {

struct TokenParts {
  std::string_view ca_hash;  // empty in the short form
  std::string_view password;
};

// The parts refer to `written`.
inline TokenParts split_token(std::string_view written) {
  const auto token = text::trim(written);
  const auto end = token.starts_with("K10") ? token.find("::") : std::string_view::npos;
  if (end == std::string_view::npos) return {.password = token};
  return {token.substr(3, end - 3), token.substr(token.find(':', end + 2) + 1)};
}

}  // namespace drover
