#include <set>

#include "model/catalogue_text.hpp"
#include "model/finding.hpp"
#include "support/testing.hpp"

namespace drover::model {
namespace {

TEST_CASE("each code is described once, and in full") {
  std::set<std::string_view> codes;
  for (const auto& entry : catalogue()) {
    CAPTURE(entry.code);
    CHECK(codes.insert(entry.code).second);
    CHECK(find_in_catalogue(entry.code) == &entry);
    CHECK(family_of(entry.code) != entry.code);
    CHECK_FALSE(entry.title.empty());
    CHECK(entry.explanation.ends_with('.'));
    CHECK_FALSE(make_finding(entry, "").steps.empty());
  }
}

TEST_CASE(
    "docs/reference/findings.md is current; if not, run: drover explain --format markdown > "
    "docs/reference/findings.md") {
  const bool current =
      testing::must(read_file(testing::source_path("docs/reference/findings.md"))) == catalogue_as_markdown();
  CHECK(current);
}

TEST_CASE("the journal catalog is current; if not, run: drover explain --format journal > systemd/drover.catalog") {
  const bool current =
      testing::must(read_file(testing::source_path("systemd/drover.catalog"))) == catalogue_for_journal();
  CHECK(current);
}

}  // namespace
}  // namespace drover::model
