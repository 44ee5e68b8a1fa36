// What the rules come to together: when a wait blocks, the stage, causes and symptoms, and obstacles to an install.
#include "diagnose/engine.hpp"

#include <algorithm>

#include "diagnose/host_facts.hpp"
#include "model/stage.hpp"
#include "support/testing.hpp"

namespace drover::diagnose {
namespace {

using testing::Has;

bool blocks(const Facts& facts) {
  return std::ranges::any_of(judge(facts).findings, &model::Finding::blocking);
}

}  // namespace

TEST_CASE("a node that is well has no finding, whatever its logs once said") {
  auto facts = well_server();
  facts.logs.matches = {
      {.code = faults::runtime::token_mismatch, .component = component::runtime, .count = 9, .fatal = true}};
  facts.logs.last_errors = {{.component = component::kubelet, .line = "command failed", .fatal = true}};
  CHECK(judge(facts).findings.empty());
  CHECK(judge(Facts()).findings.empty());
}

TEST_CASE("what was logged before this start does not count") {
  auto facts = well_server();
  stall(facts);
  facts.runtime.state->started = noon - 70s;
  facts.logs.last_errors = {
      {.component = component::runtime, .line = "leaderelection lost", .time = noon - 80s, .fatal = true}};
  CHECK_FALSE(blocks(facts));
  facts.logs.last_errors[0].time = noon - 5s;
  CHECK(blocks(facts));
}

TEST_CASE("no state on the way of a healthy start blocks") {
  auto facts = well_server();
  under_rancher(facts);
  under_drover(facts, model::Stage::starting, 90s);
  stall(facts);
  facts.runtime.state->started = noon - 90s;
  facts.agent.state->probes[0].last.healthy = false;
  facts.node = {.name = "one", .exists = false};
  CHECK_FALSE(blocks(facts));
  CHECK(judge(facts).stage.detail == "Node one is not registered yet");

  facts = well_server();
  under_rancher(facts);
  under_drover(facts, model::Stage::linking, 90s);
  not_ready(facts, "NetworkReady=false", 100s);
  facts.node.taints = {"node.cloudprovider.kubernetes.io/uninitialized"};
  CHECK_FALSE(blocks(facts));
  CHECK(judge(facts).stage.detail == "Node one is not Ready yet");

  facts.node.conditions[0].status = "True";
  CHECK_FALSE(blocks(facts));
  CHECK(judge(facts).stage.detail == "Node one is not linked to its Machine yet");
  facts.node.machine = "custom-1";
  CHECK(judge(facts).stage.stage == model::Stage::ready);
}

TEST_CASE("a start is timed from the end of its pulls") {
  auto facts = well_server();
  stall(facts);
  facts.runtime.state->started = noon - 12min;
  SUBCASE("with no agent") {}
  SUBCASE("under drover") {
    under_drover(facts, model::Stage::starting, 12min);
    facts.agent.state->probes[0].last.healthy = false;
  }
  facts.logs.sources = {{.name = "rke2-server.service", .pulls_end = noon + 8min}};
  const auto findings = judge(facts).findings;
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].summary == Has{"pulling or importing"});
  CHECK_FALSE(findings[0].blocking());

  facts.logs.sources[0].pulls_end = noon - 4min;
  CHECK(judge(facts).findings.empty());
  facts.logs.sources[0].pulls_end = noon - 6min;
  CHECK(blocks(facts));

  facts.logs.sources[0].pulls_end = noon + 8min;
  facts.runtime.state->restarts = 1;
  CHECK(blocks(facts));
}

TEST_CASE("a condition of the Node is timed from its own start, and not from the stage's") {
  auto facts = well_server();
  under_drover(facts, model::Stage::starting, 4min);
  not_ready(facts, "NetworkReady=false", 20s);
  CHECK_FALSE(blocks(facts));
  not_ready(facts, "NetworkReady=false", 200s);
  CHECK(blocks(facts));
}

TEST_CASE("where Rancher's plan has no probes, the stage follows from the runtime and the Node") {
  auto facts = well_server();
  under_rancher(facts);
  under_drover(facts, model::Stage::ready, 30s);
  facts.node.machine = "custom-1";
  facts.agent.planned_probes.clear();
  facts.agent.state->probes.clear();
  CHECK(judge(facts).stage.stage == model::Stage::ready);
  not_ready(facts, "NetworkReady=false", 100s);
  CHECK(judge(facts).stage.stage == model::Stage::linking);
  facts.runtime.health = {{.name = "kubelet"}};
  CHECK(judge(facts).stage.stage == model::Stage::starting);

  facts.runtime.state->active_state = "inactive";
  facts.runtime.health.clear();
  facts.node = {.name = "one"};
  facts.agent.state->stage = model::Stage::stopped;
  CHECK(judge(facts).stage.stage == model::Stage::stopped);
  CHECK_FALSE(blocks(facts));
  facts.agent.state->plan.clear();  // so no plan has stopped it
  CHECK(judge(facts).findings.at(0).code == "runtime.stopped");
}

TEST_CASE("a unit that stays stopped is still the cause when the probes begin to fail") {
  auto facts = well_server();
  under_drover(facts, model::Stage::starting, 1s);
  facts.runtime.state->active_state = "inactive";
  facts.runtime.health.clear();
  facts.agent.state->probes[0].last.healthy = false;
  CHECK_FALSE(blocks(facts));
  facts.agent.was_ready = true;
  CHECK(judge(facts).findings.at(0).code == "runtime.stopped");
}

