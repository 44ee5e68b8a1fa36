#include "model/story.hpp"

#include <algorithm>
#include <string>
#include <string_view>

#include "model/faults.hpp"

namespace drover::model {
namespace {

std::string without_digits(std::string words) {
  std::erase_if(words, [](char letter) { return letter >= '0' && letter <= '9'; });
  return words;
}

// Evidence differs from one look to the next, and summaries have counters and times in them.
bool adds_to(const Finding& open, const Finding& finding) {
  if (finding.severity != open.severity || finding.caused_by != open.caused_by) return true;
  if (!finding.caused_by.empty()) return false;
  if (finding.steps != open.steps) return true;
  if (finding.confidence == Confidence::certain && open.confidence != Confidence::certain) return true;
  // Once the host is put right, the log goes on showing the same fault for a moment, in other words.
  if (finding.origin == Origin::log && open.origin != Origin::log) return false;
  return without_digits(finding.summary) != without_digits(open.summary);
}

// An API server that is starting lists other failed checks in each answer.
std::string_view without_body(std::string_view detail) {
  return detail.substr(0, detail.find(": ", detail.find(" answered ")));
}

}  // namespace

bool is_wait(const Finding& finding) {
  return finding.code == faults::cluster::waiting_turn;
}

bool is_news(const EventBody& body, const NodeState& before) {
  if (const auto* finding = std::get_if<Finding>(&body)) {
    const auto open = std::ranges::find(before.findings, finding->id(), &Finding::id);
    return open == before.findings.end() || adds_to(*open, *finding);
  }
  const auto* probe = std::get_if<ProbeChange>(&body);
  return probe == nullptr || std::ranges::none_of(before.probes, [&](const ProbeState& known) {
           return known.last.probe == probe->probe && known.last.healthy == probe->healthy &&
                  without_body(known.last.detail) == without_body(probe->detail);
         });
}

}  // namespace drover::model
