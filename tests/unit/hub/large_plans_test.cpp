#include <algorithm>

#include <fmt/format.h>

#include "hub/api/apply_check.hpp"
#include "hub/fleet/delivery.hpp"
#include "hub/ops/batching.hpp"
#include "quiet_hub.hpp"
#include "support/testing.hpp"

namespace drover::hub {
namespace {

using testing::error_of;
using testing::Has;
using testing::must;

std::string with_ca(char letter, std::size_t bytes = 8000) {
  return fmt::format("registries: {{configs: {{r.test: {{caBundle: '-----BEGIN {}'}}}}}}\n",
                     std::string(bytes, letter));
}

std::string text_as_sent(const Rendered& plan) {
  const auto message = model::encode(model::PlanOffer{.plan = plan.own});
  const auto parts = with_shared_files(message, *plan.shared);
  return std::get<model::PlanOffer>(must(model::decode(fmt::format("{}{}{}", parts[0], parts[1], parts[2])))).plan;
}

// Two servers and two workers, which have all joined with one large file.
struct SharingHub : QuietHub {
  NodePtr first;
  NodePtr second;

  SharingHub() {
    apply(with_ca('a'));
    two_servers();
    come_up(first = add("w1", {.worker = true}));
    come_up(second = add("w2", {.worker = true}));
  }

  std::int64_t stored(const char* query) {
    must(hub.store.flush_now());
    return must(hub.store.read_now({query})).front().integer(0);
  }
  std::int64_t stored_sets() { return stored("SELECT count(*) FROM shared_files"); }

  void change_database(Statement statement) {
    hub.store.write(std::move(statement));
    must(hub.store.flush_now());
  }

