#include "image/challenge.hpp"

#include <re2/re2.h>

#include "base/text.hpp"

namespace drover::image {

Challenge find_challenge(const net::Headers& headers) {
  const RE2 parameter(R"re([\s,]*([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))re");
  const RE2 scheme(R"([\s,]*([^\s,]+))");
  for (const auto& [header, offer] : headers) {
    if (!text::equals_ignoring_case(header, "WWW-Authenticate")) continue;
    re2::StringPiece rest(offer);
    for (std::string word; RE2::Consume(&rest, scheme, &word);) {
      Challenge challenge;
      if (text::equals_ignoring_case(word, "Basic")) challenge.scheme = Challenge::Scheme::basic;
      if (text::equals_ignoring_case(word, "Bearer")) challenge.scheme = Challenge::Scheme::bearer;
      for (std::string name, quoted, bare; RE2::Consume(&rest, parameter, &name, &quoted, &bare);) {
        RE2::GlobalReplace(&quoted, R"(\\(.))", R"(\1)");
        challenge.parameters[text::lower(name)] = quoted + bare;
      }
      if (challenge.scheme != Challenge::Scheme::none) return challenge;
    }
  }
  return {};
}

}  // namespace drover::image
