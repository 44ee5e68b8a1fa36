// Takes secrets out of text that drover did not write itself: children's output, logs, config.
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace drover {

inline constexpr std::string_view redacted = "[redacted]";

// Whether a config key or variable of this name holds a secret: "agent-token" does, "token-file" does not.
bool names_a_secret(std::string_view name);

class Redactor {
 public:
  // A value to remove wherever it appears. Very short ones are ignored, since they would match ordinary words.
  void add(std::string_view secret);
  // Adds the values of the secret-named keys in YAML, JSON or NAME=value text.
  void learn_from(std::string_view config);

  // Removes the known values, and whatever looks like a token, a password or a private key.
  std::string apply(std::string_view text) const;

 private:
  std::set<std::string, std::greater<>> known_;  // a value comes before its own prefixes
};

}  // namespace drover
