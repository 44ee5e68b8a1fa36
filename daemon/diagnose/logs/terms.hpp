// Patterns that several signatures share. Most say what a line is about, since "connection refused" alone says nothing.
#pragma once

#include <string_view>

namespace drover::diagnose::terms {

// Rancher, as the stock agent, its installer and cattle-cluster-agent talk to it.
inline constexpr std::string_view management_server =
    R"(connecting to kubernetes cluster|-machine-plan|namespaces/fleet-|/v3/connect|update the secret|curl: \(\d)"
    R"(|system-agent-install\.sh|cacerts download)";

// That, or the server that RKE2 or K3s joins through.
inline constexpr std::string_view any_server =
    R"(connecting to kubernetes cluster|-machine-plan|namespaces/fleet-|/v3/connect|update the secret|curl: \(\d)"
    R"(|system-agent-install\.sh|failed to connect to proxy|remotedialer proxy|/cacerts|/v1-(rke2|k3s)/|load balancer)"
    R"(|unable to connect to the server)";

inline constexpr std::string_view image_pull =
    R"(pull ?image|image ?pull|pulling image|(get|pull|unpack|resolve|extract) (runtime |sandbox )?(image|reference))"
    R"(|while staging|all endpoints failed|%3apull&|trying next host|failed to pull|/v2/\S*(manifests|blobs)/|/v2/:)";

// Images without which the node cannot come up. A workload's image that cannot be pulled stalls no node.
inline constexpr std::string_view system_image =
    R"(rancher/(rke2-|system-agent|hardened-|(mirrored-)?(pause|calico|cilium|coredns)|klipper-helm|rancher-agent))"
    R"(|rke2-runtime|system-agent-installer|sandbox image|runtime image|while staging|executing instruction|from endpoint|/pause:|calico/(cni|node)|cilium/cilium|flannel/flannel)";

// What goes wrong inside a workload's container or volume says little of the host.
inline constexpr std::string_view inside_workload = R"(kubernetes\.io/(csi|nfs|iscsi)/|^probe failed|^execsync)";

// How Go says that nothing answered.
inline constexpr std::string_view no_connection =
    "i/o timeout|no such host|connection refused|no route to host|network is unreachable|server misbehaving|"
    "deadline exceeded|handshake timeout|connection reset|connection timed out|name resolution|: try again|"
    "request canceled while waiting";

}  // namespace drover::diagnose::terms
