// Why a kubelet exits at start. RKE2's kubelet writes these to kubelet.log, and K3s's to the journal.
#include <array>

#include "diagnose/logs/signature.hpp"

namespace drover::diagnose {
namespace {
namespace kubelet_rows {

using enum Weight;

constexpr auto table = std::to_array<Signature>({
    {faults::kubelet::restricted_label, certain, component::kubelet,
     "validate kubelet flags: unknown |labels specified with --node-labels|"
     "namespace must begin with an allowed prefix",
     R"((?:specified with --node-labels: \[?(?P<label>[^\]]*)|^--node-labels in the|flags: unknown k\S*$))",
     "The kubelet exits at start: it may not give its Node a label under kubernetes.io or k8s.io[ ({label})].",
     "Error: failed to validate kubelet flags: unknown 'kubernetes.io' or 'k8s.io' labels specified with "
     "--node-labels: [node-role.kubernetes.io/infra]",
     R"(level=info msg="Running kubelet --node-labels=node.kubernetes.io/pool=infra")"},
    {faults::kubelet::restricted_label, certain, component::kubelet, "is not allowed to set the following labels",
     R"(following labels: (?P<label>[\w./, -]+)|$)",
     "The API server refuses the Node, because a kubelet may not set one of its labels[ ({label})].",
     R"(E0302 08:00:01.000000 90 kubelet_node_status.go:96] "Unable to register node with API server" )"
     R"(err="node \"n1\" is not allowed to set the following labels: k8s.io/role")",
     R"(level=info msg="Annotations and labels have been set successfully on node: n1")"},
    {faults::kubelet::cpu_reservation_missing, certain, component::kubelet,
     "unable to determine reserved cpu|kubereserved.cpu to be greater than zero", "",
     "The kubelet exits at start: cpu-manager-policy is static, but no CPU is reserved for the system.",
     R"(level=fatal msg="kubelet exited: the static policy requires systemreserved.cpu + kubereserved.cpu )"
     R"(to be greater than zero")",
     R"(I0302 08:00:01.000000 90 policy_static.go:182] "Reserved CPUs not available for exclusive )"
     R"(assignment" reservedSize=1)"},
    {faults::kubelet::cpu_checkpoint,
     certain,
     component::kubelet,
     "memory manager checkpoint file|memory_manager_state|start memory manager error|"
     "the expected machine state is different",
     "could not restore|is different|drain",
     "The kubelet exits at start: the memory manager's checkpoint is from other settings or other hardware.",
     R"(E0302 08:00:01.000000 90 kubelet.go:1511] "Failed to start ContainerManager" err="could not restore )"
     R"(state from checkpoint: please drain this node and delete the memory manager checkpoint file")",
     R"(I0302 08:00:01.000000 90 state_checkpoint.go:80] "Restored state" )"
     R"(file="/var/lib/kubelet/memory_manager_state")",
     {.detail = "path=/var/lib/kubelet/memory_manager_state"}},
    {faults::kubelet::cpu_checkpoint, certain, component::kubelet,
     "differs from state checkpoint policy|cpu manager checkpoint file|remove policy state file|"
     "match with cpus in state|not all reserved cpus|static policy invalid state|start cpu manager error|"
     "could not restore state from checkpoint",
     R"((?:configured policy (?P<value>\w+) differs from state checkpoint policy (?P<checkpoint>\w+).*)?$)",
     "The kubelet exits at start: its CPU checkpoint does not fit its settings[ (cpu-manager-policy is now {value}, "
     "but the checkpoint says {checkpoint})].",
     R"(E0302 08:00:01.000000 90 kubelet.go:1511] "Failed to start ContainerManager" err="configured policy )"
     R"(\"none\" differs from state checkpoint policy \"static\", please drain this node")",
     R"(I0302 08:00:01.000000 90 cpu_manager.go:221] "Starting CPU manager" policy="static")"},
    // K3s runs the API server in its own process, and its flag errors read like the kubelet's.
    {faults::runtime::bad_config,
     certain,
     component::runtime,
     "unknown flag: |error: invalid argument",
     R"(unknown flag: --(?P<flag>[\w.-]+)|for --(?P<flag2>[\w.-]+) flag)",
     "A control-plane component refuses one of its arguments[, --{flag}]; see the kube-*-arg keys.",
     R"(level=info msg="Running kube-apiserver --insecure-port=0")"
     "\n"
     "Error: unknown flag: --insecure-port",
     R"(level=info msg="Running kubelet --insecure-port=0")"
     "\n"
     "Error: unknown flag: --insecure-port",
     {.after = "Running kube-"}},
    {faults::runtime::bad_config,
     certain,
     component::runtime,
     "unknown flag: |invalid argument |unrecognized feature gate",
     "(?:(?:apiserver|scheduler|controller-manager|kube-proxy) exited: |^error: )(?P<reason>.{1,160})",
     "A control-plane component refuses its arguments; see the kube-*-arg keys: {reason}",
     "2025-03-02T08:00:01.000000000Z stderr F Error: unknown flag: --insecure-port",
     "Error: unknown flag: --insecure-port",
     {.unless = "kubelet", .from = "fatal pod"}},
    {faults::kubelet::bad_flag,
     certain,
     component::kubelet,
     "unknown flag: |unknown shorthand flag|bad flag syntax|flag needs an argument",
     R"((?:unknown flag|bad flag syntax|flag needs an argument): -*(?P<flag>[\w.-]*)|unknown shorthand flag)",
     "The kubelet exits at start: it does not know an argument[, --{flag}].",
     R"(E0302 08:00:01.000000 90 run.go:74] "command failed" err="failed to parse kubelet flag: unknown )"
     R"(flag: --network-plugin")",
     "Flag --pod-infra-container-image has been deprecated, will be removed in a future release.",
     {.unless = "(apiserver|scheduler|controller-manager|kube-proxy) exited", .from = "kubelet runtime"}},
    {faults::kubelet::bad_value,
     certain,
     component::kubelet,
     "invalid argument ",
     R"(invalid argument (?P<value>.*?) for (?:-\w, )?--(?P<flag>[\w.-]+) flag)",
     R"(The kubelet exits at start: it refuses the value[ "{value}"] of --{flag}.)",
     R"(Error: failed to parse kubelet flag: invalid argument "cpu" for "--kube-reserved" flag: malformed )"
     R"(pair, expect string=string)",
     "E0302 08:00:01.000000 90 manager.go:1116] Failed to create existing container: write cpu.max: invalid argument "
     "for this cgroup",
     {.unless = "for --(?:service-|etcd-|audit-|oidc-|secure-port|leader-elect|node-cidr)", .from = "kubelet runtime"}},
    {faults::kubelet::bad_value,
     certain,
     component::kubelet,
     "running with swap on is not supported",
     "",
     "The kubelet exits at start: swap is on, and fail-swap-on is true.",
     R"(E0302 08:00:01.000000 90 run.go:74] "command failed" err="failed to run Kubelet: running with swap )"
     R"(on is not supported, please disable swap")",
     R"(I0302 08:00:01.000000 90 server.go:842] "NoSwap is set due to memorySwapBehavior not specified" )"
     R"(FailSwapOn=false)",
     {.detail = "case=swap"}},
    {faults::kubelet::bad_value,
     certain,
     component::kubelet,
     "failed to parse kubelet flag|failed to validate kubelet|failed to load kubelet config|"
     "failed to set feature gates|failed to merge kubelet config|invalid kubelet configuration|"
     "invalid node allocatable configuration|unsupported eviction signal|"
     "failed to construct kubelet dependencies: unknown|initialize logging: ",
     R"((?:failed to (?:parse|validate|load|merge) kubelet \w+(?: file)?[,:]|feature gates[^:]*:) (?:error: )"
     R"(|err=)?(?P<reason>.{1,200}?)(?:, path: .*)?$|$)",
     "The kubelet exits at start: it refuses its arguments or its config file[: {reason}].",
     R"(E0302 08:00:01.000000 90 run.go:74] "command failed" err="failed to validate kubelet configuration, )"
     R"(error: invalid configuration: imageGCLowThresholdPercent (--image-gc-low-threshold) 90 must be less )"
     R"(than 85, path: &TypeMeta{}")",
     R"(I0302 08:00:01.000000 90 server.go:211] "--pod-infra-container-image will not be pruned by the )"
     R"(image garbage collector in kubelet")",
     {.unless = "cgroup v1|no space left"}},
    {faults::kubelet::bad_value,
     certain,
     component::kubelet,
     "failed to run kubelet|kubelet exited: |command failed|failed to start containermanager|"
     "failed to create kubelet",
     R"((?P<reason>(?:unknown (?:policy|cloud provider|command|scope|[\w ]*policy option)|the sysctl |could not )"
     R"(init cloud provider|cannot )"
     R"(reserve|failed to parse|quantities must match|unable to parse quantity|unrecognized feature gate|)"
     R"(eviction (?:percentage )?threshold|grace period must be|resource quantity for|invalid (?:node )"
     R"(labels|taint|--node-ip)|bad --node-ip|unknown topology|the total amount \S+ of type|reserved-cpus|)"
     R"(cloud provider \S+ was specified|cannot set feature gate|failed to enforce \w+ reserved|)"
     R"(invalid configuration:).{0,160}))",
     "The kubelet exits at start: it cannot use a value that it was given: {reason}",
     R"(E0302 08:00:01.000000 90 run.go:74] "command failed" err="failed to run Kubelet: unknown policy: )"
     R"(\"Static\"")",
     R"(E0302 08:00:01.000000 90 run.go:74] "command failed" err="failed to run Kubelet: could not open )"
     R"(/dev/kmsg")",
     {.unless = "has some missing|err=unrecognized feature gate", .from = "kubelet runtime"}},
});

}  // namespace kubelet_rows
}  // namespace

std::span<const Signature> kubelet_signatures() {
  return kubelet_rows::table;
}

}  // namespace drover::diagnose
