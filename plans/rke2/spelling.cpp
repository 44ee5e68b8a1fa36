#include "plans/rke2/spelling.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include <fmt/format.h>

#include "base/text.hpp"

namespace drover::plans {
namespace {

std::string squashed(std::string_view name) {
  auto letters = text::lower(name);
  std::erase_if(letters, [](char letter) { return letter == '-' || letter == '_' || letter == ' '; });
  return letters;
}

// Letters added, dropped, replaced or swapped with their neighbour.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> old(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

bool same_name(std::string_view a, std::string_view b) {
  return a == b || squashed(a) == squashed(b);
}

std::string_view closest_name(std::string_view name, std::span<const std::string_view> candidates) {
  const auto typed = squashed(name);
  std::size_t too_far = typed.size() < 7 ? 2 : typed.size() < 16 ? 3 : 4;
  std::string_view best;
  for (const auto candidate : candidates) {
    const auto known = squashed(candidate);
    if (std::max(known.size(), typed.size()) - std::min(known.size(), typed.size()) >= too_far) continue;
    if (const auto distance = edit_distance(typed, known); distance < too_far) {
      too_far = distance;
      best = candidate;
    }
  }
  return best;
}

std::string did_you_mean(std::string_view suggestion, std::string_view otherwise) {
  return suggestion.empty() ? std::string(otherwise) : fmt::format("Did you mean '{}'?", suggestion);
}

bool is_one_of(std::string_view word, std::string_view words) {
  bool found = false;
  for_each_word(words, [&](std::string_view known) { found = found || known == word; });
  return found;
}

}  // namespace drover::plans
