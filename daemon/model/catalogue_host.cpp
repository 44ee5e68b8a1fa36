// Codes for what the host itself lacks.
#include <array>

#include "model/catalogue_families.hpp"

namespace drover::model {

std::span<const CatalogueEntry> host_codes() {
  using enum Severity;
  using enum Proof;
  static constexpr auto entries = std::to_array<CatalogueEntry>({
      {"host.disk-full", blocking, provoked, "A file system is full",
       "It has no bytes or no inodes left, so writes fail. Near that point the kubelet also evicts pods and deletes "
       "images.",
       "Find it with df -h and df -i, then free space or grow it. Old logs and snapshots are safe to move; do not "
       "delete anything in server/db/etcd or in containerd's folders by hand."},
      {"host.read-only", blocking, provoked, "A file system is read-only",
       "A folder that must be written is on a read-only mount. The kernel also remounts a disk so after I/O errors.",
       "Run findmnt -T PATH, and look for disk errors in dmesg first. If the disk is sound, mount it writable; on an "
       "immutable system, install under a writable prefix such as /opt."},
      {"host.noexec", blocking, provoked, "Programs may not run from a folder",
       "The folder is on a file system mounted with noexec. The agent's work folder and RKE2's data-dir both hold "
       "programs.",
       "Run findmnt -T PATH. Give /var/lib/rancher a mount of its own without noexec, or run mount -o remount,exec "
       "MOUNTPOINT and change /etc/fstab to match."},
      {"host.out-of-memory", blocking, sample, "The host ran out of memory",
       "The kernel killed a process of the cluster, or refused it memory.",
       "See what was killed: journalctl -k -g 'Out of memory'. Add memory (a server needs 4 GiB or more), or move work "
       "off this host and keep room with the kubelet's system-reserved."},
      {"host.inotify-limit", blocking, sample, "The inotify limits are used up",
       "A program could not watch a file. The error reads \"too many open files\" or \"no space left on device\", but "
       "neither open files nor the disk are at fault.",
       "Run: sysctl -w fs.inotify.max_user_instances=8192 fs.inotify.max_user_watches=524288. Keep both in a file in "
       "/etc/sysctl.d."},
      {"host.port-in-use", blocking, provoked, "A port that the node needs is taken",
       "Another process listens there: often another Kubernetes, a system etcd, or what an earlier install left "
       "running.",
       "See who holds it: ss -ltnp 'sport = :PORT'. If that service is not needed, stop and disable it; otherwise use "
       "another host."},
      {"host.clock-skew", blocking, provoked, "The clock is wrong",
       "This host's time differs from the server's, so certificates and tokens look expired or not yet valid.",
       "Compare date -u on both hosts, and turn on time synchronisation on the one that is wrong: timedatectl set-ntp "
       "true"},
      {"host.cgroups", blocking, sample, "The cgroup set-up does not suit the kubelet",
       "A controller (memory, cpu, cpuset or pids) is missing, or the host uses cgroup v1 and this kubelet refuses it.",
       "Add to the kernel's command line and reboot: systemd.unified_cgroup_hierarchy=1 for cgroup v2, and "
       "cgroup_enable=memory cgroup_memory=1 for a missing memory controller. In a container, have the controllers "
       "delegated to it."},
      {"host.kernel-module", blocking, sample, "A kernel module is missing",
       "The node needs overlay, br_netfilter, the netfilter tables and, for most CNIs, vxlan.",
       "Load it with modprobe NAME and list it in /etc/modules-load.d. If it is not found, install the extra modules "
       "for the running kernel, or reboot into the kernel that was installed last."},
      {"host.rke2-rpm", blocking, sample, "RKE2 is installed from an RPM",
       "Rancher's installer uses the tarball, and refuses a host that has the rke2-common package. It changed nothing.",
       "Use a host without RKE2. Or, if this host belongs to no cluster, remove the packages: dnf remove rke2-server "
       "rke2-agent rke2-common"},
      {"host.cis-prerequisites", blocking, provoked, "The host is not prepared for the CIS profile",
       "With profile: cis, RKE2 exits unless four kernel settings are right and, on a server, the user and group etcd "
       "exist. protect-kernel-defaults makes the kubelet check the settings too. No installer sets them.",
       "On a server run: useradd -r -M -U -s /sbin/nologin etcd. On every node put vm.overcommit_memory=1, "
       "vm.panic_on_oom=0, kernel.panic=10 and kernel.panic_on_oops=1 in /etc/sysctl.d/60-rke2-cis.conf, and run: "
       "sysctl -p /etc/sysctl.d/60-rke2-cis.conf"},
      {"host.selinux", blocking, sample, "SELinux is enforcing without RKE2's policy",
       "RKE2 does not run in the context container_runtime_t, or its files are not labelled, so containers are denied "
       "access.",
       "Install container-selinux and rke2-selinux (K3s: k3s-selinux), run restorecon -R on the binary and "
       "/var/lib/rancher, set selinux: true, and restart RKE2. To see the denials: ausearch -m avc -ts recent"},
      {"host.fapolicyd", blocking, sample, "fapolicyd blocks the node's programs",
       "fapolicyd runs with no rule for RKE2, so its programs fail with \"operation not permitted\".",
       "In /etc/fapolicyd/rules.d/80-rke2.rules put a line \"allow perm=any all : dir=DIR\" for each of "
       "/var/lib/rancher/, /opt/cni/, /run/k3s/ and /var/lib/kubelet/. Then run: fagenrules --load; systemctl restart "
       "fapolicyd"},
  });
  return entries;
}

}  // namespace drover::model