TEST_CASE("a node without an API server of its own is not waited on for a Node") {
  auto facts = well_server();
  under_drover(facts, model::Stage::linking, 1s);
  facts.node = {.name = "one"};
  CHECK(judge(facts).stage.detail == Has{"no API server"});
  set(facts, "disable-apiserver", "true");
  CHECK(judge(facts).stage.stage == model::Stage::ready);
}

TEST_CASE("nm-cloud-setup holds an install only for a release that is known to refuse it") {
  auto facts = well_server();
  facts.before_install = facts.host.nm_cloud_setup = true;
  facts.runtime.state.reset();
  for (const char* version : {"v1.31.14+rke2r2", "v1.32.10+rke2r1", "v1.33.6-rke2r1", "v1.34.2"}) {
    facts.runtime.version = version;
    CHECK_MESSAGE(obstacles_in(judge(facts)).size() == 1, facts.runtime.version);
  }
  for (const char* version :
       {"v1.32.11+rke2r1", "v1.33.7-rke2r1", "v1.34.3", "v1.34.10+rke2r1", "v1.35.0+rke2r1", ""}) {
    facts.runtime.version = version;
    CHECK_MESSAGE(obstacles_in(judge(facts)).empty(), facts.runtime.version);
  }
  facts.runtime.name = "k3s";
  facts.runtime.version = "v1.31.1+k3s1";
  CHECK(obstacles_in(judge(facts)).empty());
  facts.runtime.unit_refuses_cloud_setup = true;
  CHECK(obstacles_in(judge(facts)).size() == 1);
}

TEST_CASE("a kubelet that answers between two exits is still blocked") {
  auto facts = well_server();
  set(facts, "node-label", "node-role.kubernetes.io/worker=true");
  under_drover(facts, model::Stage::starting, 2s);
  facts.agent.state->probes = {{.last = {"kubelet", true}, .since = noon}};
  CHECK_FALSE(blocks(facts));
  facts.agent.state->probes[0].last.healthy = false;
  CHECK(blocks(facts));
}

TEST_CASE("a kubelet that answers between two exits keeps its remedy, which has no restart") {
  auto facts = well_server();
  set(facts, "kubelet-arg", "cpu-manager-policy=static");
  set(facts, "kubelet-arg", "reserved-cpus=0");
  facts.runtime.kubelet.checkpoint_policy = "none";
  under_drover(facts, model::Stage::starting, 2s);
  const auto remedy = [&] {
    const auto findings = judge(facts).findings;
    const auto found = std::ranges::find(findings, "kubelet.cpu-checkpoint", &model::Finding::id);
    REQUIRE(found != findings.end());
    return found->remedy();
  };
  facts.agent.state->probes = {{.last = {"kubelet", true}, .since = noon}};
  CHECK(remedy() == Has{"systemctl restart"});
  facts.agent.state->probes[0].last.healthy = false;
  const auto while_answering = remedy();
  CHECK_FALSE(while_answering == Has{"systemctl restart"});
  stall(facts);
  CHECK(remedy() == while_answering);
}

TEST_CASE("what would stop the next start is a warning while all runs") {
  auto facts = well_server();
  set(facts, "node-label", "node-role.kubernetes.io/worker=true");
  facts.host.nm_cloud_setup = true;
  facts.runtime.unit_refuses_cloud_setup = true;
  CHECK(judge(facts).findings.size() == 3);
  CHECK_FALSE(blocks(facts));
}

TEST_CASE("a flaw in the runtime's files blocks only once the runtime fails") {
  auto facts = well_server();
  SUBCASE("its program") {
    facts.runtime.denials = {{"/bin/rke2", "mode", "0644"}};
  }
  SUBCASE("its data") {
    facts.runtime.denials = {{"/var/lib/kubelet", "immutable"}};
  }
  SUBCASE("its database") {
    facts.runtime.name = "k3s";
    facts.runtime.sqlite_header_damaged = true;
  }
  CHECK(judge(facts).findings.size() == 1);
  CHECK_FALSE(blocks(facts));
  stall(facts);
  facts.runtime.state->started = noon - 30s;
  CHECK_FALSE(blocks(facts));
  facts.runtime.state->restarts = 1;
  CHECK(blocks(facts));
}

TEST_CASE("a file system's errors block only once it takes no writes, and explain why it is read-only") {
  auto facts = well_server();
  facts.host.disks[0].errors = 3;
  CHECK_FALSE(blocks(facts));
  facts.host.disks[0].read_only = true;
  CHECK(judge(facts).findings.at(1).caused_by == "host.disk-errors//var");
}

TEST_CASE("a symptom is listed under its cause, and reported findings among the rest") {
  auto facts = well_server();
  under_drover(facts, model::Stage::failed, 1s);
  facts.host.disks[0].free_bytes = 0;
  facts.reported = {model::make_finding(faults::plan::instruction_failed, "install: exit code 1")};
  const auto findings = judge(facts).findings;
  REQUIRE(findings.size() == 2);
  CHECK(findings[1].caused_by == "host.disk-full//var");
}

TEST_CASE("only what is certain to fail is an obstacle, and it can be skipped") {
  auto facts = well_server();
  facts.before_install = true;
  facts.runtime.state = {.load_state = "not-found"};
  facts.host.firewalls = {"ufw"};
  facts.host.disks[0].free_bytes = 100 * limits::mib;
  const auto obstacles = obstacles_in(judge(facts));
  REQUIRE(obstacles.size() == 1);
  CHECK(obstacles[0].code == "host.disk-full");
  facts.agent.skipped_checks = {"host.disk-full"};
  CHECK(obstacles_in(judge(facts)).empty());
}

}  // namespace drover::diagnose
