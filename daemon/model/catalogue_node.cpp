// Codes for the Node object, and for probes.
#include <array>

#include "model/catalogue_families.hpp"

namespace drover::model {

std::span<const CatalogueEntry> node_codes() {
  using enum Severity;
  using enum Proof;
  static constexpr auto entries = std::to_array<CatalogueEntry>({
      {"node.name-changed", blocking, provoked, "The host's name is no longer its Node's name",
       "The hostname or node-name differs from the name that the node joined with. Under the new name it registers as "
       "a second Node, and the old one goes NotReady.",
       "Give the old name back (hostnamectl set-hostname OLD, or node-name: OLD) and restart RKE2. Then delete the "
       "Node with the new name, if one appeared."},
      {"node.not-ready", blocking, sample, "The Node is not Ready",
       "The kubelet reports a problem, or has stopped reporting. No new pods are placed here.",
       "Read the conditions in kubectl describe node NAME, and the end of agent/logs/kubelet.log in data-dir."},
      {"node.cni-not-ready", blocking, provoked, "The pod network is not set up on this node",
       "The CNI's pod has not written its configuration, so the Node stays NotReady. This is usual for the first "
       "minutes.",
       "Find the CNI's pod for this node and its install job, and read their events and logs: kubectl -n kube-system "
       "get pods -o wide. With cni: none, install a CNI."},
      {"node.labels-not-applied", warning, provoked, "The Node lacks a label or taint that is configured",
       "node-label and node-taint count only when a Node first registers. Labels in a pool's machineDeploymentLabels "
       "never reach the Node.",
       "Set it now with kubectl label node NAME KEY=VALUE, or kubectl taint. For later nodes, use --label when "
       "joining, or the pool's labels."},
      {"node.machine-label-mismatch", blocking, provoked, "The Node's machine label is not its Machine's",
       "Rancher finds a Node only by the label rke.cattle.io/machine, which must be the Machine's UID. With another "
       "value the Machine stays at \"Waiting for Node Ref\", though the Node works.",
       "Compare with the Machine's metadata.uid on Rancher's cluster, then run: kubectl label node NAME "
       "rke.cattle.io/machine=UID --overwrite. In your own config files write node-label+, since node-label erases "
       "Rancher's."},
      {"node.not-linked", blocking, provoked, "Rancher has not linked the Node to its Machine",
       "The Node lacks the annotation cluster.x-k8s.io/machine. Rancher takes the first Node with the Machine's label, "
       "and needs it Ready and with a providerID.",
       "Run kubectl get nodes -L rke.cattle.io/machine, and delete a dead Node that has the same value. Check that the "
       "value is the Machine's UID, and that cattle-cluster-agent in cattle-system runs and reaches Rancher."},
      {"node.cloud-uninitialized", blocking, provoked, "No cloud controller has initialised the Node",
       "The Node still has the taint node.cloudprovider.kubernetes.io/uninitialized, so it has no providerID and most "
       "pods stay Pending.",
       "Check that the cloud controller manager is installed and read its log, in kube-system: wrong credentials and a "
       "VM that it cannot find by name are usual. Do not remove the taint by hand."},
      {"node.provider-mismatch", blocking, provoked,
       "The Node belongs to another cloud provider than the configured one",
       "A providerID is set once. A new provider's controller finds no machine for the old one, and Kubernetes then "
       "deletes the Node.",
       "First undo the change of cloud-provider-name in the cluster's configuration, before more Nodes are deleted. "
       "Where the change was approved, its undoing is held too: run drover approve there. To "
       "move to another provider, build a new cluster or new nodes with it."},
      {"node.deleted", blocking, provoked, "The Node was deleted from the cluster",
       "This host had joined, but its Node is gone, and a running kubelet does not register again. An operator or a "
       "cloud controller removed it.",
       "If the cloud provider was changed, undo that first. Then restart RKE2 to register again. Under Rancher, and "
       "for an etcd node, replace the machine instead, one at a time."},
      {"node.cluster-agent-unreachable", blocking, sample, "cattle-cluster-agent cannot reach Rancher",
       "The pod cannot fetch Rancher's /ping, so Rancher waits for the cluster to connect. The cluster itself works.",
       "Make Rancher's server-url resolve and answer from inside a pod: pods ask CoreDNS and do not see the host's "
       "/etc/hosts. Check the proxy settings and the CNI's port between nodes. See: kubectl -n cattle-system logs -l "
       "app=cattle-cluster-agent"},
      {"probe.failing", blocking, provoked, "A health probe of the plan fails",
       "The component does not answer its health check, and nothing deeper is known. This is usual while it starts.",
       "Read that component's log: agent/logs/kubelet.log in data-dir for the kubelet, and "
       "/var/log/pods/kube-system_NAME* for the others."},
      {"stage.overdue", blocking, sample, "The node has waited for longer than is usual",
       "No rule names a cause. The finding says what is being waited for, since when, and the last error seen. drover "
       "keeps waiting.",
       "Read on from the last error, with: journalctl -t drover -t rke2 -t k3s. To ask for help, attach the output of: "
       "drover bundle"},
  });
  return entries;
}

}  // namespace drover::model
