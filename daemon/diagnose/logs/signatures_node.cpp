// The Node object, its cloud provider, and its link to Rancher.
#include <array>

#include "diagnose/logs/signature.hpp"

namespace drover::diagnose {
namespace {
namespace node_rows {

using enum Weight;

constexpr auto table = std::to_array<Signature>({
    {faults::node::cluster_agent_unreachable, certain, component::cluster_agent, "/ping is not accessible",
     R"((?P<address>\S+)/ping is not accessible(?: \((?P<reason>.*)\))?)",
     "cattle-cluster-agent cannot reach Rancher[ at {address}][: {reason}].",
     "ERROR: https://rancher.example.org/ping is not accessible (Could not resolve host: rancher.example.org)",
     "INFO: https://rancher.example.org/ping is accessible"},
    {faults::node::cluster_agent_unreachable, likely, component::cluster_agent, "failed to connect to proxy",
     R"(dial tcp (?P<address>\S+:443): |response status: (?:200|30\d|404))",
     "cattle-cluster-agent cannot open its WebSocket to Rancher[ at {address}].",
     R"(level=error msg="Failed to connect to proxy. Empty dialer response" error="dial tcp 10.1.0.2:443: )"
     R"(i/o timeout")",
     R"(level=error msg="Failed to connect to proxy. Empty dialer response" error="dial tcp 10.1.0.5:9345: )"
     R"(i/o timeout")"},
    {faults::node::cluster_agent_unreachable, likely, component::cluster_agent, "could not securely connect to",
     R"(connect to (?P<address>\S+): .*(?:deadline exceeded|timeout|refused|no route|no such host|misbehaving))",
     "cattle-cluster-agent gets no answer from Rancher at {address}.",
     R"(level=error msg="Could not securely connect to https://rancher.example.org: dial tcp 10.1.0.2:443: i/o )"
     R"(timeout")",
     R"(level=error msg="Could not securely connect to https://rancher.example.org: x509: unknown authority")"},
    {faults::node::name_changed, likely, component::kubelet,
     "is not allowed to modify node|cannot modify node|with the same name as the requesting node|"
     "can only access csinode",
     R"(node (?P<node>\S+) (?:is not allowed to modify node|cannot modify node) (?P<name>[\w.-]+)|same name )"
     R"(as the requesting node)",
     "The kubelet's certificate is for another name than the one it now uses[: {node}, not {name}].",
     R"(E0302 08:00:01.000000 90 kubelet_node_status.go:96] "Unable to register node with API server" )"
     R"(err="nodes \"web2\" is forbidden: node \"web1\" is not allowed to modify node \"web2\"")",
     "E0302 08:00:01.000000 90 reflector.go:150] no relationship found between node 'web1' and this object"},
    {faults::node::name_changed,
     likely,
     component::runtime,
     "does not match auth node name",
     "",
     "A node asks for certificates under another name than the one in the certificate that it has.",
     R"(level=error msg="Sending HTTP/1.1 400 response to 127.0.0.1:40112: header node name does not match auth )"
     R"(node name")",
     R"(level=error msg="Sending HTTP/1.1 400 response to 10.1.0.9:40112: header node name does not match auth node )"
     R"(name")",
     {.blocks_if = R"(127\.0\.0\.1|\[::1\]|not ready)"}},
    {faults::node::deleted,
     likely,
     component::runtime,
     "unable to verify node identity",
     R"(nodes? (?P<node>\S+) not found)",
     "{node} has a certificate of this cluster, but its Node is gone.",
     R"(level=info msg="Waiting to retrieve agent configuration; server is not ready: unable to verify node )"
     R"(identity: nodes \"w1\" not found")",
     R"(level=error msg="Sending HTTP/1.1 401 response to 10.1.0.9:40112: unable to verify node identity: nodes )"
     R"(\"w1\" not found")",
     {.blocks_if = R"(127\.0\.0\.1|\[::1\]|not ready)"}},
    {faults::node::provider_mismatch, likely, any_component, "rke2://|k3s://|may not change providerid",
     R"((?P<provider>(?:rke2|k3s)://[\w.<>-]+).*(?:not found|no vm|match|invalid|fail|error|unable)|(?:not )"
     R"(found|not find|no vm|invalid|fail|error|unable|unrecognized|expected).*(?P<provider2>(?:rke2|)"
     R"(k3s)://[\w.<>-]+)|may not change providerid)",
     "The Node's providerID[, {provider},] is not from the cloud provider that now looks after it.",
     R"(E0302 08:00:01.000000 1 node_lifecycle_controller.go:156] error checking if node n1 exists: )"
     R"(ProviderID "rke2://n1" didn't match the expected format)",
     "I0302 08:00:01.000000 1 node_controller.go:484] Successfully initialized node n1 with providerID rke2://n1"},
    {faults::node::deleted, certain, any_component,
     "no longer present in cloud provider|does not exist in the cloud provider",
     R"((?:cloud provider: (?P<node>[\w.-]+).*)?$)",
     "The cloud controller found no machine for a Node[, {node},] and deleted it.",
     "I0302 08:00:01.000000 1 node_lifecycle_controller.go:164] deleting node since it is no longer present in cloud "
     "provider: n1",
     "I0302 08:00:01.000000 1 node_controller.go:431] Initializing node n1 with cloud provider"},
    // A kubelet updates its status only once it has registered. Its first try reads a cache, which lags just after
    // that; the tries that follow at once ask the API server, whose word is "nodes".
    {faults::node::deleted,
     likely,
     component::kubelet,
     "error updating node status",
     R"(error getting node \S+ nodes (?P<node>\S+) not found)",
     "The kubelet had registered the Node {node}, which is now gone.",
     R"(E0302 08:00:01.000000 90 kubelet_node_status.go:548] "Error updating node status, will retry" )"
     R"(err="error getting node \"n1\": node \"n1\" not found")"
     "\n"
     R"(E0302 08:00:01.010000 90 kubelet_node_status.go:548] "Error updating node status, will retry" )"
     R"(err="error getting node \"n1\": nodes \"n1\" not found")",
     R"(E0302 08:00:01.000000 90 kubelet_node_status.go:548] "Error updating node status, will retry" )"
     R"(err="error getting node \"n1\": nodes \"n1\" not found")",
     {.after = "Error updating node status"}},
    {faults::node::deleted, passing, component::kubelet, "error updating node status",
     R"(nodes (?P<node>\S+) not found)", "The kubelet does not find its Node, {node}.",
     R"(E0302 08:00:01.000000 90 kubelet_node_status.go:548] "Error updating node status, will retry" )"
     R"(err="error getting node \"n1\": nodes \"n1\" not found")",
     R"(E0302 08:00:01.000000 90 kubelet_node_status.go:548] "Error updating node status, will retry" )"
     R"(err="error getting node \"n1\": node \"n1\" not found")"},
    {faults::node::cloud_uninitialized, passing, any_component, "cloudprovider.kubernetes.io/uninitialized",
     "untolerated|didnt tolerate|waiting for removal|^taints:|:noschedule$",
     "The Node still has the taint that a cloud controller takes off.",
     "0/1 nodes are available: 1 node(s) had untolerated taint {node.cloudprovider.kubernetes.io/uninitialized: "
     "true}",
     "Tolerations: node.cloudprovider.kubernetes.io/uninitialized op=Exists"},
    {faults::node::cloud_uninitialized, likely, any_component,
     "failed to get instance metadata for node|failed to get provider id for node|no vm found|"
     "unable to find vm",
     "error syncing|requeuing",
     "The cloud controller cannot find this Node's machine, so it does not initialise the Node.",
     "E0302 08:00:01.000000 1 node_controller.go:240] error syncing 'n1': failed to get instance metadata for node "
     "n1: instance not found, requeuing",
     "I0302 08:00:01.000000 1 search.go:186] No VM found in datacenter dc1, trying the next"},
    {faults::node::cni_not_ready, passing, component::kubelet,
     "container runtime network not ready|cni plugin not initialized|cni config uninitialized|networkpluginnotready|"
     "/run/flannel/subnet.env: no such|/var/lib/calico/nodename: no such",
     "", "The pod network is not set up on this node.",
     R"(E0302 08:00:01.000000 90 kubelet.go:2900] "Container runtime network not ready" )"
     R"(networkReady="NetworkReady=false message:Network plugin returns error: cni plugin not initialized")",
     R"(I0302 08:00:01.000000 90 kubelet_network.go:61] "Updating Pod CIDR" newPodCIDR="10.42.0.0/24")"},
    {faults::node::cni_not_ready, passing, component::kubelet,
     "failed to find plugin|already has an ip address different|no ip addresses available in range|"
     "pod cidr not assigned|unable to connect to cilium|error getting clusterinformation|crashloopbackoff",
     "failed to find plugin (?:flannel|calico|cilium|loopback|portmap|bridge)|ip address different|available in range|"
     "cidr not assigned|connect to "
     "cilium|clusterinformation|container=(?:install-cni|calico-node|kube-flannel|cilium-agent) ",
     "The CNI fails on this node, so pods get no network.",
     R"(E0302 08:00:01.000000 90 pod_workers.go:1301] "Error syncing pod" err="CrashLoopBackOff: back-off )"
     R"(40s restarting failed container=install-cni pod=rke2-canal-x_kube-system")",
     R"(E0302 08:00:01.000000 90 pod_workers.go:1301] "Error syncing pod" err="CrashLoopBackOff: back-off )"
     R"(40s restarting failed container=web pod=web-0_shop")"},
    {faults::node::cni_not_ready,
     passing,
     component::kubelet,
     "failed (add)|failed to setup network for sandbox|calico/node is not ready|waiting for probes: calico",
     R"(plugin type=(?:calico|flannel|cilium|multus)|setup network for sandbox|calico/node is not|probes: calico$)",
     "The CNI is not ready on this node.",
     R"(Failed to create pod sandbox: plugin type="calico" failed (add): connection is unauthorized)",
     R"(Failed to create pod sandbox: plugin type="macvlan" failed (add): Link not found)",
     {.unless = "networkattachment|network-attachment|macvlan|sriov|whereabouts|ipvlan|not found|no space left|too "
                "many open|insmod|not supported|context canceled"}},
    // Until kube-proxy has written its rules, a pod cannot reach the API server's Service.
    {faults::net::firewall, passing, any_component, "10.43.0.1:443: connect: no route to host", "",
     "Connections to the API server's Service are rejected, as firewalld does with traffic that it does not know.",
     "[ERROR] cannot read the cluster's settings: dial tcp 10.43.0.1:443: connect: no route to host",
     "[ERROR] cannot read the cluster's settings: dial tcp 10.43.0.1:443: connect: connection refused"},
    {faults::node::cni_not_ready, passing, any_component, "10.43.0.1:443: i/o timeout", "",
     "A pod cannot reach the API server's Service: kube-proxy does not work, or traffic between nodes is dropped.",
     "[ERROR] cannot read the cluster's settings: dial tcp 10.43.0.1:443: i/o timeout",
     "[ERROR] cannot read the cluster's settings: dial tcp 10.43.0.17:443: i/o timeout"},
    {faults::node::not_ready,
     likely,
     component::kubelet,
     "pleg was last seen active",
     "",
     "The kubelet cannot list its containers in time, so the Node is NotReady.",
     R"(E0302 08:00:01.000000 90 kubelet.go:2452] "Skipping pod synchronization" err="PLEG is not healthy: )"
     R"(pleg was last seen active 3m5s ago")",
     R"(E0302 08:00:01.000000 90 kubelet.go:2452] "Skipping pod synchronization" err="PLEG is not healthy: )"
     R"(pleg has yet to be successful")",
     // Older kubelets say this before their first list.
     {.unless = "active 2562047h"}},
    {faults::node::not_ready,
     likely,
     any_component,
     "kubelet stopped posting node status",
     "",
     "The Node's kubelet no longer reports. Its own logs say why.",
     "Ready   Unknown   Sun, 02 Mar 2025 08:00:01 +0000   NodeStatusUnknown   Kubelet stopped posting node status.",
     "Ready   True   Sun, 02 Mar 2025 08:00:01 +0000   KubeletReady   kubelet is posting ready status",
     {.unless = "setting node condition|nodecondition|condition="}},
    {faults::node::not_linked, passing, component::other,
     "waiting for node ref|waiting for noderef|waitingfornoderef|matching providerid|"
     "failed to find providerid for selector|waiting for providerid",
     "", "Rancher has not found the Node that belongs to a Machine.",
     "[INFO] [planner] rkecluster fleet-default/c1: waiting: custom-1f0a: Waiting for Node Ref",
     "[INFO] [planner] rkecluster fleet-default/c1: machine custom-1f0a has a node ref"},
    {faults::node::cluster_agent_unreachable, passing, component::other,
     "waiting for cluster agent to connect|cluster agent is not connected", "",
     "Rancher waits for cattle-cluster-agent to connect.",
     "[INFO] [planner] rkecluster fleet-default/c1: configuring bootstrap node(s) custom-1f0a: waiting for cluster "
     "agent to connect",
     "[INFO] Handling backend connection request [c-m-1f0a]"},
    {faults::node::cluster_agent_unreachable, passing, component::kubelet, "container=cluster-register", "",
     "cattle-cluster-agent keeps exiting. Most often it cannot reach Rancher; its own log says.",
     R"(E0302 08:00:01.000000 90 pod_workers.go:1301] "Error syncing pod" err="back-off 40s restarting )"
     R"(failed container=cluster-register pod=cattle-cluster-agent-0")",
     R"(I0302 08:00:01.000000 90 kubelet.go:2500] "SyncLoop ADD" )"
     R"(pods=["cattle-system/cattle-cluster-agent-0"])"},
});

}  // namespace node_rows
}  // namespace

std::span<const Signature> node_signatures() {
  return node_rows::table;
}

}  // namespace drover::diagnose
