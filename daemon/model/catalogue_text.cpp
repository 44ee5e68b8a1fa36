#include "model/catalogue_text.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "base/text.hpp"
#include "model/finding.hpp"

namespace drover::model {
namespace {

constexpr std::size_t terminal_width = 100;
constexpr std::size_t journal_width = 76;
constexpr std::size_t markdown_width = 120;

constexpr std::string_view findings_introduction = R"(# Findings

<!-- Generated from daemon/model/faults/: drover explain --format markdown > docs/reference/findings.md -->

Every code that `drover why`, `drover check` and the service can report. `drover explain CODE` prints the same text. A
finding's own remedy is filled in for its host, and may have steps that apply only there. Here, words in capitals stand
for such values. A step that can lose data comes after a backup, and a finding shows it only if it is certain.
[fix.md](fix.md) lists the remedies that `drover fix` carries out.

The severity is the usual one: a finding may be a warning where the evidence is weak or old, and a warning may block
where it explains a stall. "Tested" says how far the tests go:

| Tested | Meaning | Codes |
|---|---|---|
| provoked | The tests cause the fault for real, and drover finds it | {} |
| stand-in | The tests cause the fault, but the only evidence is what the [lab's](../dev/lab.md) stand-in for RKE2 or Rancher says | {} |
| sample | Matched on log lines or facts written for the tests | {} |
)";

constexpr auto event_titles = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"stage", "The node has reached another stage"},
    {"step", "A step of the plan has started, moved on or ended"},
    {"output", "An instruction of the plan printed a line"},
    {"probe", "A health probe of the plan has changed"},
    {"resolved", "A finding no longer holds"},
    {"gap", "Some events were dropped from the spool"},
});

std::string_view proof_name(Proof proof) {
  return proof == Proof::provoked ? "provoked" : proof == Proof::stand_in ? "stand-in" : "sample";
}

std::string wrapped(std::string_view paragraph, std::size_t width) {
  std::string lines;
  std::size_t column = 0;
  for (const auto& word : text::split_list(paragraph, ' ')) {
    if (column > 0) {
      const bool fits = column + 1 + word.size() <= width;
      lines += fits ? ' ' : '\n';
      column = fits ? column + 1 : 0;
    }
    lines += word;
    column += word.size();
  }
  return lines;
}

// Markdown would take the stars of paths for its own.
std::string markdown_paragraph(std::string_view paragraph) {
  return wrapped(text::replace_all(paragraph, "*", "\\*"), markdown_width);
}

std::string general_remedy(const Fault& fault) {
  return to_string(fill_in(fault.remedy, {}));
}

std::string journal_entry(std::string_view name, std::string_view subject, std::string_view body) {
  return fmt::format("\n-- {}\nSubject: {}\nDefined-By: drover\n\n{}\n", message_id(name), subject, body);
}

}  // namespace

std::string_view family_of(std::string_view code) {
  return code.substr(0, code.find('.'));
}

std::string describe(const Fault& entry) {
  return fmt::format("{} ({}): {}\n\n{}\n\n{}", entry.code, to_string(entry.severity), entry.title,
                     wrapped(entry.explanation, terminal_width),
                     wrapped("Remedy: " + general_remedy(entry), terminal_width));
}

json::Object to_json(const Fault& entry) {
  return {{"code", entry.code},
          {"severity", to_string(entry.severity)},
          {"title", entry.title},
          {"explanation", entry.explanation},
          {"remedy", general_remedy(entry)},
          {"tested", proof_name(entry.proof)},
          {"message_id", message_id(entry.code)}};
}

std::string catalogue_as_markdown() {
  const auto count = [](Proof proof) { return std::ranges::count(catalogue(), proof, &Fault::proof); };
  auto page = fmt::format(findings_introduction, count(Proof::provoked), count(Proof::stand_in), count(Proof::sample));
  std::string_view family;
  for (const auto& entry : catalogue()) {
    if (family != family_of(entry.code)) page += fmt::format("\n## {}\n", family_of(entry.code));
    family = family_of(entry.code);
    page += fmt::format("\n### {}\n\n**{}.** Severity: {}. Tested: {}.\n\n{}\n\n{}\n", entry.code, entry.title,
                        to_string(entry.severity), proof_name(entry.proof), markdown_paragraph(entry.explanation),
                        markdown_paragraph("Remedy: " + general_remedy(entry)));
  }
  return page;
}

std::string catalogue_for_journal() {
  std::string catalog =
      "# Generated from daemon/model/faults/: drover explain --format journal > systemd/drover.catalog\n";
  for (const auto& [type, title] : event_titles) {
    catalog += journal_entry(type, title, "For the node's stage, steps and open findings, run: drover status");
  }
  for (const auto& entry : catalogue()) {
    catalog += journal_entry(entry.code, fmt::format("{} ({})", entry.title, entry.code),
                             fmt::format("{}\n\n{}", wrapped(entry.explanation, journal_width),
                                         wrapped("Remedy: " + general_remedy(entry), journal_width)));
  }
  return catalog;
}

}  // namespace drover::model
