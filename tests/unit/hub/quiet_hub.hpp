// A hub with a cluster and no network. Its nodes are connected, and say what the test makes them say.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "hub/hub.hpp"
#include "hub/ops/reconciler.hpp"
#include "support/testing.hpp"

namespace drover::hub {

struct QuietHub {
  testing::TempDir folder;
  Hub hub;
  Reconciler reconciler{hub};

  QuietHub() {
    testing::must(hub.load(folder / "hub.db"));
    apply("");
  }

  static std::shared_ptr<Definition> definition_with(const std::string& more) {
    auto definition = testing::must(Definition::parse({"kubernetesVersion: v1.34.3+rke2r1\n" + more, "/cluster.yaml"}));
    definition->releases["amd64"] = ReleaseFiles{{"rke2.linux-amd64.tar.gz", "/v1/artifacts/a", std::string(64, 'a')}};
    return definition;
  }

  void apply(const std::string& more) { hub.planner.put_in_force(definition_with(more)); }

  NodePtr connect(const std::string& name, model::Roles roles) {
    auto node = hub.fleet.add(
        {.machine_id = name, .peer = name, .spec = {.roles = roles, .hostname = name, .architecture = "amd64"}});
    hub.fleet.update(*node, [](Node& changed) {
      auto& link = changed.observed.link = std::make_shared<Link>();
      link->greeted = changed.observed.reported = true;
      link->capabilities = {model::capability::downloads, model::capability::runtime};
    });
    return node;
  }

  NodePtr add(const std::string& name, model::Roles roles) {
    auto node = connect(name, roles);
    reconciler.round();
    return node;
  }

  void report_success(const NodePtr& node) {
    REQUIRE(node->stored.given);
    const auto plan = testing::must(node->stored.given->whole());
    hub.fleet.update(*node, [&](Node& changed) {
      changed.observed.result = model::PlanResult{.outcome = model::Outcome::succeeded};
      for (const auto& probe : plan.probes) changed.observed.probes[probe.name] = true;
    });
  }

  void come_up(const NodePtr& node) {
    report_success(node);
    reconciler.round();
  }

  std::vector<NodePtr> two_servers() {
    const auto first = add("s1", {.etcd = true, .control_plane = true});
    come_up(first);
    const auto second = add("s2", {.etcd = true, .control_plane = true});
    come_up(second);
    come_up(first);
    return {first, second};
  }
};

}  // namespace drover::hub
