// What must hold for every branch of every remedy in the catalogue.
#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "model/finding.hpp"
#include "support/testing.hpp"

namespace drover::model {
namespace {

using testing::Has;

// Each combination of the values that the remedy's conditions ask about, of another value, and of none.
std::vector<Details> every_branch(const Fault& fault) {
  std::map<std::string, std::set<std::string>> asked;
  for (const auto& form : fault.remedy) {
    for (const auto& condition : text::split_list(form.conditions, ' ')) {
      const auto parts = text::split(condition.substr(condition.starts_with('!') ? 1 : 0), '=');
      asked[parts.front()].insert({"", "other", parts.size() > 1 ? parts.back() : "other"});
    }
  }
  if (asked.contains("manager")) asked["manager"] = {"", "none", "hub", "rancher"};
  std::vector<Details> branches{{}};
  for (const auto& [name, values] : asked) {
    for (const auto& branch : std::exchange(branches, {})) {
      for (const auto& value : values) branches.emplace_back(branch)[name] = value;
    }
  }
  return branches;
}

bool loses_data(const std::vector<RemedyStep>& steps) {
  return std::ranges::any_of(steps, [](const RemedyStep& step) { return step.risk == Risk::destructive; });
}

std::vector<RemedyStep> shown_alone(const StepForm& form, const Details& details) {
  auto harmless = form;
  harmless.risk = Risk::safe;
  return fill_in(std::span(&harmless, 1), details);
}

TEST_CASE("each destructive step of the catalogue comes after a backup, and only a certain finding shows it") {
  std::size_t seen = 0;
  for (const auto& fault : catalogue()) {
    for (const auto& details : every_branch(fault)) {
      auto finding = make_finding(fault, "", details);
      CAPTURE(fault.code);
      CAPTURE(finding.remedy());
      CHECK_FALSE(finding.remedy() == Has{"{"});
      std::vector<std::string> backups;
      for (const auto& form : fault.remedy) {
        const auto shown = shown_alone(form, details);
        if (shown.empty()) continue;
        if (form.backs_up) backups.push_back(shown.front().text);
        if (form.risk != Risk::destructive) continue;
        ++seen;
        CHECK_FALSE(backups.empty());
        CHECK(loses_data(finding.steps));
      }
      const bool had_last_resort = loses_data(finding.steps);
      finding.confidence = Confidence::likely;
      withhold_last_resort(finding);
      CHECK_FALSE(loses_data(finding.steps));
      // Nor the step that stops the server for it.
      for (const auto& words : backups) CHECK(std::ranges::count(finding.steps, words, &RemedyStep::text) == 0);
      CHECK((finding.remedy() == Has{"left out"}) == had_last_resort);
    }
  }
  CHECK(seen > 20);
}

TEST_CASE("a command that deletes or resets is marked as destructive, and none needs etcdctl or assumes RKE2") {
  for (const auto& fault : catalogue()) {
    CAPTURE(fault.code);
    for (const auto& form : fault.remedy) {
      for (const char* word : {"delete ", "cluster-reset", "uninstaller", "--purge", " remove ", "rm -r"}) {
        if (text::contains(form.command, word)) CHECK(form.risk == Risk::destructive);
      }
      const auto words = std::string(form.text) + std::string(form.command);
      for (const char* word : {"etcdctl", "|rke2}", "/var/lib/rancher/rke2"}) CHECK_FALSE(words == Has{word});
    }
  }
}

TEST_CASE("a destructive step without a backup is not shown, nor is what follows it") {
  const std::array forms{StepForm{"Look."}, StepForm{"Wipe.", "", Place::on_node, Risk::destructive},
                         StepForm{"Start."}};
  CHECK(fill_in(forms, {}) == std::vector<RemedyStep>{{"Look."}});
}

TEST_CASE("a likely finding loses a destructive step of its own too") {
  Finding finding{.confidence = Confidence::likely,
                  .steps = {{"Look."}, {"Wipe.", "", Where::node, Risk::destructive}}};
  withhold_last_resort(finding);
  CHECK(finding.steps.front().text == "Look.");
  CHECK_FALSE(loses_data(finding.steps));
}

TEST_CASE("only a certain finding of a host's check, with the steps of its details, has repairs") {
  auto sound = make_finding(faults::runtime::stopped, "", {{"unit", "k3s.service"}});
  sound.origin = Origin::host;
  REQUIRE(repairs_for(sound).size() == 1);
  CHECK(repairs_for(sound)[0].repair == Repair{Act::start_unit, {"k3s.service"}});
  const auto has_none_after = [&](void (*change)(Finding&)) {
    auto finding = sound;
    change(finding);
    return repairs_for(finding).empty();
  };
  CHECK(has_none_after([](Finding& finding) { finding.confidence = Confidence::likely; }));
  CHECK(has_none_after([](Finding& finding) { finding.origin = Origin::log; }));
  CHECK(has_none_after([](Finding& finding) { finding.origin = Origin::hub; }));
  CHECK(has_none_after([](Finding& finding) { finding.steps[0].command = "reboot"; }));
  CHECK(has_none_after([](Finding& finding) { finding.details["unit"] = "other.service"; }));
  for (const char* unit : {"", "--all", "a\nb"})
    CHECK(repairs_in(faults::runtime::stopped.remedy, {{"unit", unit}}).empty());
}

TEST_CASE("docs/reference/fix.md lists exactly the codes that have a repair") {
  const auto page = testing::must(read_file(testing::source_path("docs/reference/fix.md")));
  for (const auto& fault : catalogue()) {
    CAPTURE(fault.code);
    const bool repairs = std::ranges::any_of(fault.remedy, [](const StepForm& form) { return form.act != Act::none; });
    CHECK(text::contains(page, "\n| `" + std::string(fault.code) + "` |") == repairs);
  }
}

}  // namespace
}  // namespace drover::model
