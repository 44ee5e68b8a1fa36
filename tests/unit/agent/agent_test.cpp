#include <fmt/format.h>

#include "agent/guard.hpp"
#include "agent/mend.hpp"
#include "agent/plan_runner.hpp"
#include "base/state_file.hpp"
#include "rancher/go_encoding.hpp"
#include "support/testing.hpp"

namespace drover::agent {
namespace {

using plans::GuardAction;
using testing::Has;
using testing::must;
using testing::TempDir;

// One runner of the server's slot, with all its folders in `dir`.
class Rig {
 public:
  explicit Rig(const TempDir& dir)
      : setup_{.workplace = {.paths = {dir / "etc", dir / "state", dir / "run"}, .work_directory = dir / "work"}},
        admission_(setup_, {}),
        runner_(plans::server_slot, setup_, admission_, {[](const model::EventBody&) {}, [](const auto&) {}, [] {}}) {}

  PlanRunner& runner() { return runner_; }

  Task<> until(std::function<bool()> condition) {
    for (int tries = 0; tries < 3000 && !condition(); ++tries) co_await sleep_for(10ms);
    CHECK(condition());
  }
  Task<> until(Phase phase) {
    return until([this, phase] { return runner_.view().phase == phase; });
  }

  // Runs the runner beside the script, and stops it afterwards.
  void play(const std::function<Task<>()>& script) {
    const auto then_stop = [&]() -> Task<> {
      co_await script();
      runner_.stop();
    };
    std::vector<Task<>> both;
    both.push_back(then_stop());
    both.push_back(runner_.run());
    run_to_end(all_of(std::move(both)));
  }

