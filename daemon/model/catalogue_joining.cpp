// Codes for reaching a management server, and for waiting on the rest of the cluster.
#include <array>

#include "model/catalogue_families.hpp"

namespace drover::model {

// NOLINTNEXTLINE(readability-function-size): it is one table
std::span<const CatalogueEntry> joining_codes() {
  using enum Severity;
  using enum Proof;
  static constexpr auto entries = std::to_array<CatalogueEntry>({
      {"enroll.legacy-command", blocking, provoked, "The registration command is RKE1's",
       "\"docker run ... rancher/rancher-agent\" registers a host with an RKE1 cluster. With an RKE2 or K3s cluster "
       "the container runs and machines appear, but no plan ever comes. Nothing was changed on this host.",
       "Use the command that starts with \"curl -fL SERVER/system-agent-install.sh\", from the cluster's Registration "
       "tab. In Terraform, take it from rancher2_cluster_v2, not from rancher2_cluster."},
      {"enroll.legacy-agent-running", blocking, stand_in, "RKE1's agent container runs on this host",
       "This host was registered with \"docker run ... rancher/rancher-agent\", which is for RKE1. It cannot install "
       "RKE2 or K3s, so such a cluster waits for ever.",
       "Unless this host belongs to an RKE1 cluster, remove the rancher/rancher-agent container (docker ps; docker rm "
       "-f ID) and its machine in Rancher. Then register with the system-agent-install.sh command; in Terraform it "
       "comes from rancher2_cluster_v2."},
      {"enroll.token-rejected", blocking, stand_in, "The server does not accept the join token",
       "The token is unknown, expired, revoked, or not valid for the roles asked for. Rancher says so with status 500 "
       "and \"machine not found by request\". The host is not enrolled.",
       "Copy a fresh command from the cluster's Registration tab in Rancher, or from drover-hub join-command with the "
       "roles you want, and run it again."},
      {"enroll.server-not-ready", blocking, stand_in, "The management server is not ready to enrol",
       "The server answered 503, or 401 with no body, as Rancher does while it starts or fills its caches. It is safe "
       "to try again.",
       "Wait a few minutes. If it lasts, look at the server: kubectl -n cattle-system logs -l app=rancher"},
      {"enroll.no-answer", blocking, provoked, "The management server does not answer the enrolment",
       "The connection was made, but the request got no answer in time. Rancher holds it for up to two minutes while "
       "it creates the machine. It is safe to try again.",
       "Raise the idle time-out of any load balancer in front of the server above 120 s, and check that Rancher's CAPI "
       "controller runs: kubectl get pods -A | grep capi"},
      {"enroll.not-a-server", blocking, provoked, "The address is not a management server",
       "Something answered, but not as Rancher or a hub does: a login page, an ingress's 404, or another service.",
       "Check --server against Rancher's server-url setting or the hub's URL: curl -k SERVER/healthz must print "
       "\"ok\". A login proxy must let /cacerts, /healthz and /v3/connect/agent through."},
      {"enroll.cloned-id", blocking, sample, "This host has another host's machine id",
       "The id came with a VM template or a copied disk, so the server takes two hosts for one. The host that enrolled "
       "first is not affected.",
       "On the copy only, run drover leave --purge, remove /etc/rancher/agent/cattle-id if it is still there, and join "
       "again. Take the template before joining."},
      {"enroll.already-joined", blocking, sample, "This host has joined another server",
       "A host takes its plans from one server. Nothing was changed, and no token was sent.",
       "To move the host, remove the node from its cluster, run drover leave --purge and rke2-uninstall.sh, and join "
       "again."},
      {"enroll.name-in-use", blocking, sample, "Another host has this node's name",
       "The hub has a node of this name with another machine id, and two hosts with one name would share a Node. "
       "Nothing was changed on either host.",
       "Join with another --node-name. If this host replaces the other, first run on the hub's host: drover-hub node "
       "remove NAME"},
      {"enroll.connection-file-corrupt", blocking, provoked, "The saved connection file is unusable",
       "rancher2_connection_info.json is empty, or holds an error that the server sent during enrolment. The agent "
       "cannot fetch plans; RKE2 keeps running.",
       "Read /var/lib/rancher/agent/rancher2_connection_info.json: an error in it says why enrolment failed. Then move "
       "it aside and run the registration command again. Keep /etc/rancher/agent/cattle-id, so that the host stays the "
       "same machine."},
      {"enroll.credential-revoked", blocking, provoked, "The server no longer accepts this node's credential",
       "The server answers 401 or 403, as after a restore of Rancher or the removal of the machine. The node gets no "
       "new plans; RKE2 keeps running.",
       "Check that the server still lists this node. Then run the registration command again with the same roles, "
       "keeping the machine id, to get a new credential."},
      {"enroll.second-agent", blocking, stand_in, "Another agent runs on this host",
       "Two agents would apply the same plans at the same time and overwrite each other's results.",
       "Keep one. To let drover take the stock agent's place, run: drover adopt"},
      {"enroll.agent-stopped", blocking, provoked, "The node's agent is not running",
       "The host has joined, but its agent is stopped or keeps exiting, so it gets no plans. RKE2 is not affected.",
       "See why with journalctl -u drover -u rancher-system-agent, then restart that unit."},
      {"tls.checksum-mismatch", blocking, provoked, "The server's CA does not match the checksum",
       "The CA that the server offers has another SHA-256 than --ca-checksum. The command is old, the CA was replaced, "
       "or something between this host and the server answered. No token was sent.",
       "Copy a fresh registration command from the server itself. Do not take the checksum from this message, and do "
       "not drop the check."},
      {"tls.untrusted", blocking, provoked, "The server's certificate is not trusted",
       "The certificate does not lead to the CA that this host was given, or to one of the system's. An intermediate "
       "certificate may be missing, or a proxy may be re-signing the traffic.",
       "Make the server send its whole chain and publish the CA that signed it (Rancher: the tls-ca Secret, shown at "
       "/cacerts), then join with the matching --ca-checksum. With a public certificate and no CA at /cacerts, set "
       "Rancher's agent-tls-mode to system-store."},
      {"tls.ca-changed", blocking, provoked, "The server's CA has changed since this host joined",
       "The saved CA no longer verifies the server. The node gets no new plans; RKE2 keeps running.",
       "Confirm with the server's operator that the CA was replaced. Then run the current registration command, with "
       "its new --ca-checksum, again."},
      {"tls.name-mismatch", blocking, provoked, "The certificate is not for the name that was dialled",
       "The certificate is valid for other names or addresses than the one in the URL.",
       "Use a name that the certificate lists, or issue it again with this one. For an RKE2 or K3s server, add the "
       "name to tls-san on the servers and restart them one at a time."},
      {"tls.expired", blocking, provoked, "The server's certificate has expired",
       "The certificate's last day has passed by this host's clock, so no connection is made.",
       "Check this host's clock with timedatectl. If it is right, renew the certificate on the server."},
      {"net.dns", blocking, provoked, "A name does not resolve",
       "The resolver gave no address for a server that this host needs.",
       "Run getent hosts NAME. Fix the name, the DNS record, or the name servers in /etc/resolv.conf."},
      {"net.refused", blocking, provoked, "The connection is refused",
       "The address answers, but nothing listens on that port, or a firewall rejects the connection.",
       "Check the address and port, that the service runs there (ss -ltn on that host), and that no firewall or load "
       "balancer rejects this host."},
      {"net.timeout", blocking, provoked, "The connection gets no answer",
       "Packets to the address are dropped or have no route. If connecting works and TLS then hangs, the path's MTU is "
       "the usual cause.",
       "Check that the other host is up, and open the port in each firewall and security group on the way. Between "
       "nodes RKE2 needs TCP 9345, 6443 and 10250, and 2379 and 2380 between etcd nodes."},
      {"net.proxy-failed", blocking, provoked, "The proxy does not pass the request",
       "The HTTP proxy cannot be reached, wants credentials (407), or refuses this destination.",
       "Check the address and credentials in HTTPS_PROXY, in the unit's environment file, and that the proxy allows "
       "the destination. If the destination is internal, add it to NO_PROXY."},
      {"net.proxy-missing", blocking, provoked, "The service runs without the proxy that the shell uses",
       "A proxy is set for logins, but systemd units do not inherit it, so the service tries to connect directly.",
       "Put HTTP_PROXY, HTTPS_PROXY and NO_PROXY in the unit's environment file (for RKE2, /etc/default/rke2-server or "
       "rke2-agent; under Rancher, the cluster's agent environment variables), and restart the unit."},
      {"net.no-proxy-gap", blocking, sample, "Cluster traffic is sent to the proxy",
       "NO_PROXY does not cover the cluster's own addresses, so requests between nodes go to a proxy that cannot reach "
       "them.",
       "Add the nodes' networks, the pod and service ranges, 127.0.0.0/8, localhost, .svc and .cluster.local to "
       "NO_PROXY in the unit's environment file, and restart the unit."},
      {"net.no-default-route", blocking, provoked, "The host has no default route",
       "RKE2 and K3s pick the node's address from the default route, and kube-proxy needs one to route service "
       "addresses.",
       "Add a default route; it need not lead anywhere. In an air gap: ip link add dummy0 type dummy; ip link set "
       "dummy0 up; ip addr add 203.0.113.254/31 dev dummy0; ip route add default via 203.0.113.255 dev dummy0 metric "
       "1000. Make it permanent in the host's network settings."},
      {"net.cidr-overlap", warning, provoked, "A host network overlaps the pod or service range",
       "A route of this host lies inside cluster-cidr or service-cidr (by default 10.42.0.0/16 and 10.43.0.0/16), so "
       "traffic for one goes to the other.",
       "For a new cluster, choose a cluster-cidr and service-cidr that the site does not use. A running cluster cannot "
       "change them: move the host's network instead."},
      {"net.firewall", warning, sample, "A host firewall is active",
       "firewalld or ufw runs on this host. It may block the cluster's ports, and firewalld conflicts with the rules "
       "that the CNI writes.",
       "Allow the cluster's traffic: TCP 9345, 6443, 10250 and 2379-2381, the CNI's port (UDP 8472 or 4789), and all "
       "from the pod and service ranges. Turn the firewall off only where another one protects the host."},
      {"net.nm-cloud-setup", blocking, stand_in, "nm-cloud-setup is enabled",
       "It adds routing rules that break pod traffic, so the RKE2 and K3s units refuse to start while it is enabled.",
       "Run: systemctl disable --now nm-cloud-setup.service nm-cloud-setup.timer. Then reboot, to drop the rules that "
       "it has added."},
      {"cluster.role-missing", blocking, stand_in, "The cluster lacks a role, so no plan is sent",
       "Rancher sends no plan to any node until etcd, control-plane and worker machines are all registered, on any "
       "hosts. A hub needs etcd and control plane. Nothing is wrong with this host, and rebuilding it will not help.",
       "Register a host with the missing role, most often --worker; any other host will do. Do not add the role to "
       "this host just to get past the wait: Rancher cannot take it off again."},
      {"cluster.waiting-turn", blocking, provoked, "This node waits for another one",
       "Servers join and change one at a time, and workers follow them. Nothing is wrong with this host.",
       "If the wait lasts, run drover why on the node that it waits for."},
      {"cluster.no-workers", warning, provoked, "The cluster has no worker",
       "The servers are tainted, so ordinary pods, and add-ons such as the ingress controller, stay Pending. The "
       "control plane is not affected.",
       "Join a host with --worker."},
      {"cluster.undefined", blocking, sample, "The hub has no cluster",
       "The hub was started with no cluster.yaml, so it only receives progress. This node is enrolled, and waits.",
       "On the hub's host: drover-hub apply -f cluster.yaml"},
      {"cluster.artifacts-unavailable", blocking, sample, "The hub cannot find the release's files",
       "A plan names each download with its sum, and the hub cannot read the release's list of sums. It keeps trying. "
       "A node that has a plan goes on running with it.",
       "Check kubernetesVersion and artifacts in cluster.yaml. A folder needs the release's sha256sum-ARCH.txt and its "
       "tarball, readable by the hub's user; for a URL, the hub needs a route or HTTPS_PROXY."},
      {"cluster.no-plan", blocking, sample, "The hub cannot make this node's plan",
       "cluster.yaml, with this node's roles and labels, gives a config with which the runtime or the kubelet could "
       "not start. Nothing was sent to the node.",
       "Correct what the finding names, and run: drover-hub apply -f cluster.yaml"},
      {"cluster.agent-too-old", blocking, sample, "This drover cannot run the hub's plan",
       "The plan uses something that the agent did not list in its hello, so the hub withholds it. Nothing was changed "
       "on the node.",
       "Upgrade drover on the node to the hub's version."},
      {"cluster.first-node-wiped", blocking, sample, "The only etcd node has lost its state",
       "Its plan is the one that founds a cluster. On an empty host that would be a second cluster, which the other "
       "nodes do not trust, so the hub withholds it.",
       "If the server's data folder is intact, or you will restore a snapshot into the empty cluster, run on the hub's "
       "host: drover-hub node approve NAME"},
      {"cluster.drain-blocked", blocking, sample, "Pods cannot leave the node",
       "The node is cordoned for a restart, and a disruption budget or the drain's options keep some pods on it. It "
       "has not been restarted, and the rollout waits.",
       "Move or delete the pods that the evidence names, or change the drain options under upgradeStrategy and apply "
       "the file again."},
      {"cluster.node-update-failed", warning, sample, "The hub cannot change the Node",
       "Labels, taints and cordons are set through a control plane's agent, and that has failed for some time. The hub "
       "keeps trying.",
       "See that a control plane is online and ready, and that the Node exists: drover-hub nodes; kubectl get nodes"},
      {"cluster.version-refused", blocking, sample, "The cluster cannot go to that version",
       "Kubernetes is upgraded one minor version at a time, and is not downgraded. The cluster in force is unchanged.",
       "Apply the next minor version, and wait until every node has it."},
  });
  return entries;
}

}  // namespace drover::model
