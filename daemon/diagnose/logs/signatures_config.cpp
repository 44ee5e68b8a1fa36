// What RKE2 or K3s refuses in its configuration.
#include <array>

#include "diagnose/logs/signature.hpp"

namespace drover::diagnose {
namespace {
namespace config_rows {

using enum Weight;

constexpr auto table = std::to_array<Signature>({
    {faults::image::registries_invalid,
     certain,
     component::runtime,
     "yaml: |private registry configuration",
     R"((?:private registry configuration|registries\.yaml).*?(?:yaml: (?P<reason>.{1,160}))?$)",
     "registries.yaml cannot be used[: {reason}].",
     R"(level=fatal msg="failed to load private registry configuration from registries.yaml: yaml: line 4: bad key")",
     R"(level=info msg="Using private registry config file at /etc/rancher/k3s/registries.yaml")",
     {.about = "(?:configuration|yaml).*: ", .unless = "permission denied"}},
    // K3s names the file in the line before, and not in the error.
    {faults::image::registries_invalid,
     certain,
     component::runtime,
     "yaml: ",
     "yaml: (?P<reason>.{1,160})",
     "The file registries.yaml is not valid YAML: {reason}",
     R"(level=info msg="Using private registry config file at /etc/rancher/k3s/registries.yaml")"
     "\n"
     R"(level=fatal msg="yaml: line 4: did not find expected key")",
     R"(level=fatal msg="yaml: line 4: did not find expected key")",
     {.after = "registry config file"}},
    {faults::runtime::bad_config,
     certain,
     component::runtime,
     "yaml: line|yaml: could not|yaml: unknown|yaml: cannot|yaml: unmarshal|yaml: did not|yaml: found|"
     "yaml: mapping|yaml: control char|yaml: invalid|yaml: block",
     "yaml: (?P<reason>.{1,160})",
     "A config file is not valid YAML: {reason}",
     R"(level=fatal msg="yaml: line 4: did not find expected key")",
     R"(level=error msg="Failed to process config: failed to process )"
     R"(/var/lib/rancher/rke2/server/manifests/app.yaml: yaml: line 4: did not find expected key")",
     {.unless = R"(manifests|helm|failed to process|configmap|\.yaml: (found|invalid))", .from = "runtime"}},
    {faults::runtime::bad_config,
     certain,
     component::runtime,
     "flag provided but not defined|invalid value|invalid boolean value|failed to validate --|"
     "invalid flag use| is required|must share the same ip version|invalid cluster-|invalid service-|"
     "invalid node-|urls are supported|while using cloud provider|requires --|must be true when using|"
     "incorrectly formatted control|parse system-default-registry|"
     "remove the cluster-reset flag|cannot perform cluster-reset|must be valid rfc 3986|invalid server url",
     R"((?P<reason>(?:flag provided but not defined|invalid (?:boolean )?value (?:\S+|provided) for (?:flag )"
     R"()?-|failed to validate --|invalid flag use|--[\w-]+ (?:is required|requires --|must be true)|)"
     R"([\w-]+: .* and .*must share the same|invalid (?:cluster-(?:cidr|dns)|service-cidr|)"
     R"(node-(?:external-)?ip|server url)|only https:// urls|cant set node-external-ip|incorrectly )"
     R"(formatted control|failed to parse system-default|please remove the )"
     R"(cluster-reset|cannot perform cluster-reset|registries must be valid).{0,160}))",
     "RKE2 or K3s refuses its configuration: {reason}",
     R"(level=fatal msg="--server is required")",
     R"(E0302 08:00:01.000000 90 controller.go:195] Lease "n1" is invalid: metadata.name: Invalid value: )"
     R"("": a name is required)",
     {.from = "runtime"}},
    {faults::runtime::bad_config, likely, component::runtime, "unable to register node",
     "(?P<reason>is invalid: .{1,160})", "The Node that the kubelet registers {reason}",
     R"(E0302 08:00:01.000000 90 kubelet_node_status.go:96] "Unable to register node with API server" )"
     R"(err="Node \"N_1\" is invalid: metadata.name: a lowercase name is expected")",
     R"(E0302 08:00:01.000000 90 kubelet_node_status.go:96] "Unable to register node with API server" )"
     R"(err="EOF")"},
    {faults::runtime::bad_config,
     certain,
     component::runtime,
     "token is required|etcd datastore disabled|: etcd disabled|address family mismatch",
     R"((?P<reason>\w*token is required.*|etcd (?:datastore )?disabled|address family mismatch.*))",
     "RKE2 or K3s exits, because its configuration does not fit this host or cluster: {reason}",
     R"(level=error msg="Shutdown request received: preparing server: etcd datastore disabled")",
     R"(level=warning msg="cannot save a snapshot: etcd datastore disabled")",
     {.from = "fatal"}},