 private:
  Setup setup_;
  Admission admission_;
  PlanRunner runner_;
};

// It notes its attempt's number in "runs", and then runs the script in `dir`.
plans::Delivery delivery_that(const TempDir& dir, std::string_view script, int max_failures = -1) {
  const auto whole = fmt::format("cd {}; printf $CATTLE_AGENT_ATTEMPT_NUMBER >>runs; {}", dir.path().string(), script);
  const json::Object instruction{{"name", "step"}, {"script", whole}};
  return {.bytes = json::dump(json::Object{{"instructions", json::Array{json::Value(instruction)}}}),
          .id = "first",
          .max_failures = max_failures};
}

void run_until_passing(const TempDir& dir, const plans::Delivery& delivery) {
  Rig rig(dir);
  rig.runner().resume();
  rig.runner().deliver(delivery);
  rig.play([&] { return rig.until(Phase::passing); });
}

// The records' folder can be neither made nor written while a file has its name.
constexpr const char* block_records = "mv state/plans kept; touch state/plans";

void unblock_records(const TempDir& dir) {
  must(remove_path(dir / "state/plans"));
  std::filesystem::rename(dir / "kept", dir / "state/plans");
}

std::string stored_outcome(const TempDir& dir) {
  return must(apply::RecordStore(dir / "state", plans::server_slot).load()).status.outcome.name();
}

TEST_CASE("a finished plan runs again only when it is delivered anew") {
  const TempDir dir;
  auto delivery = delivery_that(dir, "true");
  run_until_passing(dir, delivery);
  run_until_passing(dir, delivery);
  CHECK(must(read_file(dir / "runs")) == "1");
  delivery.id = "second";
  run_until_passing(dir, delivery);
  CHECK(must(read_file(dir / "runs")) == "11");
}

TEST_CASE("a plan waits until its start can be recorded") {
  const TempDir dir;
  dir.write("state/plans", "");
  Rig rig(dir);
  rig.runner().deliver(delivery_that(dir, "true"));
  rig.play([&]() -> Task<> {
    co_await rig.until(Phase::waiting);
    CHECK_FALSE(path_exists(dir / "runs"));
    CHECK(remove_path(dir / "state/plans").has_value());
    co_await rig.until(Phase::passing);
  });
  CHECK(must(read_file(dir / "runs")) == "1");
}

TEST_CASE("an outcome that the disk refuses is a warning until it is saved after all") {
  const TempDir dir;
  Rig rig(dir);
  rig.runner().deliver(delivery_that(dir, block_records));
  rig.play([&]() -> Task<> {
    co_await rig.until(Phase::passing);
    CHECK(rig.runner().view().findings.size() == 1);
    unblock_records(dir);
    co_await rig.until([&] { return rig.runner().view().findings.empty(); });
    CHECK(stored_outcome(dir) == "succeeded");
  });
  CHECK_FALSE(path_exists(dir / "run/plans/server.json"));
}

TEST_CASE("an outcome that was never saved outlasts a restart") {
  const TempDir dir;
  auto delivery = delivery_that(dir, block_records);
  run_until_passing(dir, delivery);
  unblock_records(dir);
  CHECK(stored_outcome(dir) == "running");
  SUBCASE("in the run folder") {}
  SUBCASE("at the server") {
    must(remove_path(dir / "run"));
    delivery.inherited = plans::PlanStatus{.outcome = model::Outcome::succeeded};
    delivery.reported_before = true;
  }
  run_until_passing(dir, delivery);
  CHECK(must(read_file(dir / "runs")) == "1");
  CHECK(stored_outcome(dir) == "succeeded");
}

TEST_CASE("another agent's outputs are taken over with its outcome, and never replace drover's own") {
  const TempDir dir;
  auto delivery = delivery_that(dir, "true");
  const rancher::Outputs outputs{{"step", "installed"}};
  const rancher::PeriodicStatuses periodic{{"tick", {.standard_output = "12"}}};
  plans::PlanStatus expected;
  SUBCASE("drover has run the plan") {
    run_until_passing(dir, delivery);
  }
  SUBCASE("drover has started nothing") {
    expected = {.outputs = outputs, .periodic = periodic};
  }
  delivery.inherited = plans::PlanStatus{.outcome = model::Outcome::succeeded};
  delivery.inherited_outputs = {rancher::encode_outputs(outputs), rancher::encode_periodic(periodic)};
  run_until_passing(dir, delivery);
  const auto stored = must(apply::RecordStore(dir / "state", plans::server_slot).load()).status;
  CHECK(stored.outputs == expected.outputs);
  CHECK(stored.periodic == expected.periodic);
}

TEST_CASE("a failed restore is tried again only with force") {
  const TempDir dir;
  Rig rig(dir);
  rig.runner().deliver(delivery_that(dir, ": --cluster-reset; [ $(cat runs) = 12 ]", 1));
  rig.play([&]() -> Task<> {
    co_await rig.until(Phase::failed);
    CHECK_FALSE(rig.runner().retry(false).has_value());
    CHECK(rig.runner().retry(true).has_value());
    co_await rig.until(Phase::passing);
  });
}

plans::Plan plan_with_provider(const TempDir& dir, std::string_view provider) {
  const auto config = fmt::format("data-dir: {}\ncloud-provider-name: '{}'\n", (dir / "data").string(), provider);
  plans::Plan plan;
  plan.files.push_back({.path = plans::config_directory("rke2") + "/99-tests.yaml", .content = config});
  return plan;
}

TEST_CASE("an approved change can be undone until it is in force") {
  const TempDir dir;
  Guard guard(dir.path(), true);
  const auto action = [&](std::string_view provider) {
    return run_to_end(guard.check(plan_with_provider(dir, provider), false)).action;
  };
  must(run_to_end(guard.plan_is_in_force(plan_with_provider(dir, ""))));
  CHECK(action("aws") == GuardAction::hold);

  must(run_to_end(guard.before_run(run_to_end(guard.check(plan_with_provider(dir, "aws"), true)), true)));
  CHECK(action("aws") == GuardAction::pass);
  CHECK(action("") == GuardAction::pass);
  CHECK(action("azure") == GuardAction::hold);

  // No Node answers here, so only what the node has come up with counts.
  must(run_to_end(guard.plan_is_in_force(plan_with_provider(dir, "aws"))));
  CHECK(action("") == GuardAction::hold);
}

TEST_CASE("a sealed record shows any byte that is changed, and one with no sum is taken as it is") {
  const json::Object object{{"version", 1}, {"stamp", "c41d"}};
  const auto line = sealed(object);
  CHECK(must(parse_sealed(line + "\n")) == object);
  CHECK(must(parse_sealed(json::dump(object))) == object);
  for (std::size_t at = 0; at < line.size(); ++at) {
    auto changed = line;
    changed[at] ^= 1;
    const auto read = parse_sealed(changed);
    CHECK((!read || (read->at("version") == 1 && read->at("stamp") == "c41d")));
  }
}

TEST_CASE("damaged state is named and set aside, and the hub's credential comes back from its copy") {
  const TempDir dir;
  const node::Paths paths{dir / "etc", dir.path(), dir / "run"};
  const auto url = must(net::parse_url("https://hub.example"));
  const node::HubCredential credential{.server = url, .stream = url, .credential = Secret("id.secret")};
  must(save_hub_credential(paths, credential));
  CHECK(mend_state(paths).empty());

  const auto whole = must(read_file(paths.hub_credential()));
  dir.write("hub.json", text::replace_all(whole, "id.secret", "id.secreu"));
  CHECK(must(load_hub_credential(paths)) == credential);
  dir.write("guarded.json", "");
  dir.write("runtime.json/found", "");
  const auto said = text::join(mend_state(paths), "\n");
  for (const char* name : {"hub.json", "guarded.json", "runtime.json"}) CHECK(said == Has{name});
  CHECK(path_exists(dir / "runtime.json.unreadable/found"));
  CHECK(must(read_file(paths.hub_credential())) == whole);
  CHECK(mend_state(paths).empty());

  must(save_hub_credential(paths, {.server = url, .stream = url, .credential = Secret("another.hub")}));
  CHECK_FALSE(path_exists(paths.spare_hub_credential()));
}

}  // namespace
}  // namespace drover::agent
