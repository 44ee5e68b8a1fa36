// Codes for RKE2 or K3s, and for the kubelet and etcd that it runs.
#include <array>

#include "model/catalogue_families.hpp"

namespace drover::model {

// NOLINTNEXTLINE(readability-function-size): it is one table
std::span<const CatalogueEntry> runtime_codes() {
  using enum Severity;
  using enum Proof;
  static constexpr auto entries = std::to_array<CatalogueEntry>({
      {"kubelet.bad-flag", blocking, provoked, "The kubelet does not know an argument",
       "The kubelet exits at start, and RKE2 starts it again every five seconds while its unit looks fine. The flag is "
       "misspelt, or was removed in this version. Running containers are not touched.",
       "Remove or correct the entry of kubelet-arg, in the cluster's configuration if a plan wrote it, and restart "
       "RKE2. Write each entry as name=value."},
      {"kubelet.bad-value", blocking, provoked, "The kubelet refuses an argument's value",
       "The kubelet exits at start, because a flag or its config file has a value that it cannot use. Running "
       "containers are not touched.",
       "Correct the entry of kubelet-arg, in the cluster's configuration if a plan wrote it, and restart RKE2. Each "
       "argument is one list item, name=value, with its commas and without inner quotes."},
      {"kubelet.restricted-label", blocking, provoked, "The kubelet may not set a label",
       "A kubelet exits when asked to give its Node a label under kubernetes.io or k8s.io, such as "
       "node-role.kubernetes.io/worker.",
       "Take the label out of node-label and restart RKE2. Once the Node exists, set it through the API: kubectl label "
       "node NAME KEY=VALUE"},
      {"kubelet.cpu-reservation-missing", blocking, provoked, "The static CPU policy has no reserved CPU",
       "With cpu-manager-policy=static the kubelet exits unless some CPU is kept for the system.",
       "Add kube-reserved=cpu=500m, system-reserved=cpu=500m or reserved-cpus=0 to kubelet-arg, and restart RKE2."},
      {"kubelet.cpu-checkpoint", blocking, provoked, "The kubelet's checkpoint is from other settings",
       "The CPU or memory manager's policy, or the host's CPUs, changed since the state file was written, and the "
       "kubelet exits rather than move pinned containers.",
       "Drain the node, then run: rm /var/lib/kubelet/cpu_manager_state"},
      {"kubelet.args-not-applied", warning, provoked, "The kubelet runs without an argument that is configured",
       "The running kubelet's arguments differ from the config: RKE2 has not restarted since the change, or a later "
       "file replaces kubelet-arg.",
       "Write kubelet-arg+ in later files of config.yaml.d, so that they add to the list. Then restart rke2-server or "
       "rke2-agent; containers keep running."},
      {"runtime.bad-config", blocking, provoked, "RKE2 refuses its configuration",
       "A config file cannot be read as YAML, or a key has a value that is fatal. RKE2 exits and is started again "
       "every five seconds.",
       "Correct what is named in /etc/rancher/rke2/config.yaml, config.yaml.d or registries.yaml (K3s: "
       "/etc/rancher/k3s), in the cluster's configuration if a plan wrote it, and restart the unit."},
      {"runtime.token-mismatch", blocking, provoked, "The cluster does not accept this node's token",
       "The token's password is wrong, or the CA hash in it is another cluster's. The node cannot join; the cluster is "
       "not affected.",
       "Set token to the content of /var/lib/rancher/rke2/server/token on a running server (a worker may use "
       "agent-token), check that server: names that same cluster, and restart the unit."},
      {"runtime.config-mismatch", blocking, stand_in, "This server disagrees with the cluster on a critical value",
       "Values such as cluster-cidr, service-cidr, cluster-dns and cluster-domain must be the same on all servers, so "
       "this one may not join.",
       "Give this server the value that the running servers have, and restart it. Do not change the running servers."},
      {"runtime.supervisor-unreachable", blocking, provoked,
       "The server that this node joins through cannot be reached",
       "The node cannot reach the address in server:. Errors that name 127.0.0.1:6444 are about that remote server, "
       "since that port is the node's own load balancer. It keeps trying.",
       "From this host run: curl -k https://SERVER:9345/ping (K3s: port 6443). If there is no \"pong\", check the "
       "address, run drover why on that server, and open TCP 9345 and 6443 to it."},
      {"runtime.wrong-port", blocking, provoked, "server: names the wrong port",
       "RKE2 nodes join on port 9345. Port 6443 is the Kubernetes API, which refuses these requests. K3s uses 6443 for "
       "both.",
       "Set server: https://HOST:9345 and restart the unit. A load balancer must pass 9345 on to port 9345."},
      {"runtime.node-password-rejected", blocking, stand_in, "The node's name is already taken",
       "The cluster knows this name with another node password: two hosts have one hostname, or this host was "
       "reinstalled.",
       "If another live host has this name, give this one its own hostname or node-name. If the old host is gone, run: "
       "kubectl delete node NAME; kubectl -n kube-system delete secret NAME.node-password.rke2 (K3s: .k3s)"},
      {"runtime.stale-data", blocking, provoked, "The data on this host is from another cluster or token",
       "The datastore or the certificates in data-dir were made with another token, or by an earlier install. RKE2 "
       "stops rather than overwrite them.",
       "To keep the data, set token to the value that it was made with (see server/token in data-dir, or your backup). "
       "Only if this host's old cluster is no longer wanted, copy data-dir away, run rke2-uninstall.sh, and join "
       "again."},
      {"runtime.cert-expired", blocking, provoked, "One of the node's own certificates has expired",
       "RKE2 renews most certificates when it restarts. The scheduler's and the controller manager's self-signed ones, "
       "which Rancher's probes use, may not be renewed.",
       "Check the clock, then restart rke2-server or rke2-agent, one server at a time. For the scheduler or controller "
       "manager, move its .crt and .key out of server/tls/kube-scheduler or server/tls/kube-controller-manager and "
       "restart its container. Never remove a CA."},
      {"runtime.containerd-failed", blocking, provoked, "containerd does not start or cannot run containers",
       "No pod, and so no control plane, can start on this node until it does.",
       "Read the end of /var/lib/rancher/rke2/agent/containerd/containerd.log. Check a config.toml.tmpl of your own "
       "against this containerd's version, and that data-dir is on a file system that supports overlayfs."},
      {"runtime.crash-loop", blocking, provoked, "RKE2 or one of its components keeps exiting",
       "It ends with an error that drover has no rule for. The evidence is its last fatal line.",
       "Read the lines before that one: journalctl -u rke2-server -u rke2-agent -n 200, and agent/logs/kubelet.log in "
       "data-dir. To ask for help, attach the output of: drover bundle"},
      {"runtime.stopped", blocking, provoked, "RKE2 or K3s is not running",
       "Its unit is stopped, masked or has failed, and nothing is about to start it. Its containers may still be "
       "running.",
       "Unless it was stopped on purpose, start its unit with: systemctl enable --now --no-block UNIT"},
      {"etcd.not-a-member", blocking, stand_in, "This server is not the etcd member that the cluster knows",
       "Its address or name has changed, or it was removed from the cluster. Its data is still on disk.",
       "If the address changed, give the old one back or set node-ip to it. Otherwise, while the other servers have "
       "quorum: delete this Node, move server/db in data-dir aside, and restart to join anew. For a cluster's only "
       "server, copy server/db away and run: rke2 server --cluster-reset"},
      {"etcd.learner-stuck", blocking, sample, "An etcd learner blocks further joins",
       "etcd takes one new member at a time. One was added but has not caught up, most often because the others cannot "
       "reach it on port 2380.",
       "Wait if another server is joining. Otherwise find the learner with etcdctl member list, and open TCP 2379 and "
       "2380 both ways between it and the other servers. If that host is gone, remove that member only."},
      {"etcd.no-quorum", blocking, provoked, "etcd has no quorum",
       "Half or more of the members are down or cannot reach each other, so there is no leader and the API does not "
       "work. Running containers and the data are not affected.",
       "Start the other etcd servers, and check TCP 2379 and 2380 between them. Only if they are lost for good, copy "
       "server/db away, run rke2 server --cluster-reset on one survivor, and join the others anew."},
      {"etcd.no-space", blocking, provoked, "etcd's database has reached its quota",
       "etcd refuses writes until its NOSPACE alarm is cleared. The limit is quota-backend-bytes, not the disk. Reads "
       "still work.",
       "Take a snapshot. Then run etcdctl compact REVISION, etcdctl defrag on one member at a time, and etcdctl alarm "
       "disarm. If the data really is that large, raise quota-backend-bytes in etcd-arg first."},
      {"etcd.slow-disk", warning, sample, "etcd's disk is too slow",
       "Syncing the log takes so long that requests time out and leaders, also those of the controllers, lose their "
       "leases.",
       "Put server/db in data-dir on an SSD that nothing else keeps busy. To see the load, run: iostat -x 5"},
  });
  return entries;
}

}  // namespace drover::model
