// Every finding code, described once. It feeds `drover explain`, the journal's MESSAGE_IDs and catalog, and the docs.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace drover::model {

enum class Severity { blocking, warning };

// How far the tests go to show that a code is raised when it should be.
enum class Proof {
  sample,    // matched on text or facts written for the tests
  stand_in,  // provoked on a lab host, but the only evidence is what a stand-in for RKE2 or Rancher says
  provoked,  // provoked for real
};

struct CatalogueEntry {
  std::string_view code;
  Severity severity;  // the usual one
  Proof proof;
  std::string_view title;
  std::string_view explanation;  // what happened, and what is still safe
  std::string_view remedy;       // for findings that have no more exact one of their own
};

std::span<const CatalogueEntry> catalogue();
const CatalogueEntry* find_in_catalogue(std::string_view code);

// The journal's MESSAGE_ID for a finding code or an event type: 32 hex digits that follow from the name alone.
std::string message_id(std::string_view code_or_type);

}  // namespace drover::model
