// Joining a management server, and staying joined.
#include "model/faults/terms.hpp"

namespace drover::faults::enroll {

constexpr Fault legacy_command{.code = "enroll.legacy-command", .proof = provoked,
    .title = "The registration command is RKE1's",
    .explanation = "\"docker run ... rancher/rancher-agent\" registers a host with an RKE1 cluster. With an RKE2 or "
        "K3s cluster the container runs and machines appear, but no plan ever comes. Nothing was changed on this host.",
    .remedy = {
        {"Use the command that starts with \"curl -fL SERVER/system-agent-install.sh\", from the cluster's "
         "Registration tab. In Terraform, take it from rancher2_cluster_v2, not from rancher2_cluster.", "",
         in_rancher}},
    .causes = {cluster::role_missing}};

constexpr Fault legacy_agent_running{.code = "enroll.legacy-agent-running", .proof = stand_in,
    .title = "RKE1's agent container runs on this host",
    .explanation = "This host was registered with \"docker run ... rancher/rancher-agent\", which is for RKE1. It "
        "cannot install RKE2 or K3s, so such a cluster waits for ever.",
    .remedy = {
        {"Unless this host belongs to an RKE1 cluster, stop the rancher/rancher-agent container (docker ps; docker "
         "stop ID), and remove its unused machine in Rancher.", "", on_node, disruptive},
        {"Then register with the system-agent-install.sh command; in Terraform it comes from rancher2_cluster_v2."}},
    .causes = {cluster::role_missing}};

constexpr Fault token_rejected{.code = "enroll.token-rejected", .proof = stand_in,
    .title = "The server does not accept the join token",
    .explanation = "The token is unknown, expired, revoked, or not valid for the roles asked for. Rancher says so with "
        "status 500 and \"machine not found by request\". The host is not enrolled.",
    .remedy = {
        only_if("!manager=hub", {"Under Rancher, copy a fresh command from the cluster's Registration tab, and run it."}),
        only_if("!manager=rancher", {"Under a hub, have drover-hub join-command print one with the roles you want, and "
         "run it."})},
    .causes = {connection_file_corrupt}};

constexpr Fault server_not_ready{.code = "enroll.server-not-ready", .proof = stand_in,
    .title = "The management server is not ready to enrol",
    .explanation = "The server answered 503, or 401 with no body, as Rancher does while it starts or fills its caches. "
        "It is safe to try again.",
    .remedy = {
        {"Wait a few minutes."},
        only_if("!manager=hub", {"If it lasts under Rancher, read Rancher's log.",
         "kubectl -n cattle-system logs -l app=rancher --tail=100", in_rancher}),
        only_if("!manager=rancher", {"If it lasts under a hub, check that the hub's disk takes writes, and that the hub "
         "runs and answers.", "drover-hub nodes", on_hub})},
    .causes = {connection_file_corrupt}};

constexpr Fault no_answer{.code = "enroll.no-answer", .proof = provoked,
    .title = "The management server does not answer the enrolment",
    .explanation = "The connection was made, but the request got no answer in time. Rancher holds it for up to two "
        "minutes while it creates the machine. It is safe to try again.",
    .remedy = {
        {"Raise the idle time-out of any load balancer in front of the server above 120 s.", "", at_manager},
        only_if("!manager=hub", {"Under Rancher, check that its CAPI controller runs.",
         "kubectl get pods -A | grep capi", in_rancher}),
        only_if("!manager=rancher", {"Under a hub, check that it runs and answers.", "drover-hub nodes", on_hub})},
    .causes = {connection_file_corrupt}};

constexpr Fault not_a_server{.code = "enroll.not-a-server", .proof = provoked,
    .title = "The address is not a management server",
    .explanation = "Something answered, but not as Rancher or a hub does: a login page, an ingress's 404, or another "
        "service.",
    .remedy = {
        {"Check --server against Rancher's server-url setting or the hub's URL. The right one answers \"ok\".",
         "curl -k -m 10 {server}/healthz"},
        {"A login proxy must let all of this host's requests through without a login, since plans come over other paths "
         "than the enrolment.", "", at_manager}},
    .causes = {connection_file_corrupt}};

constexpr Fault cloned_id{.code = "enroll.cloned-id", .proof = provoked,
    .title = "This host has another host's machine id",
    .explanation = "The id came with a VM template or a copied disk, so the server takes two hosts for one. The host "
        "that came first keeps its plans. If the copy runs RKE2, the two also share one Node.",
    .remedy = {
        {"See whether another host has the same /etc/rancher/agent/cattle-id. A copy has to join anew, without that "
         "file and without drover's state. Take the template before joining."},
        backup({"On the copy only, save its state.", copy_node_state}),
        {"Purge drover's state there, remove that file if it is left, and join again.", "drover leave --purge", on_node,
         destructive}},
    .causes = {credential_revoked, runtime::node_password_rejected, node::machine_label_mismatch}};

constexpr Fault already_joined{.code = "enroll.already-joined",
    .title = "This host has joined already, in another way",
    .explanation = "A host takes its plans from one server, and Rancher keeps the cluster, roles, name, addresses, "
        "labels and taints of its first join. Nothing was changed on the host.",
    .remedy = {
        {"To keep the host as it is, nothing needs doing."},
        backup({"To move it, first copy its state.", copy_node_state}),
        {"Remove the node from its cluster.", "", at_manager, destructive},
        {"Purge drover, and let it uninstall the runtime. Then join again.", "drover leave --purge", on_node,
         destructive}}};

constexpr Fault name_in_use{.code = "enroll.name-in-use", .proof = provoked,
    .title = "Another host has this node's name",
    .explanation = "The hub has a node of this name with another machine id, and two hosts with one name would share a "
        "Node. Nothing was changed on either host.",
    .remedy = {
        {"Join with another --node-name."},
        backup({"Only if this host replaces the other, go on: copy what is still needed from that one and, if it runs "
         "etcd, take a snapshot."}),
        {"Remove that one on the hub.", "drover-hub node remove {name}", on_hub, destructive}}};

constexpr Fault connection_file_corrupt{.code = "enroll.connection-file-corrupt", .proof = provoked,
    .title = "The saved connection file is unusable",
    .explanation = "rancher2_connection_info.json is empty, or holds an error that the server sent during enrolment. "
        "The agent cannot fetch plans; RKE2 keeps running.",
    .remedy = {
        {"Read /var/lib/rancher/agent/rancher2_connection_info.json: an error in it says why enrolment failed."},
        {"Then move it aside and run the registration command again. Keep /etc/rancher/agent/cattle-id, so that the "
         "host stays the same machine."}},
    .causes = {agent_stopped}};

constexpr Fault credential_revoked{.code = "enroll.credential-revoked", .proof = provoked,
    .title = "The server no longer accepts this node's credential",
    .explanation = "The server answers 401 or 403, as after a restore of Rancher or the removal of the machine. The "
        "node gets no new plans; RKE2 keeps running.",
    .remedy = {{"Check that the server still lists this node. Then run the registration command again with the same "
        "roles, keeping the machine id, to get a new credential."}},
    .causes = {plan::status_unwritable, agent_stopped}};

constexpr Fault second_agent{.code = "enroll.second-agent", .proof = stand_in,
    .title = "Another agent runs on this host",
    .explanation = "Two agents would apply the same plans at the same time and overwrite each other's results.",
    .remedy = {
        only_if("!manager=hub", {"Keep one. drover can take the stock agent's place.", "drover adopt"}),
        only_if("manager=hub", {"This host has joined a hub, so stop the stock agent.",
         "systemctl disable --now rancher-system-agent.service"}),
        {"If it was started in another way, end the process that the evidence names."}}};

constexpr Fault agent_stopped{.code = "enroll.agent-stopped", .proof = provoked,
    .title = "The node's agent is not running",
    .explanation = "The host has joined, but its agent is stopped or keeps exiting, so it gets no plans. RKE2 is not "
        "affected.",
    .remedy = {
        {"See why it stopped.", "journalctl -u {agent} -n 50 --no-pager"},
        repair("Start it again. It then applies any plan that waits.", Act::start_unit, {"{agent}"}, disruptive)},
    .vagueness = 110};

}  // namespace drover::faults::enroll
