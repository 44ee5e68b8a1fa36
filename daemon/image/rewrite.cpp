#include "image/rewrite.hpp"

#include <vector>

#include <re2/re2.h>

#include "base/text.hpp"

namespace drover::image {
namespace {

using Groups = std::vector<re2::StringPiece>;

std::string group_text(const RE2& expression, const Groups& groups, const std::string& name) {
  auto number = text::parse_integer(name);
  // "01" is a name, not a number.
  if (!number || std::to_string(*number) != name) {
    const auto named = expression.NamedCapturingGroups().find(name);
    if (named == expression.NamedCapturingGroups().end()) return "";
    number = named->second;
  }
  const auto index = static_cast<std::size_t>(*number);
  return index < groups.size() ? std::string(groups[index]) : "";
}

std::string expand_groups(const RE2& variable, const RE2& expression, const Groups& groups,
                          std::string_view replacement) {
  std::string expanded;
  for (re2::StringPiece rest(replacement.data(), replacement.size()); !rest.empty();) {
    if (std::string bare, braced; RE2::Consume(&rest, variable, &bare, &braced)) {
      expanded += group_text(expression, groups, bare + braced);
    } else {
      expanded += rest[0];
      rest.remove_prefix(rest.substr(0, 2) == "$$" ? 2 : 1);
    }
  }
  return expanded;
}

}  // namespace

Result<std::string> replace_matches(std::string_view subject, const std::string& pattern,
                                    std::string_view replacement) {
  // Go takes (?<name>…) as well as (?P<name>…); older releases of RE2 take only the latter.
  auto spelled = pattern;
  RE2::GlobalReplace(&spelled, R"((^|[^\\])\(\?<(\w))", R"(\1(?P<\2)");
  const RE2 expression(spelled, RE2::Quiet);
  if (!expression.ok()) return fail(expression.error());

  // Unicode's classes are slow to compile, so this is not done for each match.
  const RE2 variable(R"(\$(?:([\pL\p{Nd}_]+)|\{([\pL\p{Nd}_]+)\}))");
  const re2::StringPiece whole(subject.data(), subject.size());
  const int group_count = expression.NumberOfCapturingGroups() + 1;
  Groups groups(static_cast<std::size_t>(group_count));
  std::string replaced;
  std::size_t copied = 0;
  std::size_t from = 0;
  while (from <= subject.size() &&
         expression.Match(whole, from, subject.size(), RE2::UNANCHORED, groups.data(), group_count)) {
    const auto start = static_cast<std::size_t>(groups[0].data() - subject.data());
    const bool empty_after_a_match = groups[0].empty() && start == copied && from > 0;
    replaced += subject.substr(copied, start - copied);
    if (!empty_after_a_match) replaced += expand_groups(variable, expression, groups, replacement);
    copied = start + groups[0].size();
    from = groups[0].empty() ? copied + 1 : copied;
  }
  return replaced.append(subject.substr(copied));
}

}  // namespace drover::image
