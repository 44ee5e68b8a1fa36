// Names as people type them.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace drover::plans {

// Equal but for letter case, "-" and "_", as machineGlobalConfig and machine_global_config are.
bool same_name(std::string_view a, std::string_view b);

// The candidate that `name` is most likely a slip for, or nothing where none is close.
std::string_view closest_name(std::string_view name, std::span<const std::string_view> candidates);

// "Did you mean 'x'?", or `otherwise` where there is no suggestion.
std::string did_you_mean(std::string_view suggestion, std::string_view otherwise = {});

// Calls `visit` with each of the space-separated `words`.
template <typename Visit>
constexpr void for_each_word(std::string_view words, Visit visit) {
  for (std::size_t start = 0, end = 0; end < words.size(); start = ++end) {
    while (end < words.size() && words[end] != ' ') ++end;
    visit(words.substr(start, end - start));
  }
}

// The size of a table that has one row for each word in the groups' `names`.
template <typename Groups>
constexpr std::size_t count_names(const Groups& groups) {
  std::size_t count = 0;
  for (const auto& group : groups) for_each_word(group.names, [&](std::string_view) { ++count; });
  return count;
}

// Whether `word` is among the space-separated `words`.
bool is_one_of(std::string_view word, std::string_view words);

}  // namespace drover::plans
