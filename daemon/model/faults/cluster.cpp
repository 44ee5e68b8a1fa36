// Waiting on the rest of the cluster, or on its manager.
#include "model/faults/terms.hpp"

namespace drover::faults::cluster {

constexpr Fault role_missing{.code = "cluster.role-missing", .proof = stand_in,
    .title = "The cluster lacks a role, so no plan is sent",
    .explanation = "Rancher sends no plan to any node until etcd, control-plane and worker machines are all "
        "registered, on any hosts. A hub needs etcd and control plane. Nothing is wrong with this host, and rebuilding "
        "it will not help.",
    .remedy = {
        only_if("!manager=hub", {"If a role is missing, most often --worker, register any other host with it. Do not add "
         "the role to this host just to get past the wait: Rancher cannot take it off again.", "", in_rancher}),
        only_if("manager=hub", {"Join a host with the missing role. The hub prints the command.",
         "drover-hub join-command --etcd --controlplane", on_hub})},
    .causes = {waiting_turn}};

constexpr Fault waiting_turn{.code = "cluster.waiting-turn", .proof = provoked,
    .title = "This node waits for another one",
    .explanation = "Servers join and change one at a time, and workers follow them. Nothing is wrong with this host.",
    .remedy = {{"If the wait lasts, run drover why on the node that it waits for."}}, .vagueness = 100};

constexpr Fault no_workers{.code = "cluster.no-workers", .severity = warning, .proof = provoked,
    .title = "The cluster has no worker",
    .explanation = "The servers are tainted, so ordinary pods, and add-ons such as the ingress controller, stay "
        "Pending. The control plane is not affected.",
    .remedy = {{"Join a host as a worker. The hub prints the command.", "drover-hub join-command --worker", on_hub}}};

constexpr Fault undefined{.code = "cluster.undefined", .title = "The hub has no cluster",
    .explanation = "The hub was started with no cluster.yaml, so it only receives progress. This node is enrolled, and "
        "waits.",
    .remedy = {{"Give the hub a cluster.", "drover-hub apply -f cluster.yaml", on_hub}}};

constexpr Fault artifacts_unavailable{.code = "cluster.artifacts-unavailable",
    .title = "The hub cannot find the release's files",
    .explanation = "A plan names each download with its sum, and the hub cannot read the release's list of sums. It "
        "keeps trying. A node that has a plan goes on running with it.",
    .remedy = {
        {"Check kubernetesVersion and artifacts in cluster.yaml. A folder needs the release's sha256sum-ARCH.txt and "
         "its tarball, readable by the hub's user; for a URL, the hub needs a route or HTTPS_PROXY.", "", on_hub}}};

constexpr Fault no_plan{.code = "cluster.no-plan", .title = "The hub cannot make this node's plan",
    .explanation = "cluster.yaml, with this node's roles and labels, gives a config with which the runtime or the "
        "kubelet could not start. Nothing was sent to the node.",
    .remedy = {
        {"Correct what the finding names, and apply the file again.", "drover-hub apply -f cluster.yaml",
         on_hub, disruptive}}};

constexpr Fault agent_too_old{.code = "cluster.agent-too-old", .title = "This drover cannot run the hub's plan",
    .explanation = "The plan uses something that the agent did not list in its hello, so the hub withholds it. Nothing "
        "was changed on the node.",
    .remedy = {{"Upgrade drover on the node to the hub's version.", "", on_hub}}};

constexpr Fault first_node_wiped{.code = "cluster.first-node-wiped", .title = "The only etcd node has lost its state",
    .explanation = "Its plan is the one that founds a cluster. On an empty host that would be a second cluster, which "
        "the other nodes do not trust, so the hub withholds it.",
    .remedy = {
        {"If the server's data folder is lost, look for a snapshot and its token before all else."},
        backup({"Copy what is left of that folder, with its snapshots, to another host."}),
        {"If it is lost, remove the node with drover-hub node remove --force, join a server, and give drover-hub "
         "snapshot restore a fetched file or the name of a snapshot in S3. Do not go on.", "", on_hub, destructive},
        {"Only if the folder is intact, approve the plan.", "drover-hub node approve {name}", on_hub, destructive}}};

constexpr Fault drain_blocked{.code = "cluster.drain-blocked", .title = "Pods cannot leave the node",
    .explanation = "The node is cordoned for a restart or a removal, and a disruption budget or the drain's options "
        "keep some pods on it. It is still running, and its operation waits.",
    .remedy = {
        {"Move or delete the pods that the evidence names.", "", in_cluster, disruptive},
        {"Or change the drain options under upgradeStrategy, and apply the file again.", "", on_hub, disruptive}}};

constexpr Fault node_update_failed{.code = "cluster.node-update-failed", .severity = warning,
    .title = "The hub cannot change the Node",
    .explanation = "The hub labels, taints, uncordons and deletes Nodes through a control plane's agent, and that has "
        "failed for some time. The hub keeps trying.",
    .remedy = {
        {"See that a control plane is online and ready.", "drover-hub nodes", on_hub},
        {"See that the Node exists.", "kubectl get nodes", in_cluster}}};

constexpr Fault step_stuck{.code = "cluster.step-stuck", .severity = warning,
    .title = "A step of an operation does not succeed",
    .explanation = "The hub has asked this node for a step of a reboot, a snapshot, a restore or a rotation, and that "
        "fails or takes far longer than usual. The hub keeps asking, and the rest of the operation waits.",
    .remedy = {
        {"Deal with what the finding names. The operation then goes on by itself."},
        {"To see the operation, or to find its number and cancel it, ask the hub.", "drover-hub ops", on_hub}}};

constexpr Fault version_refused{.code = "cluster.version-refused", .proof = provoked,
    .title = "The cluster cannot go to that version",
    .explanation = "Kubernetes is upgraded one minor version at a time, and is not downgraded. The cluster in force is "
        "unchanged.",
    .remedy = {{"Apply the next minor version, and wait until every node has it.", "", on_hub, disruptive}}};

constexpr Fault import_refused{.code = "cluster.import-refused", .proof = provoked,
    .title = "The host cannot be imported",
    .explanation = "An import takes over a running RKE2 or K3s host as it is, and this one does not fit. Nothing of "
        "its runtime was changed.",
    .remedy = {
        {"Correct what the finding names, and the hub tries again. To give up, remove the node with --force, and run "
         "drover leave on the host.", "", on_hub}}};

}  // namespace drover::faults::cluster