  void give_desired_plan(const NodePtr& node) {
    hub.fleet.update(*node, [](Node& changed) {
      changed.stored.given = must(changed.desired.plan);
      changed.stored.delivery = new_delivery(*changed.stored.given);
    });
  }
};

TEST_CASE_FIXTURE(QuietHub, "a plan with shared files is sent and summed as the whole plan, whatever its texts hold") {
  const std::string awkward = "],\"runtime\":],\\\"runtime\\\": [\xC3\xBC\n],";
  const plans::Plan plan{.downloads = {{awkward, std::string(64, 'a'), "/" + awkward}},
                         .files = {{awkward, "own"}, {"/a" + awkward, std::string(9000, '\xFF')}, {awkward, awkward}},
                         .runtime = plans::Runtime{"rke2", "agent", awkward},
                         .instructions = {{.name = awkward, .command = "true"}}};
  const auto rendered = hub.fleet.ready_to_send(plan);
  REQUIRE(rendered->shared);
  CHECK(text_as_sent(*rendered) == plans::serialize(plan));
  CHECK(rendered->checksum == plans::checksum_of(plans::serialize(plan)));
  CHECK(must(rendered->whole()) == plan);
  CHECK(rendered->paths() == std::vector{awkward, "/a" + awkward, awkward});
}

TEST_CASE_FIXTURE(SharingHub, "shared files are held once, for as long as a node's plan has them") {
  REQUIRE(first->stored.given->shared);
  CHECK(first->stored.given->shared == second->stored.given->shared);
  CHECK(stored_sets() == 1);
  const std::weak_ptr earlier = first->stored.given->shared;

  hub.fleet.set_paused(true);
  apply(with_ca('b'));
  reconciler.round();
  CHECK(stored_sets() == 1);
  for (const auto& node : hub.fleet.nodes()) {
    give_desired_plan(node);
    CHECK(stored_sets() == (node == second ? 1 : 2));
  }
  CHECK(earlier.expired());

  for (const auto& node : std::vector(hub.fleet.nodes())) {
    CHECK(stored_sets() == 1);
    hub.fleet.remove(node);
  }
  CHECK(stored_sets() == 0);
}

TEST_CASE_FIXTURE(SharingHub, "after a restart the plans are the same, and still keep their shared files stored") {
  must(hub.store.flush_now());
  Hub again;
  must(again.load(folder / "hub.db"));
  const auto loaded = must(again.fleet.find("w1"));
  CHECK(text_as_sent(*loaded->stored.given) == text_as_sent(*first->stored.given));
  CHECK(loaded->stored.given->shared == must(again.fleet.find("w2"))->stored.given->shared);
  Reconciler(again).round();
  CHECK(loaded->has_desired_plan());
  again.fleet.remove(loaded);
  must(again.store.flush_now());
  CHECK(stored_sets() == 1);
}

TEST_CASE_FIXTURE(SharingHub, "a hub does not start with shared files that are damaged or missing") {
  change_database({"UPDATE shared_files SET files = replace(files, 'YWFh', 'YmJi')"});
  CHECK(error_of(Hub().load(folder / "hub.db")).message == Has{"do not match their sum"});
  change_database({"DELETE FROM shared_files"});
  CHECK(error_of(Hub().load(folder / "hub.db")).message == Has{"shared files are missing"});
}

TEST_CASE_FIXTURE(SharingHub, "a plan that was stored whole is split at the start, unless that would alter a byte") {
  const auto usual = text_as_sent(*first->stored.given);
  const auto spaced = " " + text_as_sent(*second->stored.given);
  change_database({"DELETE FROM deliveries"});
  change_database({"DELETE FROM shared_files"});
  change_database({"INSERT INTO deliveries (node, id, plan) VALUES (?, ?, ?), (?, 'd2', ?)",
                   {first->stored.id, first->stored.delivery, usual, second->stored.id, spaced}});
  for (int start = 0; start < 2; ++start) {
    Hub again;
    must(again.load(folder / "hub.db"));
    must(again.store.flush_now());
    const auto& split = must(again.fleet.find("w1"))->stored;
    REQUIRE(split.given->shared);
    CHECK(text_as_sent(*split.given) == usual);
    CHECK(split.delivery == first->stored.delivery);
    CHECK(must(again.fleet.find("w2"))->stored.given->own == spaced);
    CHECK(must(again.store.read_now({"SELECT node FROM deliveries WHERE shared != ''"})).size() == 1);
  }
}

TEST_CASE_FIXTURE(SharingHub, "a round that has rendered in slices decides nothing, and the next one does") {
  // Hashing alone takes many slices.
  for (int number = 0; number < 60; ++number) connect(fmt::format("more{}", number), {.worker = true});
  const auto has_new_plan = [](const NodePtr& node) { return node->has_desired_plan(); };
  apply(with_ca('b', 900'000));
  CHECK_FALSE(run_to_end(reconciler.round_or_render()));
  CHECK(std::ranges::none_of(hub.fleet.nodes(), has_new_plan));
  CHECK(hub.operations.open().empty());

  CHECK(run_to_end(reconciler.round_or_render()));
  CHECK(run_to_end(reconciler.round_or_render()));
  CHECK(has_new_plan(must(hub.fleet.find("s1"))));
  CHECK_FALSE(has_new_plan(first));
}

TEST_CASE_FIXTURE(QuietHub, "of many workers that may restart at once, those put off are untouched until their round") {
  two_servers();
  std::vector<NodePtr> workers;
  workers.reserve(230);
  for (int number = 0; number < 230; ++number) workers.push_back(connect(fmt::format("w{}", number), {.worker = true}));
  const auto with_plan = [&] {
    return std::ranges::count_if(workers, [](const NodePtr& node) { return node->has_desired_plan(); });
  };
  reconciler.round();
  CHECK(with_plan() == 200);
  reconciler.round();
  for (const auto& node : workers) report_success(node);
  reconciler.round();

  apply(
      "upgradeStrategy: {workerConcurrency: 0}\n"
      "machineSelectorConfig: [{machineLabelSelector: {matchLabels: {rke.cattle.io/worker-role: 'true'}}, "
      "config: {kubelet-arg: [max-pods=50]}}]");
  const auto rollout = hub.operations.replace_rollout("Test", "test");
  const auto begun = [&] {
    return std::ranges::count_if(hub.operations.find(rollout)->jobs, [](const auto& job) { return job.second.begun; });
  };
  for (const auto expected : {200, 230}) {
    reconciler.round();
    CHECK(with_plan() == expected);
    CHECK(begun() == expected);
  }
}

TEST_CASE("no server is put off, nor a node that is being restored or has another effect") {
  namespace effect = ops::effect;
  ops::ClusterView view;
  for (const char* id : {"first", "server", "restored", "busy", "plain"}) {
    view.members.push_back({.id = id, .roles = {.etcd = view.members.size() == 1, .worker = true}});
  }
  std::vector<ops::Effect> effects{effect::GivePlan{0},
                                   effect::GivePlan{1},
                                   effect::GivePlan{.node = 2, .restores = true},
                                   effect::GivePlan{3},
                                   effect::SaveJob{1, {.node = "busy"}},
                                   effect::RunStep{1, 3},
                                   effect::GivePlan{4},
                                   effect::SaveJob{1, {.node = "plain"}}};
  CHECK(put_off_plans(effects, view, 1) == std::set<ops::NodeIndex>{4});
  REQUIRE(effects.size() == 6);
  CHECK(std::holds_alternative<effect::RunStep>(effects.back()));
}

TEST_CASE_FIXTURE(SharingHub, "a file is checked against the nodes as they are after the work ahead") {
  const auto next = definition_with(with_ca('a') +
                                    "machineSelectorConfig: [{machineLabelSelector: {matchLabels: {disk: new}}, "
                                    "config: {data-dir: /data}}]");
  ApplyCheck check(hub, *next);
  run_to_end(check.work_ahead());
  CHECK(must(check.outcome()).refusals.empty());
  CHECK(must(check.outcome()).report.changes.empty());

  hub.fleet.update(*second, [](Node& changed) { changed.stored.spec.labels["disk"] = "new"; });
  hub.fleet.remove(first);
  add("w3", {.worker = true});
  const auto [report, refusals] = must(check.outcome());
  REQUIRE(refusals.size() == 1);
  CHECK(refusals.front().message == Has{"data-dir"});
  REQUIRE(report.nodes.size() == 4);
  for (const auto& [name, effect] : report.nodes) {
    const auto expected = name == "w2" ? PlanEffect::hold : PlanEffect::none;
    CHECK(effect == expected);
  }
}

}  // namespace
}  // namespace drover::hub
