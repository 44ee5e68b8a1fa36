#include "model/catalogue.hpp"

#include <algorithm>
#include <vector>

#include "base/crypto.hpp"
#include "model/catalogue_families.hpp"

namespace drover::model {

std::span<const CatalogueEntry> catalogue() {
  static const auto entries = [] {
    std::vector<CatalogueEntry> all;
    for (const auto family : {joining_codes(), plan_codes(), host_codes(), runtime_codes(), node_codes()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    return all;
  }();
  return entries;
}

const CatalogueEntry* find_in_catalogue(std::string_view code) {
  const auto entries = catalogue();
  const auto found = std::ranges::find(entries, code, &CatalogueEntry::code);
  return found == entries.end() ? nullptr : &*found;
}

std::string message_id(std::string_view code_or_type) {
  return sha256_hex("drover:" + std::string(code_or_type)).substr(0, 32);
}

}  // namespace drover::model
