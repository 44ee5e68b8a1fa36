// Remedies whose branch, or whose words, depend on the host.
#include <algorithm>

#include "base/text.hpp"
#include "diagnose/engine.hpp"
#include "diagnose/host_facts.hpp"
#include "support/testing.hpp"

namespace drover::diagnose {
namespace {

using testing::Has;

constexpr const char* two_members = "one-1f=https://192.0.2.5:2380 two-2e=https://192.0.2.6:2380";

model::Finding judged_as(const Facts& facts, const model::Fault& fault) {
  const auto findings = judge(facts).findings;
  const auto found = std::ranges::find(findings, Code(fault), &model::Finding::code);
  REQUIRE(found != findings.end());
  return *found;
}

// One on each line.
std::string commands_for(const Facts& facts, const model::Fault& fault) {
  std::string commands;
  for (const auto& step : judged_as(facts, fault).steps) commands += step.command.empty() ? "" : step.command + "\n";
  return commands;
}

Facts member_that_logs(const model::Fault& fault, model::Details details = {}) {
  auto facts = well_server();
  stall(facts);
  facts.runtime.has_etcd_data = true;
  facts.logs.matches = {{.code = fault, .component = component::etcd, .details = std::move(details), .count = 1}};
  return facts;
}

Facts moved_member(const char* members) {
  return member_that_logs(faults::etcd::not_a_member,
                          {{"members", members}, {"address", "one-1f=https://192.0.2.9:2380"}});
}

TEST_CASE("a server is told to set its data aside only if it has another server to join") {
  for (auto facts : {moved_member(two_members), member_that_logs(faults::etcd::data_corrupt)}) {
    const auto& fault = model::fault_of(facts.logs.matches[0].code);
    CAPTURE(fault.code);
    CHECK_FALSE(commands_for(facts, fault) == Has{"server/db"});
    CHECK(judged_as(facts, fault).remedy() == Has{"found a second, empty cluster"});
    facts.host.addresses = {"192.0.2.9"};
    set(facts, "server", "https://192.0.2.9:9345");
    CHECK_FALSE(commands_for(facts, fault) == Has{"server/db"});
    set(facts, "server", "https://192.0.2.6:9345");
    CHECK(commands_for(facts, fault) ==
          Has{"kubectl delete node one --ignore-not-found\nmv /var/lib/rancher/rke2/server/db/etcd "});
    facts.agent = {.drover = true, .unit = "drover.service"};
    CHECK(commands_for(facts, fault)
              .ends_with(
                  "-killall.sh\nsystemctl stop drover.service\ndrover-hub node remove one\ndrover leave --purge\n"));
  }
}

TEST_CASE("a member that has moved is told its old address, and is reset only if it is alone") {
  const auto& fault = faults::etcd::not_a_member;
  CHECK(judged_as(moved_member(two_members), fault).steps[0].text == Has{"192.0.2.5"});
  CHECK_FALSE(commands_for(moved_member(two_members), fault) == Has{"cluster-reset"});
  CHECK(commands_for(moved_member("one-1f=https://192.0.2.5:2380"), fault) == Has{"cluster-reset"});
}

TEST_CASE("a reset follows a stop and a copy, clears server:, and has the unit's own flags") {
  auto facts = well_server();
  facts.runtime.name = "k3s";
  facts.runtime.unit = "k3s.service";
  facts.runtime.data_dir = "/my data";
  facts.runtime.program = "/opt/bin/k3s";
  facts.runtime.config = {{"node-ip", "192.0.2.5", "/etc/systemd/system/k3s.service"}};
  facts.runtime.etcd.has_leader = false;
  CHECK(commands_for(facts, faults::etcd::no_quorum) ==
        "systemctl stop k3s.service && cp -a '/my data'/server /var/lib/k3s-server-backup-$(date +%s)\n"
        "/opt/bin/k3s server --cluster-reset --server= --data-dir='/my data' --node-ip=192.0.2.5\n"
        "systemctl start --no-block k3s.service\n");
  facts.runtime.etcd.learner = true;
  CHECK(commands_for(facts, faults::etcd::no_quorum).empty());
}

TEST_CASE("a lost quorum that only a log suggests gets no reset") {
  auto facts = member_that_logs(faults::etcd::no_quorum);
  facts.logs.matches[0].weight = Weight::likely;
  CHECK(commands_for(facts, faults::etcd::no_quorum).empty());
}

TEST_CASE("no log line leads to the uninstaller") {
  CHECK_FALSE(judged_as(member_that_logs(faults::runtime::stale_data), faults::runtime::stale_data).remedy() ==
              Has{"ninstall"});
}

TEST_CASE("the token of a managed cluster is not changed for one host's sake") {
  for (const auto& fault : {faults::runtime::stale_data, faults::runtime::token_mismatch}) {
    auto facts = member_that_logs(fault);
    CHECK(commands_for(facts, fault) == Has{"systemctl restart"});
    facts.agent.drover = true;
    CHECK(judged_as(facts, fault).remedy() == Has{"do not change it"});
    CHECK_FALSE(commands_for(facts, fault) == Has{"drover-hub apply"});
  }
}

TEST_CASE("a renamed etcd server is told to delete neither of its Nodes") {
  auto facts = well_server();
  facts.host.hostname = "other";
  CHECK(judged_as(facts, faults::node::name_changed).remedy() == Has{"delete neither"});
  facts.runtime.server = false;
  CHECK_FALSE(judged_as(facts, faults::node::name_changed).remedy() == Has{"delete neither"});
}

TEST_CASE("a restart renews a certificate that the cluster's CA signed, and never a CA") {
  auto facts = well_server();
  facts.runtime.certificates = {{"/t/kube-scheduler.crt", "kube-scheduler", {}, noon - 1h}};
  CHECK(commands_for(facts, faults::runtime::cert_expired) ==
        "date -u\nsystemctl restart --no-block rke2-server.service\n");
  facts.runtime.certificates.push_back({"/t/server-ca.crt", "rke2-server-ca@1", {}, noon - 1h});
  CHECK(commands_for(facts, faults::runtime::cert_expired) == "date -u\n");
}

TEST_CASE("a stopped first server whose data is gone is not told to start") {
  auto facts = well_server();
  facts.runtime.state->active_state = "inactive";
  facts.runtime.certificates = {{"/d/server/tls/etcd/server-client.crt", "etcd", {}, noon + 9000h}};
  CHECK(commands_for(facts, faults::runtime::stopped).empty());
  facts.runtime.has_etcd_data = true;
  CHECK(commands_for(facts, faults::runtime::stopped) == Has{"enable --now"});
  facts.runtime.etcd_removed = true;
  CHECK(commands_for(facts, faults::runtime::stopped).empty());
}

TEST_CASE("a default route goes on the node's own interface, and on a dummy one only where it has none") {
  const auto& fault = faults::net::no_default_route;
  auto facts = well_server();
  facts.host.routes = {{{"172.17.0.0/16", "docker0"}, {"10.42.0.0/24", "cni0"}, {"fe80::/64", "eth0"}}};
  CHECK(commands_for(facts, fault) == Has{"type dummy"});
  facts.host.routes->push_back({"fd00::/64", "eth0"});
  CHECK(commands_for(facts, fault).empty());
  facts.host.routes->push_back({"192.0.2.0/24", "eth0"});
  CHECK(commands_for(facts, fault) == "ip route add default dev eth0 metric 1000\n");
  facts.host.routes->push_back({"198.51.100.0/24", "eth1"});
  CHECK(commands_for(facts, fault).empty());
}

TEST_CASE("a port that a cluster's etcd holds gets no command that stops it") {
  auto facts = well_server();
  stall(facts);
  facts.host.listeners = {{2379, "tcp", {7, "etcd", "/bin/etcd", "/etcd.service"}}};
  CHECK(commands_for(facts, faults::host::port_in_use) == "ps -ww -o unit,args -p 7\n");
}

TEST_CASE("an etcd server whose Node is not linked is told to delete no Node") {
  auto facts = well_server();
  under_rancher(facts);
  CHECK(judged_as(facts, faults::node::not_linked).remedy() == Has{"delete neither"});
  CHECK_FALSE(commands_for(facts, faults::node::not_linked) == Has{"delete"});
}

TEST_CASE("a full quota is doubled where it is set, also if only the log tells of it") {
  auto facts = member_that_logs(faults::etcd::no_space);
  set(facts, "etcd-arg", "quota-backend-bytes=9000000000");
  facts.runtime.etcd.quota_bytes = 9'000'000'000;
  CHECK(judged_as(facts, faults::etcd::no_space).remedy() ==
        Has{"quota-backend-bytes=18000000000 to etcd-arg in /etc/rancher/rke2/config.yaml"});
}

TEST_CASE("an alarm that an old etcd pod has raised again is cleared before Rancher waits for a healthy server") {
  const auto steps_under = [](const char* manager, const char* runtime) {
    return to_string(model::fill_in(faults::etcd::no_space.remedy, {{"manager", manager}, {"runtime", runtime}}));
  };
  for (const auto* manager : {"rancher", "hub", "none"}) {
    const auto steps = steps_under(manager, "rke2");
    REQUIRE(steps == Has{"once more"});
    CHECK((steps.find("once more") < steps.find("to etcd-arg")) == (std::string_view(manager) == "rancher"));
    CHECK_FALSE(steps_under(manager, "k3s") == Has{"once more"});
  }
}

TEST_CASE("an inotify limit is never lowered") {
  auto facts = well_server();
  facts.host.exhausted_inotify_limit = "max_user_instances";
  facts.host.sysctls["fs.inotify.max_user_instances"] = "10000";
  CHECK(commands_for(facts, faults::host::inotify_limit) == Has{"sysctl -w fs.inotify.max_user_instances=20000\n"});
}

TEST_CASE("the host's own paths replace those that a log's wording suggests") {
  auto facts = member_that_logs(faults::runtime::containerd_failed, {{"data_dir", "/var/lib/rancher/rke2"}});
  facts.runtime.data_dir = "/data";
  CHECK(commands_for(facts, faults::runtime::containerd_failed) ==
        "tail -n 50 /data/agent/containerd/containerd.log\n");
}

TEST_CASE("a finding is fixable only on a live host, and not if a secret had to be taken out of its command") {
  auto facts = well_server();
  facts.runtime.state->active_state = "inactive";
  CHECK_FALSE(judged_as(facts, faults::runtime::stopped).fixable);
  facts.live = true;
  CHECK(judged_as(facts, faults::runtime::stopped).fixable);
  facts.redactor.add("rke2-server");
  CHECK_FALSE(judged_as(facts, faults::runtime::stopped).fixable);
}

}  // namespace
}  // namespace drover::diagnose
