// The token that a hub is rotating the cluster to. Until a server has restarted, only its config has that one.
#pragma once

#include <string>
#include <string_view>

#include "base/cluster_token.hpp"
#include "base/codec.hpp"
#include "base/crypto.hpp"
#include "base/state_file.hpp"

namespace drover::node {

struct ExpectedToken {
  std::string sha256;
};
DROVER_JSON(ExpectedToken, (sha256), .version = 1, .required = "sha256")

inline std::string password_of_token(std::string_view written) {
  return std::string(split_token(written).password);
}

inline Path expected_token_file(const Path& state_dir) {
  return state_dir / "expected-token.json";
}

inline bool is_expected_token(const Path& state_dir, std::string_view token) {
  const auto expected = load_state<ExpectedToken>(expected_token_file(state_dir));
  return expected && expected->sha256 == sha256_hex(password_of_token(token));
}

}  // namespace drover::node
