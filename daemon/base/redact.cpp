#include "base/redact.hpp"

#include <algorithm>
#include <array>

#include <re2/re2.h>

#include "base/text.hpp"

namespace drover {
namespace {

constexpr std::size_t shortest_secret = 6;

constexpr std::string_view secret_name =
    R"((?:token|password|passwd|passphrase|secret|(?:secret|access|private|api|join)[-_]?key|key[-_]data|)"
    R"(credential|\bauth))";

// Group 1 is kept, group 2 is the secret.
struct SecretPattern {
  explicit SecretPattern(const std::string& pattern) : expression(pattern, options()) {}

  static RE2::Options options() {
    RE2::Options chosen(RE2::Latin1);  // any bytes, not only UTF-8
    chosen.set_case_sensitive(false);
    chosen.set_max_mem(std::int64_t{96} * 1024);
    chosen.set_log_errors(false);  // with so little memory RE2 falls back to a slower engine, and would say so
    return chosen;
  }

  RE2 expression;
};

// "name=value" anywhere, "name": "value" in JSON, and "name: value" as a line of YAML. In a sentence ("invalid
// token: must not be empty") a colon introduces no secret.
const std::array<SecretPattern, 4>& assignments() {
  static const std::string name(secret_name);
  static const std::array<SecretPattern, 4> patterns{
      SecretPattern("(" + name + R"(\\?"\s*:\s*\\?")((?:[^"\\]|\\[^"])+))"),
      SecretPattern(R"((?m)(^[ \t#-]*[\w.-]*)" + name + R"(:[ \t]+["']?)([^\s"'|>{\[][^\r\n"']*))"),
      SecretPattern("(" + name + R"(=\\?["'])([^\r\n"'\\]+))"),
      SecretPattern("(" + name + R"(=|--[\w-]*)" + name + R"( +["']?)([^\s"'\\&\[-][^\s"'\\&]*))"),
  };
  return patterns;
}

const std::array<SecretPattern, 5>& shapes() {
  static const std::array<SecretPattern, 5> patterns{
      SecretPattern(R"((?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----)(.*?(?:-----END [A-Z ]*PRIVATE KEY-----|$)))"),
      SecretPattern(R"((K10[0-9a-f]*::)([^\s"'\\]+))"),
      SecretPattern(R"((://[^\s/:@]*:)([^\s/]+@))"),
      SecretPattern(R"((authorization\W+(?:bearer|basic) +)([\w.~+/=-]+))"),
      SecretPattern(R"(()(\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*))"),
  };
  return patterns;
}

// Most lines hold none of these, and then no pattern has to be compiled or run.
bool may_hold_secret(std::string_view value) {
  const auto lowered = text::lower(value);
  constexpr std::array hints{"token", "pass", "secret", "key", "credential", "auth", "k10", "@", "eyj"};
  return std::ranges::any_of(hints, [&](const char* hint) { return text::contains(lowered, hint); });
}

}  // namespace

bool names_a_secret(std::string_view name) {
  static const SecretPattern pattern(std::string(secret_name) + R"(\+?$)");
  return RE2::PartialMatch(re2::StringPiece(name.data(), name.size()), pattern.expression);
}

void Redactor::add(std::string_view secret) {
  secret = text::trim(secret);
  if (secret.size() >= shortest_secret && secret != redacted) known_.emplace(secret);
}

void Redactor::learn_from(std::string_view config) {
  if (!may_hold_secret(config)) return;
  static const SecretPattern in_url(R"(://[^\s/:@]*:([^\s/]+)@)");
  re2::StringPiece unread(config.data(), config.size());
  for (std::string password; RE2::FindAndConsume(&unread, in_url.expression, &password);) add(password);
  for (const auto& pattern : assignments()) {
    re2::StringPiece rest(config.data(), config.size());
    for (std::string value; RE2::FindAndConsume(&rest, pattern.expression, static_cast<void*>(nullptr), &value);) {
      add(value);
      // RKE2's full token is K10<hash>::<user>:<password>, and the password also appears alone.
      if (value.starts_with("K10")) add(value.substr(value.rfind(':') + 1));
    }
  }
}

std::string Redactor::apply(std::string_view text) const {
  std::string result(text);
  for (const auto& secret : known_) {
    if (text::contains(result, secret)) result = text::replace_all(result, secret, redacted);
  }
  if (!may_hold_secret(result)) return result;
  const auto rewrite = "\\1" + std::string(redacted);
  for (const auto& pattern : shapes()) {
    const bool is_url = pattern.expression.pattern().ends_with("@)");
    RE2::GlobalReplace(&result, pattern.expression, is_url ? rewrite + "@" : rewrite);
  }
  for (const auto& pattern : assignments()) RE2::GlobalReplace(&result, pattern.expression, rewrite);
  return result;
}

}  // namespace drover
