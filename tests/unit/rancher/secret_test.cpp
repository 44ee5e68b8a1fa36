// The pure decisions around the plan Secret.
#include <doctest/doctest.h>

#include "base/crypto.hpp"
#include "base/limits.hpp"
#include "plans/format/plan.hpp"
#include "rancher/go_encoding.hpp"
#include "rancher/secret_cause.hpp"
#include "rancher/secret_delivery.hpp"
#include "rancher/secret_status.hpp"
#include "rancher/secret_write.hpp"
#include "support/testing.hpp"

namespace drover::rancher {
namespace {

using testing::Has;
using testing::must;
using SecretData = decltype(PlanSecret::data);

constexpr const char* plan_a = R"({"probes":{"etcd":{"httpGet":{"url":"http://127.0.0.1:2381/health"}}},)"
                               R"("periodicInstructions":[{"name":"list","command":"true"}]})";
constexpr const char* plan_b = R"({"instructions":[{"name":"b","command":"true"}]})";
constexpr const char* noon = "2026-01-05T12:00:00Z";

PlanSecret secret_with(SecretData data, const std::string& uid = "uid-1", const std::string& updated = noon) {
  json::Object metadata{{"uid", uid}, {"resourceVersion", "7"}};
  metadata["annotations"] = json::Object{{"rke.cattle.io/plan-last-updated", updated}};
  return {.envelope = {{"metadata", metadata}}, .data = std::move(data)};
}

plans::PlanStatus status_of(model::Outcome outcome, int failures = 0) {
  return {.checksum = plans::checksum_of(plan_a),
          .delivery = "first",
          .outcome = outcome,
          .attempt = 1,
          .failures = failures,
          .finished = *parse_time("2026-01-05T12:00:03.250Z")};
}

PlanSecret pending_secret() {
  return secret_with({{"plan", plan_a}, {"plan-state", "pending"}, {"max-failures", "-1"}});
}

PlanSecret after(const PlanSecret& secret, const plans::PlanStatus& status) {
  return with_result(secret, "first", status).secret;
}

PlanSecret changed(PlanSecret secret, const SecretData& changes, const std::string& uid = "uid-1",
                   const std::string& updated = noon) {
  for (const auto& [name, value] : changes) secret.data[name] = value;
  return secret_with(secret.data, uid, updated);
}

TEST_CASE("UnixDate is written in UTC and read in other zones") {
  const auto time = *parse_time("2026-01-05T10:03:11Z");
  CHECK(format_unix_date(time + 900ms) == "Mon Jan  5 10:03:11 UTC 2026");
  CHECK(format_unix_date(*parse_time("2026-12-27T00:00:00Z")) == "Sun Dec 27 00:00:00 UTC 2026");
  for (const auto* spelling : {"Mon Jan  5 10:03:11 UTC 2026", "Mon Jan  5 13:03:11 +03 2026",
                               "Mon Jan  5 15:48:11 +0545 2026", "Mon Jan  5 07:03:11 -03 2026"}) {
    CHECK_MESSAGE(parse_unix_date(spelling) == time, spelling);
  }
  for (const auto* spelling : {"", "yesterday", "Mon Foo  5 10:03:11 UTC 2026", "Mon Jan  5 noon UTC 2026"}) {
    CHECK_FALSE(parse_unix_date(spelling));
  }
}

TEST_CASE("gzip in a Secret is unpacked only up to the limit") {
  // As {"a":"BASE64"}, this many bytes fill it exactly.
  constexpr std::size_t most = (limits::message_bytes - 8) / 4 * 3;
  CHECK(decode_outputs(encode_outputs({{"a", std::string(most, 'x')}})).has_value());
  CHECK_FALSE(decode_outputs(encode_outputs({{"a", std::string(most + 1, 'x')}})).has_value());
}

TEST_CASE("outputs survive their encoding, and a cut one is not read") {
  const Outputs outputs{{"binary", std::string("\0\xff\n", 3)}, {"silent", ""}};
  const auto encoded = encode_outputs(outputs);
  CHECK(encoded.starts_with("\x1f\x8b"));
  CHECK(decode_outputs(encoded) == outputs);
  CHECK_FALSE(decode_outputs(encoded.substr(0, encoded.size() - 1)));
  CHECK_FALSE(decode_outputs(""));
}

TEST_CASE("a PUT carries back all that the Secret came with") {
  const auto secret = must(plan_secret_from_json(must(json::parse_object(
      R"({"type":"rke.cattle.io/machine-plan","data":{"other":"eA=="},"metadata":{"resourceVersion":"9",)"
      R"("ownerReferences":[{"name":"m"}],"labels":{"a":"b"},"managedFields":[{}]}})"))));
  CHECK(to_json(secret) ==
        must(json::parse_object(R"({"apiVersion":"v1","kind":"Secret","type":"rke.cattle.io/machine-plan",)"
                                R"("data":{"other":"eA=="},"metadata":{"resourceVersion":"9",)"
                                R"("ownerReferences":[{"name":"m"}],"labels":{"a":"b"}}})")));
  CHECK(testing::error_of(plan_secret_from_json({})).message == Has{"resourceVersion"});
}

TEST_CASE("a delivery keeps its id unless Rancher means the plan to run again") {
  const auto ledger = advance({}, pending_secret(), "first");
  const auto running = claimed(pending_secret());
  const auto done = after(running, status_of(model::Outcome::succeeded));
  const std::string later = "2026-01-05T13:00:00Z";
  const struct {
    std::string what;
    PlanSecret secret;
    bool anew;
  } cases[] = {
      {"its own claim", running, false},
      {"its own result", done, false},
      {"its own retry",
       after(after(running, status_of(model::Outcome::failed, 1)), status_of(model::Outcome::running, 1)), false},
      {"other bytes", changed(done, {{"plan", plan_b}}), true},
      {"pending again in the same second", changed(done, {{"plan-state", "pending"}}), true},
      {"pending again while it runs", changed(running, {{"plan-state", "pending"}}), true},
      {"in-progress put in after the result", changed(done, {{"plan-state", "in-progress"}}), true},
      {"a later claim", claimed(changed(done, {{"plan-state", "pending"}})), true},
      {"a new Secret", secret_with({{"plan", plan_a}}, "uid-2"), true},
      {"a new Secret, pending", changed(pending_secret(), {}, "uid-2"), true},
      {"a backup from before the claim", pending_secret(), false},
      {"a backup from before the result, under a new UID", changed(running, {}, "uid-2"), false},
      {"a backup under a new UID", changed(done, {}, "uid-2"), false},
      {"a new offer to a Secret that was turned back", changed(pending_secret(), {}, "uid-1", later), true},
  };
  for (const auto& test : cases) {
    CHECK_MESSAGE(advance(ledger, test.secret, "second").delivery == (test.anew ? "second" : "first"), test.what);
  }
  CHECK(advance({}, done, "second").delivery == "first");
  CHECK(must(json::decode<Ledger>(json::encode(ledger))) == ledger);
  CHECK_FALSE(json::decode<Ledger>(json::Object{{"version", 2}}));
}

TEST_CASE("the limit on failures, and what is inherited, follow the Secret") {
  const auto sum = plans::checksum_of(plan_a);
  const struct {
    SecretData data;
    int max_failures;
    std::string inherited;
    int attempt;
  } cases[] = {
      {{}, -1, "", 0},
      {{{"applied-checksum", "other"}, {"max-failures", "many"}}, -1, "", 0},
      {{{"applied-checksum", sum}}, -1, "succeeded", 1},
      {{{"failed-checksum", "other"}, {"failure-count", "4"}, {"max-failures", "0"}}, 1, "", 0},
      {{{"failed-checksum", sum}, {"failure-count", "2"}, {"max-failures", "3"}}, 3, "retrying", 2},
      {{{"failed-checksum", sum}, {"failure-count", "3"}, {"max-failures", "3"}}, 3, "failed", 3},
      {{{"plan-state", "succeeded"}, {"applied-checksum", "other"}}, 1, "succeeded", 1},
      {{{"plan-state", "failed"}, {"applied-checksum", sum}, {"max-failures", "-1"}}, -1, "failed", 1},
      {{{"plan-state", "failed"}, {"drover-receipt", encode_receipt({"first", true})}}, 1, "", 0},
      {{{"plan-state", "in-progress"}, {"applied-checksum", sum}}, 1, "running", 1},
  };
  for (const auto& test : cases) {
    const auto secret = changed(secret_with({{"plan", plan_a}}), test.data);
    CAPTURE(&test - cases);
    const auto delivery = delivery_of(secret, {}, advance({}, secret, "first"));
    CHECK(delivery.max_failures == test.max_failures);
    CHECK(delivery.inherited.value_or(plans::PlanStatus()).outcome == test.inherited);
    CHECK(delivery.inherited.value_or(plans::PlanStatus()).attempt == test.attempt);
  }
  const auto own_claim = advance({}, pending_secret(), "first");
  CHECK_FALSE(delivery_of(claimed(pending_secret()), own_claim, own_claim).inherited);
  CHECK_FALSE(offers_plan(secret_with({{"plan", plan_a}, {"plan-state", "cancelled"}})));
  CHECK_FALSE(offers_plan(secret_with({})));
}

TEST_CASE("the inherited outputs are those of the outcome that the Secret has on record") {
  const auto outputs_when = [](const char* state) {
    const auto secret = secret_with({{"plan", plan_a},
                                     {"plan-state", state},
                                     {"applied-output", "good"},
                                     {"failed-output", "bad"},
                                     {"applied-periodic-output", "ticks"}});
    return delivery_of(secret, {}, advance({}, secret, "first")).inherited_outputs;
  };
  CHECK(outputs_when("succeeded") == plans::PackedOutputs{"good", "ticks"});
  CHECK(outputs_when("failed") == plans::PackedOutputs{"bad", "ticks"});
  CHECK(outputs_when("in-progress") == plans::PackedOutputs{});
  CHECK(outputs_when("pending") == plans::PackedOutputs{});
}

TEST_CASE("only a success that drover had no part in outranks its own record") {
  const auto before = advance({}, pending_secret(), "first");
  const auto overrides = [&](const PlanSecret& secret) {
    return delivery_of(secret, before, advance(before, secret, "second")).overrides_record;
  };
  const auto next = changed(after(claimed(pending_secret()), status_of(model::Outcome::succeeded)), {{"plan", plan_b}});
  const auto applied = changed(next, {{"applied-checksum", plans::checksum_of(plan_b)}});
  CHECK(overrides(applied));
  CHECK(overrides(changed(next, {}, "uid-2")));
  CHECK_FALSE(overrides(next));
  CHECK_FALSE(overrides(changed(applied, {{"drover-receipt", encode_receipt({"from a backup"})}})));
  CHECK_FALSE(overrides(changed(applied, {{"plan-state", ""}, {"failed-checksum", before.checksum}})));
}

TEST_CASE("success is never written without a status for every probe") {
  const auto done = after(claimed(pending_secret()), status_of(model::Outcome::succeeded));
  CHECK(done["plan-state"] == "succeeded");
  CHECK(done["applied-checksum"] == plans::checksum_of(plan_a));
  CHECK(done["probe-statuses"] == R"({"etcd":{"healthy":false,"successCount":0,"failureCount":0}})");
  CHECK(done["success-count"] == "1");
  CHECK(done["plan-revision"] == "1");
  CHECK(done["last-apply-time"] == "Mon Jan  5 12:00:03 UTC 2026");
}

TEST_CASE("a result is dropped once the Secret stands for something else") {
  const auto running = claimed(pending_secret());
  for (const auto& secret : {changed(running, {{"plan", plan_b}}), changed(running, {{"plan-state", "pending"}})}) {
    CHECK(after(secret, status_of(model::Outcome::succeeded)).data == secret.data);
  }
  CHECK(with_result(running, "second", status_of(model::Outcome::succeeded)).secret.data == running.data);
}

TEST_CASE("writing the same result again changes nothing") {
  for (const auto& [outcome, name] : enumerators<model::Outcome>()) {
    for (const auto& start : {claimed(pending_secret()), secret_with({{"plan", plan_a}})}) {
      auto status = status_of(outcome, 1);
      status.outputs["a"] = "text";
      status.periodic["list"] = {.standard_output = "x", .last_success = status.finished};
      const auto once = after(start, status);
      CHECK_MESSAGE(after(once, status).data == once.data, outcome);
      CHECK(once.data.contains("plan-state") == start.data.contains("plan-state"));
    }
  }
}

TEST_CASE("a plan stays in-progress while it has retries left") {
  const auto retrying = after(claimed(pending_secret()), status_of(model::Outcome::retrying, 2));
  CHECK(retrying["plan-state"] == "in-progress");
  CHECK(retrying["failure-count"] == "2");
  CHECK(after(retrying, status_of(model::Outcome::running, 2)).data == retrying.data);
  CHECK(claimed(changed(retrying, {{"plan-state", "pending"}}))["failed-checksum"] == "");
}

TEST_CASE("a held or invalid plan counts as failed at Rancher's threshold") {
  const struct {
    const char* threshold;
    const char* max_failures;
    std::string count;
  } cases[] = {{"", "", "1"}, {"1", "-1", "1"}, {"5", "5", "5"}, {"-1", "3", "3"}};
  for (const auto& test : cases) {
    for (const auto outcome : {model::Outcome::held, model::Outcome::failed}) {
      const auto secret = changed(claimed(pending_secret()),
                                  {{"failure-threshold", test.threshold}, {"max-failures", test.max_failures}});
      const auto held = after(secret, status_of(outcome));
      CHECK(held["plan-state"] == "failed");
      CHECK(held["failed-checksum"] == plans::checksum_of(plan_a));
      CHECK(held["failure-count"] == test.count);
      const auto approved = after(held, status_of(model::Outcome::running));
      CHECK(approved["plan-state"] == "in-progress");
      CHECK(approved["failed-checksum"] == "");
    }
  }
}

TEST_CASE("output that does not fit is left out whole, largest first") {
  auto status = status_of(model::Outcome::succeeded);
  status.outputs = {{"large", random_hex(2 * limits::mib)}, {"small", "kept"}};
  status.periodic["list"].standard_output = "kept too";
  status.periodic["of an earlier plan"].standard_output = "purged";
  const auto write = with_result(claimed(pending_secret()), "first", status);
  CHECK(write.left_out == std::vector<std::string>{"large"});
  CHECK(decode_outputs(write.secret["applied-output"]) == Outputs{{"small", "kept"}});
  CHECK(decode_periodic(write.secret["applied-periodic-output"]) ==
        PeriodicStatuses{{"list", {.standard_output = "kept too"}}});
}

TEST_CASE("drover-status is bounded, and counting is no change") {
  model::NodeState state{.stage = model::Stage::starting, .plan = "9f2c"};
  const auto saying = [&](const std::string& summary) {
    state.findings = {model::make_finding(faults::probe::failing, summary)};
    return encode_status(state);
  };
  CHECK(same_status(saying("failed 9 times"), saying("failed 10 times")));
  CHECK_FALSE(same_status(saying("refused"), saying("timed out")));
  CHECK_FALSE(same_status(saying("refused"), ""));

  state.findings.resize(100, model::make_finding(faults::host::disk_full, std::string(5000, '"')));
  const auto long_one = encode_status(state);
  CHECK(long_one.size() <= status_key_bytes);
  CHECK(json::array_at(must(json::parse_object(long_one)), "findings").front().at("id") == "probe.failing");
}

TEST_CASE("a status that never settles is written four times a minute") {
  StatusPace pace;
  const StatusPace::Instant start;
  int writes = 0;
  for (auto now = start; (now += pace.delay(now, now)) < start + 10min; ++writes) pace.spend(now);
  CHECK(writes == 4 + 40);
}

TEST_CASE("the cause has at most 200 characters, no secret, and no command that is cut short") {
  const auto line_for = [](const std::string& summary, const std::string& command) {
    auto finding = model::make_finding(faults::kubelet::bad_flag, summary);
    finding.steps = {{.text = "Move it aside.", .command = command}, {.text = "Restart."}};
    return encode_cause({.findings = {finding}});
  };
  CHECK(line_for("It exits.", "mv a b") == "~ drover: kubelet.bad-flag: It exits. Move it aside. Run: mv a b");
  const auto wordy = line_for("It says\ntoken=abcdefghijklmnop " + std::string(300, 'x'), "mv a b");
  CHECK(wordy.size() <= cause_characters);
  CHECK(wordy.ends_with("… Move it aside. Run: mv a b"));
  CHECK(wordy == Has{"It says token=[redacted]"});
  CHECK(line_for("It exits.", "rm -r /" + std::string(200, 'x'))
            .ends_with("It exits. Move it aside. Run drover why on the node."));
  auto finding = model::make_finding(faults::kubelet::bad_flag, std::string(100, 'x'));
  finding.steps = {{.text = "Correct the argument " + std::string(200, 'y')}};
  CHECK(encode_cause({.findings = {finding}}).size() <= cause_characters);
  CHECK(encode_cause({.findings = {finding}}) == Has{"x… Correct the argument yyy"});
  finding.steps = {{.text = "Remove it (rm -r /" + std::string(200, 'y') + ")."}};
  CHECK(encode_cause({.findings = {finding}}).ends_with("Remove it"));
  CHECK(encode_cause({}).empty());
}

TEST_CASE("an empty Secret suggests a missing role unless its labels rule that out") {
  const auto why = [](const std::vector<std::string>& labels) {
    auto secret = secret_with({});
    auto& all = secret.envelope["metadata"].as_object()["labels"].emplace_object();
    for (const auto& label : labels) all["rke.cattle.io/" + label] = "true";
    return why_no_plan(secret, "fleet-default/m").value_or(model::Finding());
  };
  const auto server = why({"etcd-role", "control-plane-role"});
  CHECK(server.code == "cluster.role-missing");
  CHECK(server.confidence == model::Confidence::likely);
  CHECK(server.summary == Has{"no worker machine"});
  // A second etcd machine has the same Secret while it waits for the first.
  CHECK(server.summary == Has{"only waits its turn"});
  CHECK(server.steps.front().text == Has{"Read the cluster's status in Rancher"});
  CHECK_FALSE(why({"etcd-role", "control-plane-role", "worker-role"}).blocking());
  CHECK(why({"etcd-role", "init-node"}).code == "cluster.waiting-turn");
  for (const auto* role : {"worker-role", "control-plane-role"}) {
    CHECK(why({role}).code == "cluster.waiting-turn");
    CHECK_FALSE(why({role}).blocking());
  }
  CHECK(why({"etcd-role", "machine-namespace"}) == model::Finding());
  CHECK(why_no_plan(std::nullopt, "fleet-default/m").value_or(model::Finding()).code == "plan.secret-missing");
}

}  // namespace
}  // namespace drover::rancher
