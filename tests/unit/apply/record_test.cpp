#include "agent/plans/record.hpp"

#include "agent/plans/record_store.hpp"
#include "base/crypto.hpp"
#include "base/state_file.hpp"
#include "plans/format/plan.hpp"
#include "support/testing.hpp"

namespace drover::apply {
namespace {

using plans::Delivery;
using testing::must;

const TimePoint some_day = *parse_time("2026-01-05T12:00:00Z");
const Delivery plan_a{.bytes = "a", .id = "1"};
const Delivery plan_b{.bytes = "b", .id = "1"};

// Gives the attempt number.
int run_through(Record& record, const Delivery& delivery, bool succeeds) {
  begin_run(record, delivery);
  const auto failure = model::make_finding(faults::plan::instruction_failed, "It failed.");
  end_run(record, delivery, succeeds ? std::nullopt : std::optional(failure), some_day);
  return record.status.attempt;
}

TEST_CASE("a plan runs when its bytes or its delivery differ from the last one started") {
  Record record;
  CHECK(decide(plan_a, record, some_day).verdict == Verdict::run);
  run_through(record, plan_a, true);
  CHECK(decide(plan_a, record, some_day).verdict == Verdict::done);
  CHECK(decide({.bytes = "a", .id = "2"}, record, some_day).verdict == Verdict::run);
  run_through(record, plan_b, false);
  CHECK(decide(plan_a, record, some_day).verdict == Verdict::run);
}

TEST_CASE("attempt numbers rise until a success, and bytes that come again reuse that number") {
  Record record;
  CHECK(run_through(record, plan_a, false) == 1);
  CHECK(run_through(record, plan_b, true) == 1);
  CHECK(run_through(record, plan_a, false) == 2);
  CHECK(run_through(record, plan_a, true) == 3);
  CHECK(run_through(record, plan_b, true) == 1);
  CHECK(run_through(record, plan_a, false) == 3);
  CHECK(run_through(record, plan_a, true) == 4);
}

TEST_CASE("a failed plan waits 30 s, gives up at max-failures, and starts over with a new delivery") {
  Record record;
  const Delivery twice{.bytes = "a", .id = "1", .max_failures = 2};
  run_through(record, twice, false);
  CHECK(record.status.outcome == "retrying");
  CHECK(decide(twice, record, some_day + 10s) == Decision{Verdict::wait, 20s});
  CHECK(decide(twice, record, some_day + 30s).verdict == Verdict::run);
  CHECK(decide(twice, record, some_day - 1h).verdict == Verdict::run);
  run_through(record, twice, false);
  CHECK(record.status.outcome == "failed");
  CHECK(decide(twice, record, some_day + 1h).verdict == Verdict::give_up);

  CHECK(run_through(record, {.bytes = "a", .id = "2", .max_failures = 2}, false) == 3);
  CHECK(record.status.failures == 1);
}

TEST_CASE("a run that was cut short is no failure three times, and takes the next number") {
  Record record;
  const Delivery once{.bytes = "a", .id = "1", .max_failures = 1};
  for (int attempt = 1; attempt <= 4; ++attempt) {
    CHECK(decide(once, record, some_day).verdict == Verdict::run);
    begin_run(record, once);
    CHECK(record.status.attempt == attempt);
    CHECK(record.status.failures == 0);
  }
  CHECK(decide(once, record, some_day).verdict == Verdict::count_failure);
}

TEST_CASE("what another agent did counts only where drover has started nothing") {
  auto applied = plan_a;
  applied.inherited = plans::PlanStatus{.outcome = model::Outcome::succeeded};
  Record adopted;
  CHECK(inherit(adopted, applied));
  CHECK(decide(applied, adopted, some_day).verdict == Verdict::done);

  Record own;
  run_through(own, plan_b, true);
  CHECK_FALSE(inherit(own, applied));

  applied.inherited = plans::PlanStatus{.outcome = model::Outcome::retrying, .failures = 2};
  Record failing;
  inherit(failing, applied);
  CHECK(run_through(failing, applied, true) == 3);
}

TEST_CASE("a stored record comes back, but for probe results from another boot") {
  const testing::TempDir dir;
  const RecordStore store(dir.path(), plans::server_slot);
  CHECK(must(store.load()) == Record());
  Record record;
  run_through(record, plan_a, false);
  record.status.probes["etcd"] = {true, 1, 0};
  must(store.save(record));
  auto loaded = must(store.load());
  record.boot_id = loaded.boot_id;
  CHECK(loaded == record);

  const auto file = dir / "plans/server.json";
  const auto altered = text::replace_all(must(read_file(file)), record.boot_id, "earlier");
  must(write_file(file, altered));
  CHECK(testing::error_of(store.load()).message == testing::Has{"does not match its sum"});
  must(write_file(file, text::replace_all(altered, R"("sum")", R"("unknown")")));
  CHECK(must(store.load()).status.probes.empty());

  dir.write("plans/server.json", R"({"version":2})");
  CHECK(testing::error_of(store.load()).message == testing::Has{"has version 2"});
}

TEST_CASE("a record that is written in pieces is sealed JSON, with its output in base64") {
  const testing::TempDir dir;
  const RecordStore store(dir.path(), plans::server_slot);
  const auto large = "\xff" + random_hex(200'000);
  Record record;
  run_through(record, plan_a, true);
  record.status.outputs = {{"large \"one\"", large}, {"silent", ""}};
  record.status.periodic["list"] = {.standard_output = "out", .standard_error = large};
  must(store.save(record));
  CHECK(must(store.load()).status == record.status);

  const auto content = must(read_file(dir / "plans/server.json"));
  const auto object = must(parse_sealed(content));
  CHECK(sealed(object) == content);
  CHECK(object.at("status").at("outputs").at("large \"one\"") == json::Value(to_base64(large)));
  CHECK(object.at("status").at("periodic").at("list").at("stdout") == "b3V0");
}

TEST_CASE("the plan in use stays on disk while others are staged") {
  const testing::TempDir dir;
  const RecordStore store(dir.path(), plans::server_slot);
  const auto has = [&](const char* bytes) { return store.load_plan(plans::checksum_of(bytes)) == bytes; };
  const auto first = plans::checksum_of("a");
  must(store.stage_plan("a", ""));
  CHECK(has("a"));
  CHECK_FALSE(has("b"));
  for (const char* next : {"b", "c"}) {
    must(store.stage_plan(next, first));
    must(store.settle_plan(first));
    CHECK(has("a"));
    CHECK(has(next));
  }
  must(store.settle_plan(plans::checksum_of("c")));
  CHECK(must(read_file(dir / "plans/server.plan")) == "c");
  CHECK_FALSE(path_exists(dir / "plans/server.staged"));
}

}  // namespace
}  // namespace drover::apply
