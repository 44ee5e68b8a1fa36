// What the host itself lacks.
#include "model/faults/terms.hpp"

namespace drover::faults::host {

constexpr Fault disk_full{.code = disk_full_error.code, .proof = provoked, .blocks = Blocks::install,
    .title = "A file system is full",
    .explanation = "It has no bytes or no inodes left, so writes fail. Near that point the kubelet also evicts pods "
        "and deletes images.",
    .remedy = {
        {"Free space[ in {mount}], or grow the file system. Old logs and snapshots are safe to move; do not delete "
         "anything in server/db/etcd or in containerd's folders by hand."},
        only_if("!mount", {"Find the file system that is full.", "df -h; df -i"}),
        only_if("short_of=bytes", {"See what fills it.", "du -x -d 3 {mount} | sort -n"}),
        only_if("short_of=inodes", {"See what fills it.", "du -x --inodes -d 3 {mount} | sort -n"})},
    .refuted_by = runtime_up,
    .causes = {etcd::slow_disk, etcd::no_quorum, runtime::containerd_failed, plan::instruction_failed,
        enroll::connection_file_corrupt, image::digest_mismatch}};

constexpr Fault read_only{.code = read_only_error.code, .proof = provoked, .blocks = Blocks::install,
    .title = "A file system is read-only",
    .explanation = "A folder that must be written is on a read-only mount. The kernel also remounts a disk so after "
        "I/O errors.",
    .remedy = {
        {"Look in dmesg for disk errors first. On an immutable system, install under a writable prefix such as /opt."},
        only_if("!mount", {"Find the mount.", "findmnt -T {path}"}),
        {"If the disk is sound, correct /etc/fstab and mount it writable.", "mount -o remount,rw {mount}"}},
    .refuted_by = runtime_up,
    .causes = {etcd::slow_disk, etcd::no_quorum, runtime::containerd_failed, plan::instruction_failed}};

constexpr Fault noexec{.code = "host.noexec", .proof = provoked, .blocks = Blocks::install,
    .title = "Programs may not run from a folder",
    .explanation = "The folder is on a file system mounted with noexec. The agent's work folder and RKE2's data-dir "
        "both hold programs.",
    .remedy = {
        only_if("!mount", {"Find the mount.", "findmnt -T {path}"}),
        {"For the next boot, take noexec out of the line[ for {mount}] in /etc/fstab, or give /var/lib/rancher a mount "
         "of its own without it."},
        repair("Let programs run from it now.", Act::run, {"mount", "-o", "remount,exec", "{mount}"})},
    .refuted_by = runtime_up, .causes = {runtime::containerd_failed, plan::instruction_failed}};

constexpr Fault out_of_memory{.code = "host.out-of-memory", .blocks = Blocks::install,
    .title = "The host ran out of memory",
    .explanation = "The kernel killed a process of the cluster, or refused it memory.",
    .remedy = {
        {"See what was killed.", "journalctl -k --no-pager | grep -i 'out of memory'"},
        {"Add memory (a server needs 4 GiB or more), or move work off this host and keep room with the kubelet's "
         "system-reserved.", "", on_node, disruptive}},
    .refuted_by = runtime_up, .causes = {etcd::slow_disk, runtime::containerd_failed}};

constexpr Fault inotify_limit{.code = "host.inotify-limit", .blocks = Blocks::install,
    .title = "The inotify limits are used up",
    .explanation = "A program could not watch a file. The error reads \"too many open files\" or \"no space left on "
        "device\", but neither open files nor the disk are at fault.",
    .remedy = {
        repair("Raise the limit.", Act::set_sysctls,
         {"{sysctls...|fs.inotify.max_user_instances=8192,fs.inotify.max_user_watches=1048576}"}),
        repair("Keep it for the next boot.", Act::add_lines,
         {sysctl_file, "{sysctls...|fs.inotify.max_user_instances=8192,fs.inotify.max_user_watches=1048576}"})},
    .refuted_by = runtime_up, .causes = {runtime::containerd_failed}};

constexpr Fault port_in_use{.code = "host.port-in-use", .proof = provoked, .blocks = Blocks::install,
    .title = "A port that the node needs is taken",
    .explanation = "Another process listens there: often another Kubernetes, a system etcd, or what an earlier install "
        "left running.",
    .remedy = {
        only_if("!pid !service", {"See who holds it.", "ss -ltnp[ sport = :{port}]"}),
        only_if("!pid !service", {"Move that program to another port, or use another host. Do not stop an etcd or a "
         "Kubernetes before you know whose it is: it may be this cluster's own, whose pods outlive a restart.", "",
         on_node, disruptive}),
        only_if("case=cluster", {"It is part of a cluster, perhaps of this one, so do not stop it unchecked. See what "
         "it serves.", "ps -ww -o unit,args -p {pid}"}),
        only_if("case=cluster", {"If it is this cluster's datastore, name it in datastore-endpoint. If it belongs to "
         "another cluster, take this host out of that one first, or use another host."}),
        only_if("!case pid !service", {"Move that program to another port. Only if nothing needs it, stop it.",
         "kill {pid}", on_node, disruptive}),
        only_if("!case service", {"Move that service to another port. Only if nothing needs it, stop it.",
         "systemctl disable --now {service}", on_node, disruptive})},
    .refuted_by = runtime_up, .causes = {etcd::no_quorum, runtime::containerd_failed}};

constexpr Fault clock_skew{.code = "host.clock-skew", .proof = provoked, .blocks = Blocks::install,
    .title = "The clock is wrong",
    .explanation = "This host's time differs from the server's, so certificates and tokens look expired or not yet "
        "valid.",
    .remedy = {
        only_if("!case=own", {"Compare date -u on both hosts, and turn on time synchronisation on the one that is wrong.",
         "timedatectl set-ntp true"}),
        only_if("case=own", repair("Turn on time synchronisation.", Act::run, {"timedatectl", "set-ntp", "true"}))},
    .refuted_by = runtime_up,
    .causes = {tls::expired, runtime::cert_expired, image::untrusted, enroll::credential_revoked}};

constexpr Fault cgroups{.code = "host.cgroups", .blocks = Blocks::install,
    .title = "The cgroup set-up does not suit the kubelet",
    .explanation = "A controller (memory, cpu, cpuset or pids) is missing, or the host uses cgroup v1 and this kubelet "
        "refuses it.",
    .remedy = {
        only_if("!case=v1", {"For a controller that is off, add cgroup_enable={controller|memory} to the kernel's "
         "command line (for memory, also cgroup_memory=1), and reboot. In a container, have the controllers delegated "
         "to it.", "", on_node, disruptive}),
        only_if("!controller", {"For cgroup v2, add systemd.unified_cgroup_hierarchy=1 to the kernel's command line "
         "and reboot. Until then, failCgroupV1: false in the kubelet's config file lets it start.", "",
         on_node, disruptive})},
    .refuted_by = runtime_up, .causes = {runtime::containerd_failed}};

constexpr Fault kernel_module{.code = "host.kernel-module", .blocks = Blocks::install,
    .title = "A kernel module is missing",
    .explanation = "The node needs overlay, br_netfilter, the netfilter tables and, for most CNIs, vxlan.",
    .remedy = {
        only_if("!line", {"Allow the module, or install the extra modules for the running kernel, or reboot into the "
         "kernel that was installed last.", "", on_node, disruptive}),
        only_if("!line", {"List it in /etc/modules-load.d, and load it.", "modprobe {module}"}),
        only_if("line", repair("Turn the line that forbids it into a comment.", Act::edit_line,
         {"{file}", "{line}", "install", "#install"})),
        only_if("line", repair("Load it.", Act::run, {"modprobe", "{module}"})),
        only_if("line", repair("Have it loaded at each boot.", Act::add_lines,
         {"/etc/modules-load.d/kubernetes.conf", "{module}"}))},
    .refuted_by = runtime_up, .causes = {runtime::containerd_failed}};

constexpr Fault rke2_rpm{.code = "host.rke2-rpm", .blocks = Blocks::install, .title = "RKE2 is installed from an RPM",
    .explanation = "Rancher's installer uses the tarball, and refuses a host that has the rke2-common package. It "
        "changed nothing.",
    .remedy = {
        {"Use a host without RKE2."},
        backup({"Or, only if this host belongs to no cluster, go on: copy its state.", copy_node_state}),
        {"Remove the packages.", "dnf remove rke2-server rke2-agent rke2-common", on_node, destructive}},
    .refuted_by = runtime_up, .causes = {plan::instruction_failed}};

constexpr Fault cis_prerequisites{.code = "host.cis-prerequisites", .proof = provoked, .blocks = Blocks::install,
    .title = "The host is not prepared for the CIS profile",
    .explanation = "With profile: cis, RKE2 exits unless four kernel settings are right and, on a server, the user and "
        "group etcd exist. protect-kernel-defaults makes the kubelet check the settings too. No installer sets them.",
    .remedy = {
        only_if("!case=sysctls", repair("On a server, add the group etcd.", Act::run, {"groupadd", "-rf", "etcd"})),
        only_if("!case=sysctls !has_user", repair("Add the user etcd.", Act::run,
         {"useradd", "-r", "-g", "etcd", "-s", "/sbin/nologin", "-M", "etcd"})),
        only_if("!case=account", repair("Set the kernel's settings.", Act::set_sysctls,
         {"{sysctls...|vm.overcommit_memory=1,vm.panic_on_oom=0,kernel.panic=10,kernel.panic_on_oops=1}"})),
        // All four, since one that is right now may have been set by a kubelet, and not at boot.
        only_if("!case=account", repair("Keep them for the next boot.", Act::add_lines,
         {sysctl_file, "vm.overcommit_memory=1", "vm.panic_on_oom=0", "kernel.panic=10", "kernel.panic_on_oops=1"}))},
    .refuted_by = runtime_up, .causes = {runtime::crash_loop, etcd::no_quorum}};

constexpr Fault selinux{.code = "host.selinux", .blocks = Blocks::install,
    .title = "SELinux is enforcing without RKE2's policy",
    .explanation = "RKE2 does not run in the context container_runtime_t, or its files are not labelled, so containers "
        "are denied access.",
    .remedy = {
        only_if("!case=label", {"See the denials.", "ausearch -m avc -ts recent"}),
        only_if("!case=label", {"Install container-selinux and {runtime|RUNTIME}-selinux, and set selinux: true. Then "
         "label the program.", "restorecon -v $(command -v {program})"}),
        only_if("!case=label", restart_runtime),
        only_if("case=label", repair("Give the program the policy's label.", Act::run, {"restorecon", "-v", "{program}"})),
        only_if("case=label", repair_by_restart)},
    .refuted_by = runtime_up, .causes = {runtime::containerd_failed, plan::instruction_failed}};

constexpr Fault fapolicyd{.code = "host.fapolicyd", .blocks = Blocks::install,
    .title = "fapolicyd blocks the node's programs",
    .explanation = "fapolicyd runs with no rule for RKE2, so its programs fail with \"operation not permitted\".",
    .remedy = {
        repair("Allow the node's programs.", Act::add_lines,
         {"/etc/fapolicyd/rules.d/80-{runtime|kubernetes}.rules", "allow perm=any all : dir=/var/lib/rancher/",
          "allow perm=any all : dir=/opt/cni/", "allow perm=any all : dir=/run/k3s/",
          "allow perm=any all : dir=/var/lib/kubelet/"}),
        only_if("moved_data_dir", repair("Allow those in data-dir too.", Act::add_lines,
         {"/etc/fapolicyd/rules.d/80-{runtime}.rules", "allow perm=any all : dir={moved_data_dir}/"})),
        repair("Compile the rules.", Act::run, {"fagenrules", "--load"}),
        repair("Restart fapolicyd.", Act::run, {"systemctl", "restart", "fapolicyd"})},
    .refuted_by = runtime_up, .causes = {runtime::containerd_failed, plan::instruction_failed}};

constexpr Fault disk_errors{.code = "host.disk-errors", .proof = provoked,
    .title = "The disk or its file system reports errors",
    .explanation = "Reads or writes fail in the device or the file system. Whatever is stored there may be damaged, and "
        "more writing can make that worse.",
    .remedy = {
        {"Read what the kernel says, and of which device.", "journalctl -k -p err -n 50 --no-pager"},
        only_if("!member=no", {"On a server, copy {data_dir|DATA_DIR}/server/token and the snapshots in "
         "{data_dir|DATA_DIR}/server/db/snapshots to another host. A snapshot does not open without the token."}),
        {"Check the device[ {device}] or its storage network. Then repair the file system[ {mount}] while it is "
         "unmounted, or replace the host.", "", on_node, disruptive}},
    .refuted_by = runtime_up,
    .causes = {read_only, etcd::data_corrupt, etcd::slow_disk, etcd::no_quorum, runtime::containerd_failed,
        runtime::datastore_failed}};

constexpr Fault file_permissions{.code = "host.file-permissions", .proof = provoked,
    .title = "A program may not use a file that it needs",
    .explanation = "The file's owner, mode or attributes, or those of a folder above it, keep the program out. A strict "
        "umask does this to etcd under the CIS profile, where it does not run as root. SELinux gives the same error, and "
        "also logs a denial.",
    .remedy = {
        only_if("case=mode", repair("Make it executable. Its unit tries again by itself.", Act::run,
         {"chmod", "755", "{path}"})),
        only_if("case=immutable", {"Take the attribute off, and out of whatever hardening has set it. To keep a change to "
         "containerd's config, put it in a template. The unit tries again by itself.", "chattr -i {paths...}"}),
        only_if("!case", {"See the owner and mode of each part of the path.", "namei -l {path}"}),
        only_if("!case", {"Give the program's user access to that path alone, and leave the unit's UMask at 0022. Do not "
         "change all of data-dir, which holds keys and the files of images. If the path looks right, look for a denial "
         "by SELinux or AppArmor."}),
        only_if("!case", restart_runtime)},
    .refuted_by = runtime_up,
    .causes = {etcd::no_quorum, etcd::unresponsive, runtime::containerd_failed, runtime::datastore_failed,
        plan::instruction_failed}};

}  // namespace drover::faults::host
