// Each rule on facts where it fires, and on a look-alike where it must not.
#include <algorithm>

#include "diagnose/engine.hpp"
#include "diagnose/host_facts.hpp"
#include "model/stage.hpp"
#include "support/testing.hpp"

namespace drover::diagnose {
namespace {

using testing::Has;

void join(Facts& facts, Connection supervisor) {
  stall(facts);
  facts.supervisor = std::move(supervisor);
}

void ask(Facts& facts, Connection server) {
  server.url = "https://rancher.example.com";
  facts.servers = {std::move(server)};
}

void await_plan(Facts& facts, const std::vector<std::string>& labels) {
  facts.agent.secret = {.status = 200};
  for (const auto& label : labels) facts.agent.secret->labels["rke.cattle.io/" + label] = "true";
}

void silence_etcd(Facts& facts, const char* state) {
  facts.runtime.health[1].healthy = false;
  facts.runtime.etcd.silent = true;
  facts.host.listeners = {{2379, "tcp", {7, "etcd", "/bin/etcd", "/kubepods", state}}};
}

void damage_sqlite(Facts& facts) {
  stall(facts);
  facts.runtime.name = "k3s";
  facts.runtime.sqlite_header_damaged = true;
}

void lose_datastore(Facts& facts) {
  set(facts, "datastore-endpoint", "postgres://db/k3s");
  facts.datastore = {{.url = "db port 5432", .error = "refused"}};
}

struct RuleCase {
  const char* code;
  const char* says;
  void (*fault)(Facts&);
  void (*look_alike)(Facts&);  // applied after the fault
};

void check_cases(const std::vector<RuleCase>& cases) {
  for (const auto& [code, says, fault, look_alike] : cases) {
    const auto name = std::string(code) + ": " + says;
    CAPTURE(name);
    auto facts = well_server();
    fault(facts);
    const auto findings = judge(facts).findings;
    const auto found = std::ranges::find(findings, Code::received(code), &model::Finding::code);
    CHECK(found != findings.end());
    if (found == findings.end()) continue;
    CHECK(describe(*found) == Has{says});
    for (const char* placeholder : {"UNIT", "DATA_DIR", "RUNTIME", "PROGRAM", "NODE", "HOST", "SERVER", "PATH"})
      CHECK_FALSE(found->remedy() == Has{placeholder});
    CHECK(model::find_in_catalogue(code) != nullptr);
    // Only a stalled node's own probe may come before a warning.
    if (found->blocking() || findings.front().code != "probe.failing") CHECK(findings.front().code == code);
    CHECK(judge(testing::must(facts_from_json(to_json(facts)))).findings == findings);
    look_alike(facts);
    CHECK(std::ranges::count(judge(facts).findings, Code::received(code), &model::Finding::code) == 0);
  }
}

}  // namespace

// clang-format off
TEST_CASE("rules about the host") {
  check_cases({
      {"host.disk-full", "no room left", [](Facts& f) { f.host.disks[0].free_bytes = 4096; },
       [](Facts& f) { f.host.disks[0].free_bytes = 6 * gib; }},
      {"host.disk-full", "no inodes left", [](Facts& f) { f.host.disks[0].free_inodes = 0; },
       [](Facts& f) { f.host.disks[0].total_inodes = 0; }},
      {"host.disk-full", "DiskPressure", [](Facts& f) { f.node.conditions.push_back({"DiskPressure", "True"}); },
       [](Facts& f) { f.node.conditions.back().status = "False"; }},
      {"host.read-only", "remount,rw /var", [](Facts& f) { f.host.disks[0].read_only = true; },
       [](Facts& f) { f.host.disks[0].read_only = false, f.host.disks[0].noexec = true; }},
      {"host.noexec", "remount,exec /var", [](Facts& f) { f.host.disks[0].noexec = true; },
       [](Facts& f) { f.host.disks[0].runs_programs = false; }},
      {"host.out-of-memory", "oom-kill", [](Facts& f) { stall(f), f.runtime.state->result = "oom-kill"; },
       [](Facts& f) { f.runtime.state->result = "signal"; }},
      {"host.inotify-limit", "fs.inotify.max_user_watches=",
       [](Facts& f) { stall(f), f.host.exhausted_inotify_limit = "max_user_watches"; },
       [](Facts& f) { f.host.exhausted_inotify_limit = ""; }},
      {"host.port-in-use", "disable --now web.service",
       [](Facts& f) { stall(f), f.host.listeners = {{9345, "tcp", {7, "nginx", "/bin/nginx", "/web.service"}}}; },
       [](Facts& f) { f.host.listeners[0].owner.cgroup = "/kubepods.slice/cri-containerd-1.scope"; }},
      {"host.port-in-use", "do not stop it",
       [](Facts& f) { stall(f), f.host.listeners = {{2379, "tcp", {7, "etcd", "/bin/etcd", "/etcd.service"}}}; },
       [](Facts& f) { f.host.listeners[0].uses_data_dir = true; }},
      {"host.port-in-use", "kill 7", [](Facts& f) { stall(f), f.host.listeners = {{2379, "tcp", {7, "nc", "/bin/nc"}}}; },
       [](Facts& f) { set(f, "disable-etcd", "true"); }},
      {"host.port-in-use", "do not stop it",
       [](Facts& f) { stall(f), f.host.listeners = {{10257, "tcp", {7, "kube-controller", "/bin/kcm", "/"}}}; },
       [](Facts& f) { f.host.listeners[0].owner.executable.clear(); }},
      {"host.clock-skew", "3 hours behind",
       [](Facts& f) { ask(f, {.error_code = faults::tls::expired, .error = "not yet valid", .clock_ahead_seconds = -10800}); },
       [](Facts& f) { f.servers[0].clock_ahead_seconds = -20; }},
      {"host.clock-skew", "valid from",
       [](Facts& f) { stall(f), f.runtime.certificates = {{"/a.crt", "a", noon + 24h, noon + 48h}}; },
       [](Facts& f) { f.runtime.certificates[0].not_before = noon + 5s; }},
      {"host.cgroups", "cgroup_enable=memory",
       [](Facts& f) { stall(f), f.host.cgroup_controllers = {"cpu", "cpuset", "pids"}; },
       [](Facts& f) { f.host.cgroup_version = 0; }},
      {"host.cgroups", "cgroup v1",
       [](Facts& f) { stall(f), f.host.cgroup_version = 1, f.runtime.version = "v1.35.0+rke2r1"; },
       [](Facts& f) { set(f, "kubelet-arg", "fail-cgroupv1=false"); }},
      {"host.kernel-module", "modprobe overlay", [](Facts& f) { stall(f), f.host.unloadable_modules["overlay"] = "gone"; },
       [](Facts& f) { set(f, "snapshotter", "native"); }},
      {"host.rke2-rpm", "rke2-common", [](Facts& f) { stall(f), f.host.rke2_rpm = f.agent.rancher = true; },
       [](Facts& f) { f.agent.rancher = false; }},
      {"host.cis-prerequisites", "useradd",
       [](Facts& f) { stall(f), set(f, "profile", "cis"), f.host.has_etcd_account = false; },
       [](Facts& f) { f.runtime.server = false; }},
      {"host.cis-prerequisites", "sysctl -w kernel.panic=10",
       [](Facts& f) { stall(f), set(f, "profile", "cis"), f.host.sysctls["kernel.panic"] = "0"; },
       [](Facts& f) { set(f, "profile", "etcd"); }},
      {"host.selinux", "rke2-selinux", [](Facts& f) { stall(f), set(f, "selinux", "true"), f.host.selinux_enforcing = true; },
       [](Facts& f) { f.host.selinux_policy = true; }},
      {"host.selinux", "restorecon -v /opt/rke2",
       [](Facts& f) {
         stall(f), set(f, "selinux", "true"), f.host.selinux_enforcing = f.host.selinux_policy = true;
         f.runtime.program = "/opt/rke2", f.runtime.program_label = "system_u:object_r:bin_t:s0";
       },
       [](Facts& f) { f.runtime.program_label = "system_u:object_r:container_runtime_exec_t:s0"; }},
      {"host.fapolicyd", "rules.d", [](Facts& f) { stall(f), f.host.fapolicyd_running = true; },
       [](Facts& f) { f.host.fapolicyd_rule = true; }},
  });
}

TEST_CASE("rules about disks, files and datastores") {
  check_cases({
      {"host.disk-errors", "since it was last checked", [](Facts& f) { f.host.disks[0].errors = 1; },
       [](Facts& f) { f.host.disks[0].errors = 0; }},
      {"host.disk-errors", "no more writes", [](Facts& f) { f.host.disks[0].errors = 1, f.host.disks[0].read_only = true; },
       [](Facts& f) { f.host.disks[0].errors = 0; }},
      {"host.disk-errors", "emergency_ro", [](Facts& f) { f.host.disks[0].failure = "emergency_ro"; },
       [](Facts& f) { f.host.disks[0].failure = ""; }},
      {"host.file-permissions", "chmod 755 /bin/rke2", [](Facts& f) { stall(f), f.runtime.denials = {{"/bin/rke2", "mode", "0644"}}; },
       [](Facts& f) { under_drover(f, model::Stage::applying, 1s); }},
      {"host.file-permissions", "chattr -i /d '/d/a b'",
       [](Facts& f) { stall(f), f.runtime.denials = {{"/d", "immutable"}, {"/d/a b", "immutable"}}; },
       [](Facts& f) { f.runtime.denials = {{"/bin/rke2", "noexec", "/"}}; }},
      {"host.noexec", "remount,exec /opt", [](Facts& f) { stall(f), f.runtime.denials = {{"/opt/rke2", "noexec", "/opt"}}; },
       [](Facts& f) { f.runtime.denials[0].obstacle = "mode"; }},
      {"runtime.datastore-failed", "not a SQLite database", damage_sqlite, [](Facts& f) { f.runtime.has_etcd_data = true; }},
      {"runtime.datastore-failed", "not a SQLite database", damage_sqlite,
       [](Facts& f) { set(f, "datastore-endpoint", "postgres://db/k3s"); }},
      {"runtime.datastore-failed", "db port 5432", [](Facts& f) { stall(f), lose_datastore(f); },
       [](Facts& f) { f.runtime.state->started = noon - 5s; }},
      {"runtime.datastore-failed", "db port 5432", [](Facts& f) { stall(f), lose_datastore(f); },
       [](Facts& f) { f.datastore.push_back({.url = "db2 port 5432", .connected = true}); }},
      {"runtime.datastore-failed", "db port 5432", [](Facts& f) { lose_datastore(f), f.node.api_error = "500"; },
       [](Facts& f) { f.node.api_error = ""; }},
      {"etcd.unresponsive", "kill -CONT 7", [](Facts& f) { silence_etcd(f, "T"), f.runtime.state->started = noon - 30s; },
       [](Facts& f) { f.host.listeners[0].owner.state = "D"; }},
      {"etcd.unresponsive", "(likely)", [](Facts& f) { silence_etcd(f, "D"); },
       [](Facts& f) { f.runtime.etcd.silent_since = noon - 5s; }},
      {"etcd.unresponsive", "kill -KILL 7", [](Facts& f) { silence_etcd(f, "S"); },
       [](Facts& f) { stall(f), f.runtime.state->started = noon - 4min; }},
      {"etcd.unresponsive", "answers nothing",
       [](Facts& f) { silence_etcd(f, "S"), f.logs.matches = {{.code = faults::etcd::no_quorum, .component = "etcd", .count = 9}}; },
       [](Facts& f) { f.runtime.etcd = {.has_leader = false}; }},
  });
}

TEST_CASE("rules about the network and servers") {
  check_cases({
      {"net.no-default-route", "no default route", [](Facts& f) { stall(f), f.host.routes = {{{"192.0.2.0/24", "eth0"}}}; },
       [](Facts& f) { f.host.routes->push_back({"::/0", "eth0", true}); }},
      {"net.cidr-overlap", "10.42.7.0/24 dev eth1", [](Facts& f) { f.host.routes->push_back({"10.42.7.0/24", "eth1"}); },
       [](Facts& f) { f.host.routes->back().device = "flannel.1"; }},
      {"net.cidr-overlap", "service-cidr", [](Facts& f) { f.host.routes->push_back({"10.43.0.0/16", "eth1"}); },
       [](Facts& f) { f.host.routes->back().destination = "10.0.0.0/8"; }},
      {"net.firewall", "disable --now firewalld", [](Facts& f) { f.host.firewalls = {"firewalld"}; },
       [](Facts& f) { f.runtime = {}; }},
      {"net.nm-cloud-setup", "enabled", [](Facts& f) { stall(f), f.host.nm_cloud_setup = true, f.runtime.version = "v1.34.2+rke2r1"; },
       [](Facts& f) { f.runtime = {}; }},
      {"net.ipv6-disabled", "disable_ipv6=0",
       [](Facts& f) { stall(f), set(f, "service-cidr", "fd00::/112"), f.host.sysctls["net.ipv6.conf.lo.disable_ipv6"] = "1"; },
       [](Facts& f) { f.runtime.config[0].value = "10.43.0.0/16"; }},
      {"net.ipv6-disabled", "and reboot", [](Facts& f) { stall(f), set(f, "node-ip", "fd00::5"), f.host.booted_without_ipv6 = true; },
       [](Facts& f) { f.host.booted_without_ipv6 = false; }},
      {"net.dns", "no such host", [](Facts& f) { ask(f, {.error_code = faults::net::dns, .error = "no such host"}); },
       [](Facts& f) { ask(f, {.status = 200, .body = "ok"}); }},
      {"net.proxy-missing", "/etc/drover/environment",
       [](Facts& f) {
         f.agent.unit = "drover.service";
         ask(f, {.error_code = faults::net::timeout, .error = "timed out", .works_through_shell_proxy = true});
       },
       [](Facts& f) { f.servers[0].works_through_shell_proxy = false; }},
      {"net.no-proxy-gap", "NO_PROXY",
       [](Facts& f) { join(f, {.url = "https://two:9345", .proxy = "http://proxy", .error = "403"}); },
       [](Facts& f) { f.supervisor->proxy = ""; }},
      {"tls.ca-changed", "saved at join",
       [](Facts& f) { ask(f, {.saved_ca = true, .error_code = faults::tls::untrusted, .error = "unknown issuer"}); },
       [](Facts& f) { f.servers[0].saved_ca = false; }},
      {"enroll.no-answer", "does not answer",
       [](Facts& f) { ask(f, {.error_code = faults::net::timeout, .error = "silence", .connected = true}); },
       [](Facts& f) { f.servers[0].connected = false; }},
      {"enroll.server-not-ready", "503", [](Facts& f) { ask(f, {.status = 503}); }, [](Facts& f) { ask(f, {.status = 404}); }},
      {"enroll.not-a-server", "<html>", [](Facts& f) { ask(f, {.status = 200, .body = "<html>"}); },
       [](Facts& f) { f.servers[0].body = "ok"; }},
      {"runtime.supervisor-unreachable", "refused", [](Facts& f) { join(f, {.url = "https://two:9345", .error = "refused"}); },
       [](Facts& f) { f.runtime.state->started = noon - 5s; }},
      {"runtime.wrong-port", "9345", [](Facts& f) { join(f, {.url = "https://two:6443", .status = 401}); },
       [](Facts& f) { f.runtime.name = "k3s"; }},
      {"runtime.token-mismatch", "another cluster",
       [](Facts& f) { join(f, {.status = 200, .ca_hash = "aa"}), f.runtime.token_ca_hash = "bb"; },
       [](Facts& f) { f.supervisor->ca_hash = ""; }},
  });
}

TEST_CASE("rules about the agent") {
  check_cases({
      {"enroll.legacy-agent-running", "process 9", [](Facts& f) { f = {.agent = {.legacy_agents = {{9, "agent"}}}}; },
       [](Facts& f) { std::swap(f.agent.legacy_agents, f.agent.stock_agents); }},
      {"enroll.second-agent", "process 9", [](Facts& f) { f.agent = {.drover = true, .stock_agents = {{9, "rancher"}}}; },
       [](Facts& f) { f.agent.drover = false; }},
      {"enroll.agent-stopped", "failed",
       [](Facts& f) { f.agent.unit_state = {.load_state = "loaded", .active_state = "failed"}; },
       [](Facts& f) { f.agent.unit_state->job_pending = true; }},
      {"enroll.connection-file-corrupt", "it is empty", [](Facts& f) { f.agent.corrupt_connection_file = {"/c", "it is empty"}; },
       [](Facts& f) { under_drover(f, model::Stage::ready, 1min); }},
      {"enroll.cloned-id", "template", [](Facts& f) { f = {.agent = {.id_older_than_host = true}}; },
       [](Facts& f) { f.runtime = well_server().runtime; }},
      {"enroll.credential-revoked", "401", [](Facts& f) { f.agent.secret = {.status = 401}; },
       [](Facts& f) { f.agent.secret->status = 502; }},
      {"cluster.role-missing", "worker", [](Facts& f) { await_plan(f, {"etcd-role", "control-plane-role"}); },
       [](Facts& f) { await_plan(f, {"etcd-role", "control-plane-role", "init-node"}); }},
      {"cluster.waiting-turn", "no plan",
       [](Facts& f) { await_plan(f, {"etcd-role", "control-plane-role", "worker-role"}); },
       [](Facts& f) { f.agent.secret->has_plan = true; }},
      {"plan.invalid", "files[2]", [](Facts& f) { f.agent.secret = {.status = 200, .has_plan = true, .plan_error = "files[2]"}; },
       [](Facts& f) { f.agent.secret->plan_error = ""; }},
      {"plan.retries-exhausted", "max-failures 3",
       [](Facts& f) { f.agent.secret = {.status = 200, .has_plan = true, .failures = 3, .max_failures = 3}; },
       [](Facts& f) { f.agent.secret->max_failures = -1; }},
      {"plan.instruction-failed", "failed-checksum",
       [](Facts& f) { f.agent.secret = {.status = 200, .has_plan = true, .failures = 1}; },
       [](Facts& f) { f.agent.secret->failures = 0; }},
      {"probe.failing", "probe.failing/calico",
       [](Facts& f) { f.agent.secret = {.status = 200, .has_plan = true, .failing_probes = {"calico"}}; },
       [](Facts& f) { f.runtime.state->started = noon - 1min; }},
      {"plan.restart-pending", "rm /i/restart-pending", [](Facts& f) { f.agent.restart_pending_file = "/i/restart-pending"; },
       [](Facts& f) { f.agent.restart_pending_file = ""; }},
      {"probe.failing", "probe.failing/kubelet",
       [](Facts& f) { under_drover(f, model::Stage::starting, 6min), f.agent.state->probes[0].last.healthy = false; },
       [](Facts& f) { f.agent.state->probes[0].since = noon - 1min; }},
      {"probe.failing", "refused",
       [](Facts& f) {
         under_drover(f, model::Stage::starting, 1s);
         f.agent.was_ready = true, f.agent.state->probes[0].last = {"kubelet", false, "refused"};
       },
       [](Facts& f) { f.runtime.state->started = noon - 20s; }},
      {"plan.instruction-slow", "Instruction restore",
       [](Facts& f) {
         under_drover(f, model::Stage::applying, 3min);
         f.agent.state->steps = {{{model::Step::instruction, "restore", model::StepStatus::running}, noon - 3min, noon - 3min}};
       },
       [](Facts& f) { f.agent.state->steps[0].last.step = model::Step::download; }},
      {"stage.overdue", "waiting-for-plan", [](Facts& f) { under_drover(f, model::Stage::waiting_for_plan, 3min); },
       [](Facts& f) { f.reported = {model::make_finding(faults::cluster::waiting_turn, "It waits for two.")}; }},
      {"stage.overdue", "has been starting", [](Facts& f) { f.runtime.state->active_state = "activating"; },
       [](Facts& f) { f.runtime.state->started = noon - 3min; }},
  });
}

TEST_CASE("rules about the runtime, etcd and the kubelet") {
  check_cases({
      {"runtime.bad-config", "line 3", [](Facts& f) { stall(f), f.runtime.config_errors = {{own_config, "line 3"}}; },
       [](Facts& f) { f.runtime.config_errors.clear(); }},
      {"runtime.bad-config", "exclude each other",
       [](Facts& f) { stall(f), set(f, "node-external-ip", "192.0.2.1"), set(f, "cloud-provider-name", "external"); },
       [](Facts& f) { f.runtime.name = "k3s"; }},
      {"runtime.cert-expired", "/t/kube-scheduler.key /t/kube-scheduler.key.old",
       [](Facts& f) { f.runtime.certificates = {{"/t/kube-scheduler.crt", "localhost@1", noon - 48h, noon - 1h}}; },
       [](Facts& f) { f.runtime.certificates[0].not_after = noon + 1h; }},
      {"runtime.cert-expired", "A restart renews", [](Facts& f) { f.runtime.certificates = {{"/a.crt", "a", {}, noon - 1h}}; },
       [](Facts& f) { f.runtime.state->started = noon - 2s; }},
      {"runtime.crash-loop", "three times",
       [](Facts& f) { stall(f), f.runtime.state->restarts = 9, f.runtime.state->sub_state = "auto-restart"; },
       [](Facts& f) { f.runtime.state->sub_state = "start"; }},
      {"runtime.stopped", "enable --now", [](Facts& f) { f.runtime.state->active_state = "inactive"; },
       [](Facts& f) { under_drover(f, model::Stage::applying, 1min); }},
      {"runtime.stale-data", "another token",
       [](Facts& f) { stall(f), f.runtime.token_differs_from_data = f.runtime.has_etcd_data = true; },
       [](Facts& f) { f.runtime.has_etcd_data = false; }},
      {"image.airgap-missing", "only rke2-images-cilium",
       [](Facts& f) {
         stall(f), f.runtime.image_archives = {"rke2-images-cilium.linux-amd64.tar.zst"};
         f.logs.matches = {{.code = faults::image::unreachable, .component = "runtime", .line = "get rancher/rke2-runtime", .count = 1}};
       },
       [](Facts& f) { f.runtime.image_archives.emplace_back("rke2-images-core.linux-amd64.tar.zst"); }},
      {"etcd.no-space", "NOSPACE", [](Facts& f) { f.runtime.health[1] = {"etcd", "", false, true, "ALARM NOSPACE"}; },
       [](Facts& f) { f.runtime.health[1].detail = "RAFT NO LEADER"; }},
      {"etcd.no-quorum", "no leader", [](Facts& f) { f.runtime.etcd.has_leader = false; },
       [](Facts& f) { f.runtime.state->started = noon - 30s; }},
      {"etcd.learner-stuck", "learner", [](Facts& f) { f.runtime.etcd.learner = true; },
       [](Facts& f) { f.runtime.state->started = noon - 30s; }},
      {"etcd.no-quorum", "no leader", [](Facts& f) { f.runtime.etcd = {.has_leader = false, .leaderless_since = noon - 12s}; },
       [](Facts& f) { f.runtime.etcd.leaderless_since = noon - 3s; }},
      {"etcd.learner-stuck", "learner", [](Facts& f) { f.runtime.etcd = {.learner = true, .started = noon - 4min}; },
       [](Facts& f) { f.runtime.etcd.started = noon - 20s; }},
      {"etcd.data-corrupt", "CORRUPT", [](Facts& f) { f.runtime.health[1] = {"etcd", "", false, true, "ALARM CORRUPT"}; },
       [](Facts& f) { f.runtime.health[1].detail = "RAFT NO LEADER"; }},
      {"etcd.slow-disk", "128 ms", [](Facts& f) { f.runtime.etcd = {.syncs = 1000, .slow_syncs = 300}; },
       [](Facts& f) { f.runtime.etcd = {.syncs = 10, .slow_syncs = 3}; }},
      {"kubelet.restricted-label", "config.yaml:3: node-label: node-role.kubernetes.io/worker=true",
       [](Facts& f) { stall(f), set(f, "node-label", "node-role.kubernetes.io/worker=true"); },
       [](Facts& f) { f.runtime.config[0].value = "node.kubernetes.io/role=worker"; }},
      {"kubelet.cpu-reservation-missing", "cpu-manager-policy=static",
       [](Facts& f) {
         stall(f), set(f, "kubelet-arg", "cpu-manager-policy=static"), set(f, "kubelet-arg", "kube-reserved=memory=1Gi");
       },
       [](Facts& f) { f.runtime.kubelet.file_settings = {{"system-reserved", "cpu=100m"}}; }},
      {"kubelet.cpu-checkpoint", "/var/lib/kubelet/cpu_manager_state /var/lib/kubelet/cpu_manager_state.old",
       [](Facts& f) {
         stall(f), set(f, "kubelet-arg", "cpu-manager-policy=static"), set(f, "kubelet-arg", "reserved-cpus=0");
         f.runtime.kubelet.checkpoint_policy = "none";
       },
       [](Facts& f) { set(f, "kubelet-arg", "--cpu-manager-policy=none"); }},
      {"kubelet.bad-value", "max-pods=lots", [](Facts& f) { stall(f), set(f, "kubelet-arg", "max-pods=lots"); },
       [](Facts& f) { f.runtime.health[0].healthy = true; }},
      {"kubelet.bad-value", "threshold nodefs.available<90%",
       [](Facts& f) {
         set(f, "kubelet-arg", "eviction-hard=memory.available<1Ti,nodefs.available<90%");
         f.node.conditions.push_back({"DiskPressure", "True"});
       },
       [](Facts& f) { f.runtime.config[0].value = "eviction-hard=nodefs.available<20Gi"; }},
      {"kubelet.bad-value", "threshold imagefs.available<1Ti",
       [](Facts& f) { set(f, "kubelet-arg", "eviction-soft=imagefs.available<1Ti"), f.node.conditions.push_back({"DiskPressure", "True"}); },
       [](Facts& f) { f.host.disks[0].free_bytes = 10 * gib; }},
      {"kubelet.bad-flag", "config.yaml:3: kubelet-arg: max=1",
       [](Facts& f) {
         stall(f), set(f, "kubelet-arg", "max=1"), set(f, "kubelet-arg", "max-pods=9");
         f.logs.matches = {{.code = faults::kubelet::bad_flag, .component = "kubelet", .line = "unknown flag: --max", .count = 1}};
       },
       [](Facts& f) { f.runtime.health[0].healthy = true; }},
      {"kubelet.args-not-applied", "max-pods=25",
       [](Facts& f) { set(f, "kubelet-arg", "max-pods=25"), f.runtime.kubelet.arguments = {"kubelet", "--max-pods=250"}; },
       [](Facts& f) { f.runtime.kubelet.arguments.emplace_back("--max-pods=25"); }},
  });
}

TEST_CASE("rules about the Node") {
  check_cases({
      {"node.name-changed", "joined as one", [](Facts& f) { stall(f), f.host.hostname = "one-b"; },
       [](Facts& f) { set(f, "node-name", "ONE"); }},
      {"node.not-ready", "PLEG", [](Facts& f) { not_ready(f, "PLEG is not healthy", 10min); },
       [](Facts& f) { not_ready(f, "PLEG is not healthy", 5s); }},
      {"node.cni-not-ready", "network plugin", [](Facts& f) { not_ready(f, "NetworkReady=false", 10min); },
       [](Facts& f) { f.node.conditions[0].message = "Kubelet stopped posting node status."; }},
      {"node.labels-not-applied", "--overwrite tier=gold", [](Facts& f) { set(f, "node-label", "tier=gold"); },
       [](Facts& f) { f.node.labels = {{"tier", "gold"}, {"more", "yes"}}; }},
      {"node.machine-label-mismatch", "--overwrite rke.cattle.io/machine=abc",
       [](Facts& f) { under_rancher(f), f.node.labels["rke.cattle.io/machine"] = "old"; },
       [](Facts& f) { f.agent.rancher = false; }},
      {"node.not-linked", "All is right on this host", under_rancher, [](Facts& f) { f.node.machine = "custom-1"; }},
      {"node.cloud-uninitialized", "taint", [](Facts& f) { f.node.taints = {"node.cloudprovider.kubernetes.io/uninitialized"}; },
       [](Facts& f) { f.node.created = noon - 3s; }},
      {"node.provider-mismatch", "rke2://one", [](Facts& f) { set(f, "cloud-provider-name", "rancher-vsphere"); },
       [](Facts& f) { f.node.provider_id = "vsphere://42"; }},
      {"node.provider-mismatch", "it is gone",
       [](Facts& f) { set(f, "cloud-provider-name", "rancher-vsphere"), f.node = {.name = "one", .exists = false}; },
       [](Facts& f) { f.node.exists.reset(); }},
      {"node.deleted", "404", [](Facts& f) { f.node = {.name = "one", .exists = false}; },
       [](Facts& f) { set(f, "disable-apiserver", "true"); }},
  });
}
// clang-format on

}  // namespace drover::diagnose
