// What systemd, kubectl and Rancher say of a node. It seldom names a reason.
#include <array>

#include "diagnose/logs/signature.hpp"

namespace drover::diagnose {
namespace {
namespace status_rows {

using enum Weight;

constexpr auto table = std::to_array<Signature>({
    {faults::runtime::crash_loop,
     likely,
     component::runtime,
     "active: activating (auto-restart)",
     "",
     "The unit keeps exiting. Its journal says why.",
     "Loaded: loaded (/etc/systemd/system/k3s.service; enabled)\n"
     "Active: activating (auto-restart) (Result: exit-code) since Sun 2025-03-02 08:00:01 UTC",
     "Loaded: loaded (/etc/systemd/system/backup.service; enabled)\n"
     "Active: activating (auto-restart) (Result: exit-code) since Sun 2025-03-02 08:00:01 UTC",
     {.from = "status"}},
    // The same, where the paste starts below the unit's name.
    {faults::runtime::crash_loop, passing, component::runtime, "execstart=/",
     R"(execstart=\S*/(?:rke2|k3s) .*code=exited, status=[1-9])", "The unit's last run ended with an error.",
     "Process: 811 ExecStart=/usr/local/bin/k3s server (code=exited, status=1/FAILURE)",
     "Process: 811 ExecStart=/usr/local/bin/k3s server (code=exited, status=0/SUCCESS)"},
    {faults::runtime::stopped,
     likely,
     component::runtime,
     "active: failed|active: inactive",
     "",
     "The unit is not running, and systemd is not about to start it.",
     "Loaded: loaded (/etc/systemd/system/k3s.service; enabled)\nActive: inactive (dead)",
     "Loaded: loaded (/etc/systemd/system/firewalld.service; disabled)\nActive: inactive (dead)",
     {.from = "status"}},
    {faults::runtime::crash_loop, likely, component::runtime,
     "service failed because|request repeated too quickly|start operation timed out",
     R"((?:^|job for )(?P<unit>rke2-\w+|k3s[\w-]*)\.service)", "{unit} does not start. Its journal says why.",
     "Job for rke2-server.service failed because the control process exited with error code.",
     "Job for nginx.service failed because the control process exited with error code."},
    {faults::runtime::crash_loop, likely, component::runtime, "restart counter is at",
     R"(^(?P<unit>rke2-\w+|k3s[\w-]*)\.service: .*counter is at (?:[3-9]|\d\d))",
     "systemd has restarted {unit} again and again.",
     "systemd[1]: rke2-server.service: Scheduled restart job, restart counter is at 14.",
     "systemd[1]: rke2-server.service: Scheduled restart job, restart counter is at 1."},
    {faults::runtime::crash_loop, likely, component::runtime,
     "failed to start lightweight|failed to start rancher kubernetes|failed to start k3s|failed to start rke2|k3s "
     "exited with|code=dumped",
     R"(^failed to start (?:\S+ - )?(?:lightweight|rancher) kubernetes|^k3s exited with|^(?:rke2-|k3s)\S*: main )"
     R"(process)",
     "RKE2 or K3s fails to start, or crashes. The reason is in the lines before that.",
     "systemd[1]: Failed to start k3s.service - Lightweight Kubernetes.",
     "systemd[1]: Failed to start k3s-backup.service - Backup."},
    // Go ends with status 2 on a panic, and with 255 on klog's fatal line. 203 is systemd's, for a program that it
    // cannot run.
    {faults::runtime::crash_loop, likely, component::runtime, "status=2/invalidargument|status=255/|status=203/exec",
     R"(^(?P<unit>rke2-\w+|k3s[\w-]*)\.service: main process exited)",
     "{unit} has crashed. The reason is in the lines before that.",
     "systemd[1]: k3s.service: Main process exited, code=exited, status=2/INVALIDARGUMENT",
     "systemd[1]: k3s.service: Main process exited, code=exited, status=1/FAILURE"},
    // RKE2 also ends with status 1 when it is told to stop.
    {faults::runtime::crash_loop, passing, component::runtime, "main process exited|failed with result",
     R"(^(?P<unit>rke2-\w+|k3s[\w-]*)\.service: (?:main process exited, code=(?:killed, status=9/|exited, )"
     R"(status=[1-9])|)"
     R"(failed with result (?:exit-code|protocol|core-dump)))",
     "{unit} has exited with an error. The reason is in the lines before that.",
     "systemd[1]: k3s.service: Main process exited, code=exited, status=1/FAILURE",
     "systemd[1]: k3s.service: Main process exited, code=killed, status=15/TERM"},
    // The longest that a pull is given.
    {faults::probe::failing,
     likely,
     component::runtime,
     "active: activating (start)",
     R"(; (?P<age>(?:\d+h|[2-9]\dmin|\d+ (?:day|week|month))[\w ]*) ago)",
     "The unit has been starting for {age}.",
     "Loaded: loaded (/etc/systemd/system/k3s.service; enabled)\nActive: activating (start) since Sun 2025-03-02 "
     "08:00:01 UTC; 1h 2min ago",
     "Loaded: loaded (/etc/systemd/system/k3s.service; enabled)\nActive: activating (start) since Sun 2025-03-02 "
     "08:00:01 UTC; 2min 3s ago",
     {.from = "status"}},
    {faults::runtime::missing, likely, component::runtime, ".service not found|.service could not be found",
     R"(failed to (?:re)?start \S+ unit (?P<unit>rke2-\w+|k3s[\w-]*)\.service not found)",
     "The host has no unit {unit}.", "Failed to start rke2-server.service: Unit rke2-server.service not found.",
     "Unit nm-cloud-setup.service could not be found."},
    // The host may have the unit of the other role.
    {faults::runtime::missing, hint, component::runtime, ".service could not be found",
     R"(^unit (?P<unit>rke2-\w+|k3s[\w-]*)\.service)", "systemd does not know {unit}.",
     "Unit k3s.service could not be found.", "Unit nm-cloud-setup.service could not be found."},
    {faults::runtime::stopped, likely, component::runtime, ".service is masked",
     R"(unit (?P<unit>rke2-\w+|k3s[\w-]*)\.service is masked)", "{unit} is masked, so it cannot be started.",
     "Failed to start k3s.service: Unit k3s.service is masked.",
     "Failed to start ufw.service: Unit ufw.service is masked."},
    {faults::enroll::agent_stopped, likely, component::agent, "restart counter is at|fatal error running: ",
     R"(^rancher-system-agent\.service: .*counter is at (?:[3-9]|\d\d)|^fatal error running)",
     "The stock agent keeps exiting.",
     "systemd[1]: rancher-system-agent.service: Scheduled restart job, restart counter is at 14.",
     "systemd[1]: rancher-system-agent.service: Scheduled restart job, restart counter is at 1."},
    {faults::enroll::agent_stopped, passing, component::other, "waiting for agent to check in", "",
     "Rancher has not heard from the machine's agent. The agent's journal says why.",
     "[INFO] [planner] rkecluster fleet-default/c1: configuring bootstrap node(s) custom-1f0a: waiting for agent to "
     "check in and apply initial plan",
     "[INFO] [planner] rkecluster fleet-default/c1: configuring bootstrap node(s) custom-1f0a: waiting for plan to be "
     "applied"},
    {faults::node::cluster_agent_unreachable, passing, component::other, "cattle-cluster-agent-",
     R"(cattle-cluster-agent-\S+ 0/1 (?:crashloopbackoff|error))",
     "cattle-cluster-agent keeps exiting. Most often it cannot reach Rancher; its own log says.",
     "cattle-system   cattle-cluster-agent-1f0a-x   0/1   CrashLoopBackOff   2   1m",
     "cattle-system   cattle-cluster-agent-1f0a-x   1/1   Running   0   2h"},
    {faults::node::cni_not_ready, passing, component::other, "crashloopbackoff|init:error|containererror",
     R"((?P<pod>(?:canal|rke2-canal|calico-node|cilium|kube-flannel-ds|rke2-multus)-\w{5}) \d/\d )"
     R"((?:init:)?(?:crashloopbackoff|\w*error))",
     "The CNI's pod {pod} keeps exiting.", "kube-system   rke2-canal-x7k2p   0/2   Init:CrashLoopBackOff   2   1m",
     "kube-system   rke2-canal-x7k2p   2/2   Running   0   2h"},
    {faults::runtime::crash_loop,
     passing,
     component::other,
     "crashloopbackoff",
     R"((?:^| |pod/)(?P<pod>(?:etcd|kube-(?:apiserver|scheduler|controller-manager|proxy))-\S+) 0/1 crashloopbackoff)",
     "The static pod {pod} keeps exiting.",
     "kube-system   kube-apiserver-n1   0/1   CrashLoopBackOff   2   1m",
     "shop   web-1   0/1   CrashLoopBackOff   2   1m",
     {.about = "^(?:kube-system |(?:pod/)?kube-)"}},
    {faults::image::unreachable, passing, component::other, "imagepullbackoff|errimagepull",
     R"((?P<pod>(?:rke2-canal|calico-node|cilium|coredns|helm-install|cattle-cluster-agent)-\S+) 0/\d )"
     R"((?:init:)?(?:image|err))",
     "The image of the system pod {pod} cannot be pulled.",
     "kube-system   rke2-canal-x7k2p   0/2   Init:ImagePullBackOff   0   1m",
     "shop   web-1   0/1   ImagePullBackOff   0   1m"},
    {faults::node::cni_not_ready, passing, component::other, "networkunavailable|agent-not-ready",
     "^networkunavailable true|^taints: node.cilium", "The CNI has marked the Node as having no network.",
     "NetworkUnavailable   True    CalicoIsDown", "NetworkUnavailable   False   CalicoIsUp"},
    {faults::node::not_ready, passing, component::other, "kubeletnotready|node is not ready",
     "^ready false|nodenotready", "The Node's Ready condition is false.",
     "Ready   False   KubeletNotReady   node is shutting down",
     "Ready   True   KubeletReady   kubelet is posting ready status"},
    {faults::node::not_ready, passing, component::other, " notready",
     R"(^(?:node/)?(?P<node>[a-z\d][\w.-]*) notready\S*(?: \S+ \d\w*(?: v1\.|$)|$))",
     "kubectl lists {node} as NotReady.", "n2     NotReady   <none>   2m   v1.33.1+k3s1",
     "n2     Ready   <none>   12d   v1.33.1+k3s1"},
    {faults::cluster::waiting_turn, hint, component::other,
     "waiting for bootstrap etcd to be available|waiting for control plane to be available", "",
     "Rancher holds this machine's plan back until the first server is up.",
     "[INFO] [planner] rkecluster fleet-default/c1: waiting for bootstrap etcd to be available",
     "[INFO] [planner] rkecluster fleet-default/c1: configuring etcd node(s) custom-1f0a"},
    {faults::probe::failing, passing, component::other, "waiting for probes: |waiting for kubelet to update",
     R"(waiting for probes: (?P<names>[\w, -]+)|to update)", "Rancher waits for the node's components[: {names}].",
     "[INFO] [planner] rkecluster fleet-default/c1: configuring bootstrap node(s) custom-1f0a: waiting for probes: "
     "etcd, kubelet",
     "[INFO] [planner] rkecluster fleet-default/c1: configuring bootstrap node(s) custom-1f0a: waiting for plan to "
     "be applied"},
});

}  // namespace status_rows
}  // namespace

std::span<const Signature> status_signatures() {
  return status_rows::table;
}

}  // namespace drover::diagnose
