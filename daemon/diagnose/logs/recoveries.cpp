// Lines that show that something works, and what evidence each puts an end to.
#include <array>

#include "diagnose/logs/signature.hpp"

namespace drover::diagnose {

std::span<const Recovery> recoveries() {
  static constexpr auto table = std::to_array<Recovery>({
      {"is up and running", "^(rke2|k3s)( agent)? is up and running",
       "runtime etcd containerd kubelet other probe.failing", R"(level=info msg="rke2 is up and running")"},
      // The units are Type=notify, so systemd says this only once they are ready.
      {"started rancher kubernetes engine|started lightweight kubernetes|started rke2-|started k3s",
       R"(^started (rancher kubernetes engine|lightweight kubernetes|rke2-(server|agent)|)"
       R"(k3s(-agent)?\.service))",
       "runtime etcd containerd kubelet other",
       "systemd[1]: Started rke2-agent.service - Rancher Kubernetes Engine v2 (agent)."},
      // containerd starts only after the node has its configuration from the server, and RKE2 its runtime image.
      {"containerd is now running", "",
       "runtime.supervisor-unreachable runtime.wrong-port runtime.token-mismatch runtime.node-password-rejected "
       "runtime.containerd-failed image.tarball-tag-mismatch",
       R"(level=info msg="containerd is now running")"},
      {"remotedialer connected to proxy", "", "runtime.supervisor-unreachable",
       R"(level=info msg="Remotedialer connected to proxy" url="wss://10.1.0.5:9345/v1-rke2/connect")"},
      {"containerd successfully booted", "", "containerd",
       R"(level=info msg="containerd successfully booted in 0.04s")"},
      {"started kubelet", "^started kubelet$", "kubelet",
       R"(I0302 08:00:01.000000 90 server.go:1262] "Started kubelet")"},
      {"successfully registered node", "", "node.deleted node.name-changed",
       R"(I0302 08:00:01.000000 90 kubelet_node_status.go:78] "Successfully registered node" node="n1")"},
      {"just became ready|nodeready", "just became ready|event=nodeready", "node.cni-not-ready node.not-ready",
       R"(I0302 08:00:01.000000 90 kubelet_node_status.go:439] "Fast updating node status as it just became )"
       R"(ready")"},
      {"successfully initialized node|starting network policy controller", "", "node.cloud-uninitialized",
       "I0302 08:00:01.000000 1 node_controller.go:484] Successfully initialized node n1 with cloud provider"},
      {"etcd data store connection ok|etcd server is now running|promoted learner", "",
       "etcd.no-quorum etcd.not-a-member etcd.learner-stuck", R"(level=info msg="etcd data store connection OK")"},
      {"elected leader|became leader at term|published local member to cluster", "", "etcd.no-quorum",
       R"({"level":"info","ts":"2025-03-02T08:00:01.000Z","logger":"raft","msg":"raft.node: 1f0a elected )"
       R"(leader 1f0a at term 8"})"},
      {"ready to serve client requests", "", "etcd",
       R"({"level":"info","ts":"2025-03-02T08:00:01.000Z","msg":"ready to serve client requests"})"},
      {"disarmed", "alarm", "etcd.no-space", R"(level=info msg="Alarm NOSPACE disarmed successfully")"},
      {"extracting file ", "", "image.",
       R"(level=info msg="Extracting file bin/containerd to /var/lib/rancher/rke2/data/v1/bin/containerd")"},
      {"successfully tested rancher connection", "",
       "tls. net.dns net.refused net.timeout net.proxy-failed enroll.not-a-server enroll.no-answer "
       "enroll.server-not-ready",
       "[INFO]  Successfully tested Rancher connection"},
      {"successfully downloaded rancher connection|validated rancher connection information", "", "agent",
       "[INFO]  Successfully downloaded Rancher connection information"},
      {"updated plan secret", "",
       "enroll. tls. net.dns net.refused net.timeout plan.status-unwritable cluster.role-missing",
       R"(level=info msg="[K8s] updated plan secret fleet-default/c-1-machine-plan with feedback")"},
      {"[applyinator]|detected first start", "", "enroll. cluster.role-missing plan.restart-pending",
       R"(level=info msg="[Applyinator] Applying one-time instructions for plan with checksum 9f2c")"},
      {"run.sh] finished with err", "exit code: 0", "agent",
       R"(level=info msg="[Applyinator] Command sh [-c run.sh] finished with err: <nil> and exit code: 0")"},
      {"exit code: 0", R"(\[-c (rke2|k3s) )", "plan.command-not-found",
       R"(level=info msg="[Applyinator] Command sh [-c rke2 etcd-snapshot list] finished with err: <nil> and )"
       R"(exit code: 0")"},
      {"/ping is accessible", "", "cluster-agent", "INFO: https://rancher.example.org/ping is accessible"},
      {"configuring bootstrap node", "", "cluster.role-missing",
       "[INFO] [planner] rkecluster fleet-default/c1: configuring bootstrap node(s) custom-1f0a: waiting for plan to "
       "be applied"},
      {"provisioning done", "", "other", "[INFO] [planner] rkecluster fleet-default/c1: provisioning done"},
      // One that still cannot be pulled says so again at its next turn.
      {"returns image reference|successfully pulled image", "rancher/", "image.",
       R"(level=info msg="PullImage \"rancher/hardened-etcd:v3.5\" returns image reference \"sha256:1f0a\"")"},
      {"steve auth startup complete", "", "cluster-agent", R"(level=info msg="Steve auth startup complete")"},
      // The flag error just before this line was not the kubelet's, then.
      {" exited: invalid argument| exited: unknown flag", "(apiserver|scheduler|controller-manager|kube-proxy) exited",
       "kubelet.bad-flag kubelet.bad-value", R"(level=fatal msg="apiserver exited: unknown flag: --insecure-port")"},
  });
  return table;
}

}  // namespace drover::diagnose