    {faults::runtime::bad_config, likely, component::runtime,
     "first path segment in url|no help topic for|down-level server|k3s_url is defined|must run as root|requires "
     "embedded containerd|please pass --token|"
     "unsupported protocol scheme|flannel net config|while trying to read the file|unsupported cni",
     R"((?P<reason>(?:first path segment|cacerts: unsupported protocol|^no help topic|incompatible down-level|)"
     R"(k3s_url is defined|(?:server|agent) )"
     R"(must run as root|embedded registry mirror|)"
     R"(\S+ does not exist, please pass|subnet \S+ specified in the flannel|timeout while trying to read|)"
     R"(unsupported cni).{0,160}))",
     "RKE2 or K3s cannot start as it is set up: {reason}",
     R"(level=fatal msg="embedded registry mirror requires embedded containerd")",
     R"(I0302 08:00:01.000000 90 kube.go:139] Read the flannel net config)"},
    // Kubernetes' programs print this before they exit, with no level.
    {faults::runtime::bad_config,
     likely,
     component::runtime,
     "error: ",
     R"(^error: (?P<reason>(?:.*[\s\[])?--(?:service-|cluster-cidr|bind-address|advertise-|etcd-|oidc-|audit-|tls-|)"
     R"(feature-gates|)"
     R"(authoriz|anonymous-|enable-admission|node-cidr|secure-port|encryption-).{0,160}))",
     "A control-plane component refuses the value of an argument: {reason}",
     "Error: --service-account-issuer must not be empty",
     "Error: --namespace is missing",
     {.from = "runtime"}},
    {faults::runtime::bad_config,
     likely,
     component::runtime,
     "multus must be|multus is the first|must specify 1 or 2|version tag matching|expected exactly 5|"
     "--disable-etcd|--disable-apiserver",
     "",
     "RKE2 or K3s exits over settings that are not valid, or do not go together.",
     R"(level=fatal msg="multus must be used alongside another primary cni selection")",
     R"(level=info msg="Starting with --disable-etcd")",
     {.from = "fatal"}},
    {faults::runtime::bad_config, hint, component::runtime, "embedded etcd is not enabled|: etcd disabled",
     "bootstrap request from|response to",
     "Another server asks to join this one, which does not run etcd. The first server needs cluster-init.",
     R"(level=error msg="Sending HTTP/1.1 400 response to 10.1.0.9:40112: etcd disabled")",
     R"(level=warning msg="cannot save a snapshot: etcd disabled")"},
    {faults::runtime::unknown_key,
     hint,
     component::config,
     "found in config.yaml, skipping",
     R"(unknown flag -*(?P<key>\S+))",
     "The key {key} is not one that this role knows, and is ignored.",
     R"(level=warning msg="Unknown flag --tls-sans found in config.yaml, skipping\n")",
     R"(level=info msg="Found config.yaml")",
     {.from = "runtime"}},
});

}  // namespace config_rows
}  // namespace

std::span<const Signature> config_signatures() {
  return config_rows::table;
}

}  // namespace drover::diagnose
