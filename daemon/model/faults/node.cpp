// The Node object.
#include "model/faults/terms.hpp"

namespace drover::faults::node {

// The runtime removes the member that a deleted Node's annotations name, and a member keeps its name when its host is
// renamed.
constexpr StepForm keep_both_nodes = only_if("!member=no", {"If an etcd server has two Nodes, delete neither: both name "
    "its one etcd member, and deleting either removes that member."});

constexpr Fault name_changed{.code = "node.name-changed", .proof = provoked,
    .title = "The host's name is no longer its Node's name",
    .explanation = "The hostname or node-name differs from the name that the node joined with. Under the new name it "
        "registers as a second Node, and the old one goes NotReady.",
    .remedy = {
        keep_both_nodes,
        only_if("file", {"Set node-name back to {node|the old name}", "", in_config}),
        only_if("!file", repair("Keep the old name, whatever the host is called.", Act::add_lines,
         {"/etc/rancher/{runtime}/config.yaml.d/40-node-name.yaml", "node-name: \"{node}\""})),
        only_if("!file !case=running", repair_by_restart)},
    .causes = {deleted, not_ready, machine_label_mismatch, etcd::not_a_member}};

constexpr Fault not_ready{.code = "node.not-ready", .title = "The Node is not Ready",
    .explanation = "The kubelet reports a problem, or has stopped reporting. No new pods are placed here.",
    .remedy = {
        {"Read the Node's conditions.", "kubectl describe node {this_node}", in_cluster},
        read_k3s_journal,
        read_kubelet_log},
    .refuted_by = node_read, .vagueness = 60, .causes = {probe::failing, not_linked}};

constexpr Fault cni_not_ready{.code = "node.cni-not-ready", .proof = provoked,
    .title = "The pod network is not set up on this node",
    .explanation = "The CNI's pod has not written its configuration, so the Node stays NotReady. This is usual for the "
        "first minutes.",
    .remedy = {
        {"With cni: none, install a CNI. Otherwise find the CNI's pod for this node and its install job, and read "
         "their events and logs.", "kubectl -n kube-system get pods -o wide", in_cluster}},
    .refuted_by = node_read, .vagueness = 50, .causes = {not_ready, cluster_agent_unreachable}};

constexpr Fault labels_not_applied{.code = "node.labels-not-applied", .severity = warning, .proof = provoked,
    .title = "The Node lacks a label or taint that is configured",
    .explanation = "node-label and node-taint count only when a Node first registers. Labels in a pool's "
        "machineDeploymentLabels never reach the Node.",
    .remedy = {
        repair("For later nodes, use --label when joining, or the pool's labels. On this one, set it now.",
         Act::label_node, {"{this_node}", "{labels...}"})}};

constexpr Fault machine_label_mismatch{.code = "node.machine-label-mismatch", .proof = provoked,
    .title = "The Node's machine label is not its Machine's",
    .explanation = "Rancher finds a Node only by the label rke.cattle.io/machine, which must be the Machine's UID. "
        "With another value the Machine stays at \"Waiting for Node Ref\", though the Node works.",
    .remedy = {
        {"In your own config files write node-label+, since node-label erases Rancher's."},
        repair("Set the label to the Machine's metadata.uid.", Act::label_node,
         {"{this_node}", "rke.cattle.io/machine={uid}"})},
    .causes = {not_linked}};

constexpr Fault not_linked{.code = "node.not-linked", .proof = provoked,
    .title = "Rancher has not linked the Node to its Machine",
    .explanation = "The Node lacks the annotation cluster.x-k8s.io/machine. Rancher takes the first Node with the "
        "Machine's label, and needs it Ready and with a providerID.",
    .remedy = {
        only_if("!uid", {"Check that the label rke.cattle.io/machine is the Machine's UID.", "", in_rancher}),
        keep_both_nodes,
        {"Check that cattle-cluster-agent is connected. If a second Node has the same label, take the label off the one "
         "that is not Ready, with kubectl label node NAME rke.cattle.io/machine-, which is enough for Rancher.",
         "kubectl get nodes -l rke.cattle.io/machine={uid}", in_cluster}},
    .vagueness = 80};

constexpr Fault cloud_uninitialized{.code = "node.cloud-uninitialized", .proof = provoked,
    .title = "No cloud controller has initialised the Node",
    .explanation = "The Node still has the taint node.cloudprovider.kubernetes.io/uninitialized, so it has no "
        "providerID and most pods stay Pending.",
    .remedy = {
        {"Check that the cloud controller manager is installed and read its log, in kube-system: wrong credentials and "
         "a VM that it cannot find by name are usual. Do not remove the taint by hand.", "", in_cluster}},
    .causes = {cluster_agent_unreachable, probe::failing}};

constexpr Fault provider_mismatch{.code = "node.provider-mismatch", .proof = provoked,
    .title = "The Node belongs to another cloud provider than the configured one",
    .explanation = "A providerID is set once. A new provider's controller finds no machine for the old one, and "
        "Kubernetes then deletes the Node.",
    .remedy = {
        {"First undo the change of cloud-provider-name in the cluster's configuration, before more Nodes are deleted. "
         "To move to another provider, build a new cluster or new nodes with it.", "", at_manager, disruptive},
        {"If drover status then shows that the undoing is held too, approve it.", "drover approve",
         on_node, disruptive}},
    .causes = {deleted, cloud_uninitialized}};

constexpr Fault machine_deleted{.code = "node.machine-deleted", .proof = stand_in,
    .title = "The Machine was deleted in Rancher",
    .explanation = "The Node is gone, and so is the plan Secret or the credential for it. The host is no longer part "
        "of the cluster, though RKE2 may still run on it.",
    .remedy = {
        {"Check that Rancher no longer lists this machine. If so, the host can join again once drover and the runtime "
         "have been removed from it.", "", in_rancher},
        backup({"Copy the node's state.", copy_node_state}),
        {"Purge drover, and let it uninstall the runtime. Then run the registration command.", "drover leave --purge",
         on_node, destructive}},
    .causes = {deleted, enroll::credential_revoked, plan::secret_missing}};

constexpr Fault deleted{.code = "node.deleted", .proof = provoked, .title = "The Node was deleted from the cluster",
    .explanation = "This host had joined, but its Node is gone, and a running kubelet does not register again. An "
        "operator or a cloud controller removed it.",
    .remedy = {
        only_if("!case=no-provider", {"If the cloud provider was changed, undo that first.", "", at_manager, disruptive}),
        only_if("!member=no !joins=yes", {"An etcd server loses its member with its Node. If the cluster has other "
         "servers, see that server: names one of them, or this one founds a second, empty cluster when it starts."}),
        only_if("!manager=rancher", {"Unless it was deleted on purpose, restart {unit|RKE2 or K3s} to register again.",
         "systemctl restart --no-block {unit}", on_node, disruptive}),
        only_if("manager=rancher", {"Rancher does not link a Machine to a new Node, so the machine has to be replaced.",
         "", in_rancher}),
        only_if("manager=rancher", backup({"Take an etcd snapshot of the cluster.", "", in_rancher})),
        only_if("manager=rancher", {"Delete the machine, and register the host anew. Replace one at a time.", "",
         in_rancher, destructive})},
    .refuted_by = node_read, .causes = {not_ready}};

constexpr Fault cluster_agent_unreachable{.code = "node.cluster-agent-unreachable",
    .title = "cattle-cluster-agent cannot reach Rancher",
    .explanation = "The pod cannot fetch Rancher's /ping, so Rancher waits for the cluster to connect. The cluster "
        "itself works.",
    .remedy = {
        {"Make Rancher's server-url resolve and answer from inside a pod: pods ask CoreDNS and do not see the host's "
         "/etc/hosts. Check the proxy settings and the CNI's port between nodes.", "", in_cluster},
        {"Read the agent's log.", "kubectl -n cattle-system logs -l app=cattle-cluster-agent", in_cluster}},
    .causes = {not_linked}};

constexpr Fault api_unreachable{.code = "node.api-unreachable", .proof = provoked,
    .title = "The node reaches no API server",
    .explanation = "Its runtime is up, but no control plane answers the kubelet. Its pods go on running. It gets no "
        "new ones, and a control plane that is up will mark it NotReady and move its pods.",
    .remedy = {
        {"See whether a control plane is up, and run drover why there.", "", at_manager},
        {"If one is, check the route and the firewall from this host to its port 6443."}},
    .vagueness = 40, .causes = {not_ready, probe::failing}};

}  // namespace drover::faults::node
