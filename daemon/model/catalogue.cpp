#include "model/catalogue.hpp"

#include <algorithm>
#include <array>

#include "base/crypto.hpp"

namespace drover::model {

std::span<const CatalogueEntry> catalogue() {
  static constexpr std::array entries{
      CatalogueEntry{"plan.instruction-failed", Severity::blocking, "An instruction of the plan failed",
                     "A command of the plan ended with an error, and the instructions after it were not run.",
                     "Fix what the instruction's last lines name. The plan is tried again, or run: drover retry"},
  };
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
