// What the host lacks, in the words of whichever program runs into it.
#include <array>

#include "diagnose/logs/signature.hpp"

namespace drover::diagnose {
namespace {
namespace host_rows {

using enum Weight;

constexpr auto table = std::to_array<Signature>({
    {faults::host::inotify_limit,
     certain,
     any_component,
     "too many open files|no space left on device",
     "",
     "A program cannot watch files, because the host's inotify limits are used up.",
     R"(E0302 08:00:01.000000 90 kubelet.go:1530] "Failed to start cAdvisor" err="inotify_add_watch )"
     R"(/sys/fs/cgroup/system.slice: no space left on device")",
     R"(level=error msg="write /var/lib/rancher/rke2/agent/x: no space left on device")",
     {.about = "inotify|fsnotify|watcher|cadvisor|failed to watch|creating watch|raw container factory"}},
    {faults::host::inotify_limit,
     likely,
     any_component,
     "too many open files",
     "",
     "A program cannot open another file or watch. Most often the inotify limits are used up.",
     R"(level=fatal msg="failed to create image import controller: too many open files")",
     R"(level=error msg="http: Accept error: accept tcp [::]:9345: accept4: too many open files")",
     {.unless = "accept|socket:|/proc/"}},
    {faults::host::disk_full,
     certain,
     any_component,
     "no space left on device|disk quota exceeded|database or disk is full|not enough space to",
     R"((?:(?P<path>/[^\s:]+): )?(?:no space left|disk quota|database or disk|not enough space))",
     "A write failed because the file system is full[: {path}].",
     R"(level=fatal msg="failed to extract runtime image: write /var/lib/rancher/rke2/data/bin/kubelet: no )"
     R"(space left on device")",
     R"(level=error msg="unable to create session key: disk quota exceeded")",
     {.unless = R"(/sys/fs/cgroup|keyring|session key|kubernetes\.io~(csi|nfs)|/dev/shm|bpf)"}},
    // The pager cuts the reason off.
    {faults::host::disk_full,
     likely,
     component::runtime,
     "extracting data: error writing",
     "",
     "K3s cannot unpack itself into data-dir. Most often the file system is full.",
     R"(level=fatal msg="extracting data: error writing to /var/lib/rancher/k3s/data/58cb>)",
     R"(level=info msg="Preparing data dir /var/lib/rancher/k3s/data/58cb")",
     {.unless = "read-only|permission denied"}},
    {faults::host::disk_full, likely, component::kubelet,
     "attempting to reclaim|must evict pod|nodehasdiskpressure|[diskpressure]|"
     "node.kubernetes.io/disk-pressure|kubelethasdiskpressure|node was low on resource|unable to evict any pods",
     R"(ephemeral-storage|inodes|diskpressure|(?:taint .|^taints: )node.kubernetes.io/disk-pressure)",
     "The kubelet is short of disk space, so it deletes images and evicts pods.",
     R"(I0302 08:00:01.000000 90 eviction_manager.go:366] "Eviction manager: attempting to reclaim" )"
     R"(resourceName="ephemeral-storage")",
     R"(I0302 08:00:01.000000 90 kubelet_node_status.go:694] "Recording event message for node" )"
     R"(event="NodeHasNoDiskPressure")"},
    {faults::host::disk_full, hint, component::kubelet,
     "over the high threshold|failed to garbage collect required amount", "",
     "The file system that holds the images is nearly full.",
     R"(I0302 08:00:01.000000 90 image_gc_manager.go:383] "Disk usage on image filesystem is over the high )"
     R"(threshold" usage=91)",
     R"(E0302 08:00:01.000000 90 kubelet.go:1615] "Image garbage collection failed once" err="invalid )"
     R"(capacity 0 on image filesystem")"},
    {faults::host::disk_errors,
     likely,
     any_component,
     "input/output error|structure needs cleaning|: bad message",
     R"((?:(?P<path>/[^\s:]+): )?(?:input/output error|structure needs cleaning|bad message))",
     "The disk or its file system fails a read or a write[: {path}].",
     R"(level=error msg="write /var/lib/rancher/k3s/server/db/state.db: input/output error")",
     R"(level=error msg="stat /var/lib/kubelet/pods/1f0a/volumes/kubernetes.io~csi/a: input/output error")",
     {.unless = "/dev/|/proc/|/sys/", .blocks_if = "/rancher/|/var/log/|/etc/"}},
    // It may be about a workload's volume.
    {faults::host::disk_errors,
     hint,
     component::other,
     "i/o error|ext4-fs error|btrfs error|btrfs critical|medium error|corruption detected|corruption of in-memory|"
     "aborting journal|remounting filesystem read-only",
     R"((?:dev(?:ice)? (?P<device>[a-z][\w-]+).*)?$)",
     "The kernel reports errors on a disk[, {device}].",
     "Mar 02 08:00:01 n1 kernel: blk_update_request: I/O error, dev sda, sector 2048 op 0x0:(READ)",
     "Mar 02 08:00:01 n1 kernel: blk_update_request: I/O error, dev fd0, sector 0 op 0x0:(READ)",
     {.unless = R"(dev (fd|sr)\d)"}},
    {faults::host::read_only,
     likely,
     any_component,
     "read-only file system",
     R"((?:(?P<path>/[^\s:]+)\S{0,3}: (?:cannot \w+: )?)?read-only file system)",
     "A write failed because the file system is read-only[: {path}].",
     R"(level=fatal msg="mkdir /var/lib/rancher/rke2/agent: read-only file system")",
     "W0302 08:00:01.000000 90 probe.go:268] Flexvolume plugin directory: mkdir /usr/libexec/kubernetes: read-only "
     "file system",
     {.unless = "/proc/|/sys/|/opt/containerd|flexvolume|kubelet-plugins|/var/lib/kubelet/pods/|rootfs|"
                "startcontainer|/etc/machine-id"}},
    {faults::host::fapolicyd, likely, any_component, "operation not permitted",
     R"((?:fork/exec|exec|sh:(?: line)?(?: \d+:)?) (?P<path>/(?:var/lib/rancher|opt/cni|opt/rke2|)"
     R"(usr/local/bin)/[^\s:]+)(?: failed)?: (?:\S+ bad interpreter: )?operation not permitted)",
     R"({path} may not be run ("operation not permitted"), which is how fapolicyd refuses a program.)",
     R"(level=fatal msg="containerd exited: fork/exec /var/lib/rancher/rke2/data/v1/bin/containerd: )"
     R"(operation not permitted")",
     R"(E0302 08:00:01.000000 90 server.go:1258] "Failed to set rlimit on max file handles" err="operation )"
     R"(not permitted")"},
    {faults::host::fapolicyd, likely, any_component, "operation not permitted|dec=deny",
     R"(dec=deny.*path=\S*(?:rancher|rke2|k3s|/opt/cni)|(?:containerd|runc|rke2|k3s)\S*: error while loading shared )"
     R"(libraries.*not permitted|fork/exec \S*/(?:containerd|runc|kubelet|run\.sh)\S*: operation not permitted)",
     "One of the node's programs may not be run or loaded, which is how fapolicyd refuses it.",
     R"(level=error msg="fork/exec /data/rke2/bin/containerd-shim-runc-v2: operation not permitted")",
     "rule=9 dec=deny_audit perm=execute exe=/usr/bin/bash : path=/home/a/tool"},
    {faults::host::noexec, likely, any_component, "permission denied",
     R"((?:fork/exec|exec:?|sh:(?: line)?(?: \d+:)?) (?P<path>\S*/rancher/[^\s:]+|\S*(?:run|install)\.sh|)"
     R"(\S*/bin/(?:containerd|kubelet|runc|k3s)[\w-]*)(?: failed)?: (?:\S+ bad interpreter: )?permission )"
     R"(denied)",
     R"({path} may not be run ("permission denied"), as on a file system mounted with noexec.)",
     R"(level=info msg="[9f2c_0:stderr]: sh: 1: run.sh: Permission denied")",
     R"(level=error msg="open /etc/rancher/rke2/rke2.yaml: permission denied")"},
    // All that K3s said, before 2023, when it could not run what it had unpacked.
    {faults::host::noexec,
     likely,
     component::runtime,
     "permission denied",
     "^permission denied$",
     R"(K3s exits with no more than "permission denied", as it does when data-dir is on a file system )"
     R"(mounted with noexec.)",
     "FATA[0000] permission denied",
     "FATA[0000] open /etc/rancher/k3s/config.yaml: permission denied",
     {.from = "fatal"}},
    // Go's search of PATH passes over a file that it may not run.
    {faults::host::noexec, likely, any_component, "executable file not found",
     "exec: (?P<path>containerd|kubelet|k3s-(?:server|agent)): executable file not found",
     "{path} was unpacked into data-dir but cannot be run from there, as on a file system mounted with noexec.",
     R"(level=error msg="Kubelet exited: exec: \"kubelet\": executable file not found in $PATH")",
     R"(level=warning msg="exec: \"zfs\": executable file not found in $PATH")"},
    {faults::host::out_of_memory, certain, component::other, "killed process|oom killer|oom-kill",
     R"(killed process \d+ \((?P<process>rke2|k3s[\w-]*|etcd|kube-apiserver|kubelet|containerd)\)|)"
     R"(^(?P<process2>rke2-\w+|k3s[\w-]*)\.service: (?:failed with result oom-kill|a process of this unit)|)"
     R"(oom-kill:constraint=constraint_none.*task=(?P<process3>rke2|k3s[\w-]*|etcd|kube-apiserver|kubelet|)"
     R"(containerd),)",
     "The kernel killed {process} for lack of memory.",
     "Mar 02 08:00:01 n1 kernel: Out of memory: Killed process 2210 (kube-apiserver) total-vm:2210000kB",
     "Mar 02 08:00:01 n1 kernel: Memory cgroup out of memory: Killed process 9921 (java) total-vm:2210000kB"},
    {faults::host::out_of_memory,
     likely,
     any_component,
     "runtime: out of memory|cannot allocate memory",
     "",
     "A program of the node was refused memory.",
     "fatal error: runtime: out of memory",
     R"(level=error msg="mkdir /sys/fs/cgroup/memory/kubepods/x: cannot allocate memory")",
     {.unless = "/sys/fs/cgroup|bpf|seccomp"}},
    {faults::host::out_of_memory, likely, component::other, "kubelethasinsufficientmemory", "^memorypressure true",
     "The kubelet is short of memory, so it evicts pods.", "MemoryPressure   True   KubeletHasInsufficientMemory",
     "MemoryPressure   False   KubeletHasSufficientMemory"},
    {faults::host::out_of_memory, hint, component::kubelet, "attempting to reclaim|node was low on resource",
     "(?:name=|resource: |reclaim )memory", "The kubelet is short of memory, so it evicts pods.",
     R"(I0302 08:00:01.000000 90 eviction_manager.go:366] "Eviction manager: attempting to reclaim" )"
     R"(resourceName="memory")",
     R"(I0302 08:00:01.000000 90 eviction_manager.go:366] "Eviction manager: attempting to reclaim" )"
     R"(resourceName="pids")"},
    {faults::host::out_of_memory,
     hint,
     component::other,
     "out of memory: kill|system oom encountered|nodehasinsufficientmemory",
     "",
     "The host as a whole ran short of memory.",
     "Mar 02 08:00:01 n1 kernel: Out of memory: Killed process 9921 (java) total-vm:2210000kB",
     "Mar 02 08:00:01 n1 kernel: Memory cgroup out of memory: Killed process 9921 (java) total-vm:2210000kB",
     {.unless = "cgroup out of memory"}},
    {faults::host::port_in_use,
     certain,
     any_component,
     "address already in use",
     R"((?:listen \w+ (?P<address>\S*):(?P<port>\d+): )?(?:bind: )?address already in use)",
     "A port that the node needs is held by another process[: {port}].",
     R"(level=fatal msg="starting kubernetes: preparing server: listen tcp :9345: bind: address already in )"
     R"(use")",
     R"(E0302 08:00:01.000000 90 proxier.go:1600] "can't open port, skipping it" err="listen tcp4 :31080: )"
     R"(bind: address already in use")",
     {.unless = R"(nodeport|open port|hostport|listen unix|:3[0-2]\d\d\d:|cni|startcontainer)"}},
    {faults::host::clock_skew, certain, any_component,
     "is before |certificate is not yet valid|used before issued|token is not valid yet",
     R"(current time (?P<now>\S+) is before (?P<start>[\dTZ:+-]+)|certificate is not yet valid|token used )"
     R"(before issued|token is not valid yet)",
     "A certificate or token is not valid yet[ (it starts at {start}, and the clock says {now})], so a clock is "
     "wrong.",
     R"(level=error msg="CA cert validation failed: x509: certificate has expired or is not yet valid: )"
     R"(current time 2025-03-02T07:00:01Z is before 2025-03-02T08:00:01Z")",
     R"(level=error msg="x509: certificate has expired or is not yet valid: current time )"
     R"(2025-03-02T09:00:01Z is after 2025-03-02T08:00:01Z")"},
    {faults::host::clock_skew, certain, component::runtime, "t set properly", "server time isnt set properly",
     "The clock is set to a time before 1980, so RKE2 or K3s does not start.",
     R"(level=fatal msg="server time isn't set properly: 1970-01-01 00:00:41 +0000 UTC")",
     R"(level=warning msg="the locale isn't set properly")"},
    {faults::host::clock_skew, hint, component::etcd, "high clock drift|clock difference against peer", "",
     "This host's clock differs from another etcd member's by more than a second.",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"prober found high clock )"
     R"(drift","clock-drift":"41.2s"})",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"prober detected unhealthy status"})"},
    {faults::host::cgroups,
     certain,
     any_component,
     "on a host using cgroup v1|cgroup v1 support is unsupported",
     "not run on|unsupported",
     "The host uses cgroup v1, which this kubelet refuses.",
     R"(E0302 08:00:01.000000 90 run.go:72] "command failed" err="failed to validate kubelet configuration, )"
     R"(error: kubelet is configured to not run on a host using cgroup v1")",
     R"(I0302 08:00:01.000000 90 server.go:700] "cgroup v1 support is in maintenance mode, please migrate )"
     R"(to cgroup v2")",
     {.unless = "maintenance mode|deprecated", .detail = "case=v1"}},
    {faults::host::cgroups, certain, any_component, "cgroup",
     R"(failed to find (?P<controller>memory|cpu|pids) cgroup|failed to find (?P<controller2>cpuset) cgroup )"
     R"(\(v2\)|(?P<controller3>\w+) cgroup (?:controller|support) not found|subsystems? not mounted:? )"
     R"(\[?(?P<controller4>[\w ]*)|has some missing (?:controllers|paths)|unhandled cgroup mode|cgroup )"
     R"(mountpoint does not exist|subsystem mount for required subsystem: (?P<controller5>\w+)|)"
     R"(mountpoint for \w+ not found)",
     "A cgroup controller that the kubelet needs is missing[: {controller}].",
     R"~(level=fatal msg="failed to find memory cgroup (v2)")~",
     R"(level=warning msg="Disabling CPU quotas due to missing cpu controller or cpu.cfs_period_us in the )"
     R"(cgroup")"},
    {faults::host::cgroups, likely, component::kubelet,
     "failed to start containermanager|failed to run kubelet|/proc/self/cgroup: no such|"
     "failed to evacuate root cgroup",
     "cgroup|qos containers|kubepods", "The kubelet exits at start, because it cannot set up its cgroups.",
     R"(E0302 08:00:01.000000 90 kubelet.go:1511] "Failed to start ContainerManager" err="failed to )"
     R"(initialize top level QOS containers: mkdir /sys/fs/cgroup/kubepods: permission denied")",
     R"(E0302 08:00:01.000000 90 kubelet.go:1511] "Failed to start ContainerManager" err="failed to get )"
     R"(rootfs info")"},
    {faults::host::cgroups,
     likely,
     component::containerd,
     "expected cgroupspath to be of format|unable to apply cgroup configuration|setting cgroup config",
     R"(expected cgroupspath|apply cgroup configuration.*(?:read-only|permission denied|no such file|invalid state)|)"
     R"((?:cpu\.(?:max|weight|cfs_\w+)|pids\.max|memory\.max): no such file)",
     "Containers cannot be put in their cgroups: a controller is missing, or containerd uses another cgroup driver.",
     R"(level=error msg="runc create failed: expected cgroupsPath to be of format \"slice:prefix:name\"")",
     R"(level=error msg="error setting cgroup config for procHooks process: unable to set memory limit to 4096")",
     {.blocks_if = "sandbox|expected cgroupspath|kube-system"}},
    {faults::host::kernel_module,
     likely,
     any_component,
     "kernel error received|rule set generation id|rule_append failed|rule_insert failed|chain_add failed|"
     "table_add failed|cannot open session to kernel|iptables is not available",
     "iptables is not available|ipset.*(?:not supported|invalid argument|open session)|generation id: invalid "
     "argument|failed .(?:no such file|operation not supported)",
     "The kernel lacks a netfilter module that the node's rules need.",
     R"(level=fatal msg="network policy controller: ipset v7.16: Kernel error received: set type not supported")",
     R"(level=error msg="iptables: RULE_APPEND failed (No such file or directory): rule in chain INPUT")",
     {.unless = "ip6tables|ipv6", .blocks_if = "panic|exiting"}},
    {faults::host::kernel_module,
     likely,
     any_component,
     "do you need to insmod|missing kernel module|failed to check br_netfilter|operation not supported|"
     "protocol not supported|no such device|t load match|t find match|t load target",
     "do you need to insmod|missing kernel module|couldnt (?:load|find) (?:match|target)|"
     "failed to check (?P<module>br_netfilter)|(?:(?P<module2>vxlan|wireguard)|flannel exited|"
     "register (?:flannel )?network).*operation not supported|initialize nft: protocol not supported|"
     "(?P<module3>overlay).*no such device",
     "The kernel lacks a module that the node needs[: {module}].",
     R"(level=fatal msg="flannel exited: failed to register flannel network: failed to create vxlan device: )"
     R"(operation not supported")",
     "E0302 08:00:01.000000 90 kubelet_network_linux.go:71] ip6tables: can't initialize table `nat': Table does not "
     "exist (do you need to insmod?)",
     {.unless = "ip6tables|ipv6"}},
    // A chain that another program has flushed gives the same words, once.
    {faults::host::kernel_module,
     passing,
     any_component,
     "no chain/target/match by that name",
     "failed to (?:ensure|execute|setup|append)",
     "iptables refuses the node's rules, as when a match's module is missing.",
     "E0302 08:00:01.000000 90 proxier.go:677] Failed to ensure chain jumps: iptables: No chain/target/match by that "
     "name.",
     "E0302 08:00:01.000000 90 cleanup.go:70] Error flushing chain: iptables: No chain/target/match by that name.",
     {.unless = "ip6tables|ipv6"}},
    // In a container, or with the module built in, this does no harm.
    {faults::host::kernel_module, hint, component::runtime, "fatal: module |failed to load kernel module",
     R"(module (?P<module>overlay|br_netfilter|nf_conntrack|iptable_nat)\b)",
     "The kernel module {module} could not be loaded.",
     "Mar 02 08:00:01 n1 modprobe[700]: modprobe: FATAL: Module br_netfilter not found in directory "
     "/lib/modules/6.1.0",
     R"(level=info msg="Module br_netfilter was already loaded")"},
    {faults::host::rke2_rpm, certain, component::agent, "with existing rke2 rpms", "",
     "The installer refuses this host, because RKE2 is installed from an RPM.",
     R"(level=info msg="[9f2c_0:stderr]: [ERROR]  Cannot perform tar install on host with existing RKE2 )"
     R"(RPMs - please run rke2-uninstall.sh first")",
     R"(level=info msg="[9f2c_0:stderr]: + fatal 'Cannot perform tar install on host with existing RKE2 )"
     R"(RPMs'")"},
    {faults::host::cis_prerequisites, certain, any_component,
     "unknown user etcd|unknown group etcd|invalid kernel parameter value|invalid kernel flag",
     R"((?P<reason>unknown (?:user|group) etcd|invalid kernel (?:parameter value \S+ - expected \d+|flag: )"
     R"([^,]+))|$)",
     "The CIS profile, or protect-kernel-defaults, is set, and the host is not prepared for it[: {reason}].",
     R"(level=fatal msg="invalid kernel parameter value kernel.panic=0 - expected 10\nmissing required: )"
     R"(user: unknown user etcd\n")",
     R"(level=warning msg="not running in CIS mode")"},
    {faults::host::selinux, likely, component::runtime, "not running in context", "",
     "SELinux is on, but RKE2 or K3s does not run in the context that its policy gives it.",
     R"(level=warning msg="SELinux is enabled for rke2 but process is not running in context )"
     R"('container_runtime_t', rke2-selinux policy may need to be applied")",
     R"(level=warning msg="SELinux is enabled on this host, but rke2 has not been started with --selinux - )"
     R"(containerd SELinux support is disabled")"},
    {faults::host::selinux, likely, component::other,
     "permissive=0|/attr/keycreate|/attr/exec|failed at step exec|failed to execute |"
     "failed to locate executable|selinux is preventing",
     R"(denied.*comm=\(?(?:rke2|k3s|etcd|containerd|runc|kubelet|kube-apiserver).*permissive=0|)"
     R"(/attr/(?:keycreate|exec): (?:invalid argument|permission denied)|bin/(?:rke2|k3s|)"
     R"(rancher-system-agent): permission denied|selinux is preventing \S*(?:rke2|k3s|etcd|containerd|runc|)"
     R"(kube))",
     "SELinux denies one of the node's programs what it needs.",
     R"(Mar 02 08:00:01 n1 audit[900]: AVC avc:  denied  { write } for  pid=900 comm="etcd" name="etcd" )"
     R"(tclass=dir permissive=0)",
     R"(Mar 02 08:00:01 n1 audit[900]: AVC avc:  denied  { write } for  pid=900 comm="etcd" name="etcd" )"
     R"(tclass=dir permissive=1)"},
    {faults::host::selinux, likely, component::agent, "container_runtime_exec_t|container-selinux|k3s-selinux policy",
     R"(^failed to apply container_runtime|^failed to find the k3s-selinux|nothing provides container-selinux|)"
     R"(requires: )"
     "container-selinux",
     "The installer cannot put the SELinux policy in place.",
     "[ERROR]  Failed to apply container_runtime_exec_t to /usr/local/bin/k3s",
     "Installing : container-selinux-2.229.0-1.el9.noarch"},
    {faults::host::file_permissions, likely, component::etcd, "permission denied",
     R"(open (?P<path>\S+/server/(?:db/etcd|tls/etcd)\S*): permission denied)", "etcd may not read {path}.",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","msg":"failed to verify flags","error":"open )"
     R"(/var/lib/rancher/rke2/server/db/etcd/config: permission denied"})",
     "error: open /etc/rancher/rke2/rke2.yaml: permission denied"},
    {faults::host::file_permissions, certain, component::agent, "which was not expected 0600|was not owned by uid",
     R"(file (?P<path>/\S+) (?:had permission|was not owned))",
     "The agent refuses {path}, which only root may own and read.",
     R"(level=fatal msg="unable to parse config file: file /etc/rancher/agent/config.yaml was not owned by uid=0 )"
     R"(gid=0")",
     R"(level=info msg="Using directory /var/lib/rancher/agent/work for work")"},
    {faults::host::file_permissions, likely, component::agent, "permission denied|must be run as root|need to be root",
     R"(^(?:sh: \d+: cannot create|tee:|mkdir: cannot create directory) (?P<path>/(?:etc|usr/local|)"
     R"(var/lib/rancher)[^\s:]*): permission|)"
     R"(^(?:this script )?must be run as root|^you need to be root)",
     "The installer does not run as root, or may not write where it has to[: {path}].",
     "tee: /etc/systemd/system/rancher-system-agent.env: Permission denied", "tee: /home/a/out: Permission denied"},
    // The node works, but this user's kubectl does not.
    {faults::host::file_permissions, hint, component::other, ".yaml: permission denied",
     R"(open (?P<path>/etc/rancher/\w+/(?:k3s|rke2)\.yaml))", "This user may not read the kubeconfig, {path}.",
     "error: open /etc/rancher/rke2/rke2.yaml: permission denied", "error: open /home/a/app.yaml: permission denied"},
});

}  // namespace host_rows
}  // namespace

std::span<const Signature> host_signatures() {
  return host_rows::table;
}

}  // namespace drover::diagnose
