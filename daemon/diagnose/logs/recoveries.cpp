// Lines that show that something works, and what evidence each puts an end to.
#include "diagnose/logs/signature.hpp"

namespace drover::diagnose {

std::span<const Recovery> recoveries() {
  // clang-format off
  static constexpr Recovery table[] = {
      {"is up and running", "^(rke2|k3s)( agent)? is up and running",
       {.faults = {faults::probe::failing}, .components = "runtime etcd containerd kubelet other"},
       R"(level=info msg="rke2 is up and running")"},
      // A unit that is not Type=notify gets this at once, and one that is may exit just before or after it.
      {"started rancher kubernetes engine|started lightweight kubernetes|started rke2-|started k3s",
       R"(^started (rancher kubernetes engine|lightweight kubernetes|rke2-(server|agent)|)"
       R"(k3s(-agent)?\.service))", {.components = "runtime etcd containerd kubelet other"},
       "systemd[1]: Started rke2-agent.service - Rancher Kubernetes Engine v2 (agent).", false},
      // containerd starts only after the node has its configuration from the server, and RKE2 its runtime image.
      {"containerd is now running", "",
       {.faults = {faults::runtime::supervisor_unreachable, faults::runtime::wrong_port,
                   faults::runtime::token_mismatch, faults::runtime::node_password_rejected,
                   faults::runtime::containerd_failed, faults::image::tarball_tag_mismatch}},
       R"(level=info msg="containerd is now running")"},
      {"remotedialer connected to proxy", "", {.faults = {faults::runtime::supervisor_unreachable}},
       R"(level=info msg="Remotedialer connected to proxy" url="wss://10.1.0.5:9345/v1-rke2/connect")"},
      {"containerd successfully booted", "", {.components = "containerd"},
       R"(level=info msg="containerd successfully booted in 0.04s")"},
      {"started kubelet", "^started kubelet$", {.components = "kubelet"},
       R"(I0302 08:00:01.000000 90 server.go:1262] "Started kubelet")"},
      {"successfully registered node", "",
       {.faults = {faults::node::deleted, faults::node::name_changed, faults::node::api_unreachable}},
       R"(I0302 08:00:01.000000 90 kubelet_node_status.go:78] "Successfully registered node" node="n1")"},
      {"just became ready|nodeready", "just became ready|event=nodeready",
       {.faults = {faults::node::cni_not_ready, faults::node::not_ready}},
       R"(I0302 08:00:01.000000 90 kubelet_node_status.go:439] "Fast updating node status as it just became )"
       R"(ready")"},
      {"successfully initialized node|starting network policy controller", "",
       {.faults = {faults::node::cloud_uninitialized}},
       "I0302 08:00:01.000000 1 node_controller.go:484] Successfully initialized node n1 with cloud provider"},
      {"etcd data store connection ok|connection to etcd is ready|etcd server is now running|promoted learner", "",
       {.faults = {faults::etcd::no_quorum, faults::etcd::not_a_member, faults::etcd::learner_stuck,
                   faults::etcd::unresponsive}},
       R"(level=info msg="etcd data store connection OK")"},
      {"elected leader|became leader at term|published local member to cluster", "",
       {.faults = {faults::etcd::no_quorum}},
       R"({"level":"info","ts":"2025-03-02T08:00:01.000Z","logger":"raft","msg":"raft.node: 1f0a elected )"
       R"(leader 1f0a at term 8"})"},
      {"ready to serve client requests", "", {.components = "etcd"},
       R"({"level":"info","ts":"2025-03-02T08:00:01.000Z","msg":"ready to serve client requests"})"},
      {"disarmed", "alarm", {.faults = {faults::etcd::no_space}},
       R"(level=info msg="Alarm NOSPACE disarmed successfully")"},
      {"extracting file ", "", {.families = {faults::image::all}},
       R"(level=info msg="Extracting file bin/containerd to /var/lib/rancher/rke2/data/v1/bin/containerd")"},
      {"successfully tested rancher connection", "",
       {.faults = {faults::net::dns, faults::net::refused, faults::net::timeout, faults::net::proxy_failed,
                   faults::enroll::not_a_server, faults::enroll::no_answer, faults::enroll::server_not_ready},
        .families = {faults::tls::all}},
       "[INFO]  Successfully tested Rancher connection"},
      {"successfully downloaded rancher connection|validated rancher connection information", "",
       {.components = "agent"}, "[INFO]  Successfully downloaded Rancher connection information"},
      {"updated plan secret", "",
       {.faults = {faults::net::dns, faults::net::refused, faults::net::timeout, faults::plan::status_unwritable,
                   faults::cluster::role_missing},
        .families = {faults::enroll::all, faults::tls::all}},
       R"(level=info msg="[K8s] updated plan secret fleet-default/c-1-machine-plan with feedback")"},
      {"[applyinator]|detected first start", "",
       {.faults = {faults::cluster::role_missing, faults::plan::restart_pending}, .families = {faults::enroll::all}},
       R"(level=info msg="[Applyinator] Applying one-time instructions for plan with checksum 9f2c")"},
      {"run.sh] finished with err", "exit code: 0", {.components = "agent"},
       R"(level=info msg="[Applyinator] Command sh [-c run.sh] finished with err: <nil> and exit code: 0")"},
      {"exit code: 0", R"(\[-c (rke2|k3s) )", {.faults = {faults::plan::command_not_found}},
       R"(level=info msg="[Applyinator] Command sh [-c rke2 etcd-snapshot list] finished with err: <nil> and )"
       R"(exit code: 0")"},
      {"/ping is accessible", "", {.components = "cluster-agent"},
       "INFO: https://rancher.example.org/ping is accessible"},
      {"configuring bootstrap node", "", {.faults = {faults::cluster::role_missing}},
       "[INFO] [planner] rkecluster fleet-default/c1: configuring bootstrap node(s) custom-1f0a: waiting for plan to "
       "be applied"},
      {"starting remote watch of plans|waiting for probes|waiting for plan to be|waiting for cluster agent", "",
       {.faults = {faults::enroll::agent_stopped}}, R"(level=info msg="Starting remote watch of plans")"},
      // Rancher asks for the cluster's agent, and for the Node, only once the probes pass.
      {"waiting for cluster agent|waiting for node ref|waiting for providerid",
       ": waiting for (cluster agent to connect|node ref$|providerid to be set$)",
       {.faults = {faults::probe::failing, faults::node::cni_not_ready}},
       "[INFO] configuring bootstrap node(s) custom-1f0a: waiting for cluster agent to connect"},
      {"provisioning done", "", {.components = "other"},
       "[INFO] [planner] rkecluster fleet-default/c1: provisioning done"},
      // One that still cannot be pulled says so again at its next turn.
      {"returns image reference|successfully pulled image", "rancher/", {.families = {faults::image::all}},
       R"(level=info msg="PullImage \"rancher/hardened-etcd:v3.5\" returns image reference \"sha256:1f0a\"")"},
      {"steve auth startup complete", "", {.components = "cluster-agent"},
       R"(level=info msg="Steve auth startup complete")"},
      // The flag error just before this line was not the kubelet's, then.
      {" exited: invalid argument| exited: unknown flag", "(apiserver|scheduler|controller-manager|kube-proxy) exited",
       {.faults = {faults::kubelet::bad_flag, faults::kubelet::bad_value}},
       R"(level=fatal msg="apiserver exited: unknown flag: --insecure-port")"},
  };
  // clang-format on
  return table;
}

}  // namespace drover::diagnose
