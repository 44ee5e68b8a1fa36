#include "diagnose/logs/chains.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace drover::diagnose {
namespace {

// The file or address that stands just before the reason.
constexpr std::string_view chain_object =
    R"((?:open|stat|mkdir|read|write|rename|symlink|chmod|chown|remove|unlinkat) (?P<path>/[^\s:]+))"
    R"(|lookup (?P<host>[\w.-]+))"
    R"(|(?:dial|listen) (?:tcp|udp)\d? (?P<address>\S+:\d+))";

const model::Fault* fault_of_pair(const ChainStep* step, const ChainReason* reason) {
  if (reason == nullptr) return step->fault;
  if (step == nullptr) return reason->fault;
  const auto* exception = std::ranges::find(step->exceptions, reason->kind, &ChainStep::Exception::kind);
  if (exception != step->exceptions.end()) return exception->fault;
  return reason->fault != nullptr ? reason->fault : step->fault;
}

std::string summary_of_pair(const ChainStep* step, const ChainReason* reason) {
  const auto what = step == nullptr ? "A program of the node exits" : fmt::format("The node cannot {}", step->phrase);
  if (reason == nullptr) return what + ".";
  return fmt::format("{}: {}[ ({{path}})][ ({{host}})][ ({{address}})].", what, reason->phrase);
}

}  // namespace

std::span<const ChainReason> chain_reasons() {
  using enum ReasonKind;
  // clang-format off
  static constexpr ChainReason table[] = {
      {no_ipv6, "address family not supported|/proc/sys/net/ipv6|/proc/net/if_inet6", "IPv6 is not available",
       &faults::net::ipv6_disabled},
      {no_address, "cannot assign requested address|no such network interface|find ip for interface|link not found",
       "the host lacks that address or interface", &faults::net::node_address_missing},
      {dns, "no such host|server misbehaving|name resolution", "a name does not resolve", &faults::net::dns},
      {untrusted, "signed by unknown authority", "a certificate is from a CA that is not trusted",
       &faults::tls::untrusted},
      {wrong_name, "certificate is valid for|contain any ip sans", "a certificate is for another name",
       &faults::tls::name_mismatch},
      {refused, "connection refused|connection reset", "the connection is refused"},
      {timeout, "i/o timeout|deadline exceeded|timed out|no route to host|network is unreachable|handshake timeout",
       "no answer comes in time"},
      {unsupported, "operation not supported|protocol not supported|no such device|kernel modules|"
       "unknown device type|no chain/target/match",
       "the kernel does not support it"},
      {denied, "permission denied", "permission is denied", &faults::host::file_permissions},
      {no_pem, "any pem data|missing content for|valid rsa or ecdsa|malformed certificate|no certificates found",
       "a key or certificate is empty or damaged", &faults::runtime::stale_data},
      {damaged, "crc mismatch|corrupt|malformed|checksum|unexpected eof|invalid database|not a database|invalid page|"
       "out of range|does not contain a valid|does not contain any valid|unexpected end of json|"
       "looking for beginning of value|wiretype|illegal tag|invalid header|expected sha256|: <nil>|"
       "must have at least 3 columns|illegal base64|invalid magic|file size too small",
       "the data is damaged or cut short"},
      {missing, "no such file or directory|not a directory|is a directory|does not exist|did not exist",
       "a file is missing, or of the wrong kind"},
      {malformed, "invalid value|invalid config|is invalid|not a valid|unable to parse|cannot parse|failed to parse|"
       "unsupported|unrecognized|must be |cannot unmarshal|error parsing|error decoding|no kind |invalid syntax|"
       "unknown field|unknown flag|is too big|is too large|is too small|must match|must specify|is required|"
       " is unknown|: unknown |not supported|should be |must not |cannot be set|cannot use |may only |"
       "mutually exclusive|expected exactly|invalid key|out the range of|: invalid s|: invalid k|missing from --",
       "a value is not valid"},
  };
  // clang-format on
  return table;
}

std::span<const ChainStep> chain_steps() {
  using enum ReasonKind;
  using namespace faults;
  // clang-format off
  static constexpr ChainStep table[] = {
      {"creating storage endpoint|building kine|starting kine|kine backend|create driver for", "open its SQL datastore",
       &runtime::datastore_failed,
       {{untrusted, &runtime::datastore_failed}, {wrong_name, &runtime::datastore_failed},
        {no_pem, &runtime::datastore_failed}}},
      {"snapshot path |download snapshot from s3|initialize s3 client|s3 config secret", "read the snapshot to restore",
       nullptr, {{missing, &runtime::bad_config}, {malformed, &runtime::bad_config}, {refused, &faults::net::refused},
                 {timeout, &faults::net::timeout}}},
      {"etcd cluster join failed|etcd join failed|joining etcd cluster|failed to get member list|memberadd",
       "join etcd", nullptr,
       {{timeout, &etcd::learner_stuck}, {refused, &etcd::learner_stuck}, {untrusted, &runtime::stale_data}}},
      {"reconcile with temporary etcd|reconcile with local datastore|start temporary etcd|start managed database|"
       "failed to start etcd|failed to verify flags|discovery failed|etcd exited|save bootstrap data|"
       "creating storage factory|create storage backend|failed to read wal|failed to open wal|load snapshot",
       "use its etcd", nullptr,
       {{timeout, &etcd::unresponsive}, {refused, &etcd::unresponsive}, {damaged, &etcd::data_corrupt},
        {untrusted, &runtime::stale_data}, {malformed, &runtime::bad_config}}},
      {"server-bootstrap|/v1-k3s/config|/v1-rke2/config|/db/info", "get its configuration from the server",
       &runtime::supervisor_unreachable, {{untrusted, &runtime::stale_data}}},
      {"check if bootstrap data has been initialized|failed to validate token|validate server configuration|"
       "retrieve configuration from server|retrieve agent configuration",
       "get its configuration from the server", nullptr,
       {{timeout, &runtime::supervisor_unreachable}, {refused, &runtime::supervisor_unreachable},
        {untrusted, &runtime::stale_data}, {missing, &runtime::bad_config}, {malformed, &runtime::bad_config}}},
      {"get runtime image|get sandbox image|failed to pull images", "pull one of its images", &image::unreachable,
       {{dns, &image::unreachable}, {untrusted, &image::untrusted}, {wrong_name, &image::untrusted},
        {damaged, &image::digest_mismatch}, {malformed, &image::reference_invalid}}},
      {"extract runtime image|extracting data|list images in|stat image directory", "unpack its programs", nullptr,
       {{damaged, &image::digest_mismatch}}},
      {"private registry configuration|registries.yaml|get tls config for endpoint", "use registries.yaml",
       &image::registries_invalid, {{no_pem, &image::registries_invalid}}},
      {"does not have a correct global unicast|find the interface|find any valid interface|get default interface|"
       "error looking up interface|error getting node subnet|find interface|address for interface|find vpn interface|"
       "getting primary nodeip|host ip unknown|get ip address of node|determine node ip", "choose a network interface",
       &faults::net::node_address_missing, {}},
      {"ensure v6 address|add v6 route", "give the pod network an IPv6 address", nullptr,
       {{denied, &faults::net::ipv6_disabled}, {unsupported, &faults::net::ipv6_disabled}}},
      {"listen tcp|listen udp|failed to create listener|failed to listen on", "listen", nullptr,
       {{malformed, &runtime::bad_config}}},
      {"cri auth plugins|construct kubelet dependencies|kubelet config file",
       "give the kubelet a file that it is to use", nullptr,
       {{missing, &kubelet::bad_value}, {malformed, &kubelet::bad_value}, {damaged, &runtime::stale_data}}},
      {"encryption provider|encryption config|audit policy|audit-policy|admission control|admission plugin|"
       "initialize admission|read net conf|authentication config|authorization config|webhook config|"
       "apply admission|egress selector config|setup tailscale|vpn-auth",
       "load a file that its config names", &runtime::bad_config, {{no_pem, &runtime::bad_config}}},
      {"generate server dependencies|load certificates|error loading key|error parsing key|load client ca|"
       "load server certificate|init cluster datastore and https",
       "load its certificates and keys", nullptr, {{damaged, &runtime::stale_data}, {missing, &runtime::stale_data}}},
      {"failed to start containerd|containerd config|container runtime|failed to connect to cri|compiled_template|"
       "runtime api version|remote runtime service|cri-dockerd|docker daemon|get docker version|"
       "temporary containerd|initial containers from runtime|run cri service",
       "start its container runtime", &runtime::containerd_failed, {}},
      {"/proc/sys/net/netfilter/|/proc/sys/net/bridge/", "set up netfilter", nullptr,
       {{missing, &faults::host::kernel_module}}, true},
      {"/sys/fs/cgroup|cgroup v2 controllers|cgroup subsystems", "set up its cgroups", &faults::host::cgroups,
       {{denied, &faults::host::cgroups}}, true},
      {"flannel exited|register flannel network|failed to start networking|network policy controller|"
       "error registering network",
       "set up the pod network", nullptr,
       {{unsupported, &faults::host::kernel_module}, {malformed, &runtime::bad_config}}},
      {"kube-proxy exited|running proxyserver|create proxier", "run kube-proxy", nullptr,
       {{unsupported, &faults::host::kernel_module}, {malformed, &runtime::bad_config}}},
      {"apiserver exited|controller-manager exited|scheduler exited|pod template|error starting controllers|"
       "request for pod|limit for pod",
       "run a Kubernetes component", nullptr, {{malformed, &runtime::bad_config}, {missing, &runtime::bad_config}}},
      {"failed to run kubelet|kubelet exited|failed to start containermanager|failed to start kubelet",
       "run the kubelet", nullptr, {{malformed, &kubelet::bad_value}}},
      {"config.yaml|failed to read token|token-file", "read its config", nullptr,
       {{malformed, &runtime::bad_config}, {missing, &runtime::bad_config}}},
      {"join etcd cluster|etcd cluster member list", "join etcd", nullptr,
       {{timeout, &etcd::learner_stuck}, {refused, &etcd::learner_stuck}}},
      // What an error is about, where it names no known step.
      {"etcdserver: |:2379:|etcd-arg", "use its etcd", nullptr,
       {{timeout, &etcd::unresponsive}, {refused, &etcd::unresponsive}, {malformed, &runtime::bad_config}}, true},
      {"/server/cred/|/server/tls/", "load its certificates and keys", nullptr,
       {{damaged, &runtime::stale_data}, {missing, &runtime::stale_data}}, true},
      {"containerd.sock", "use its container runtime", &runtime::containerd_failed, {}, true},
      {"/etc/rancher/", "read its config", nullptr,
       {{malformed, &runtime::bad_config}, {missing, &runtime::bad_config}}, true},
      {"/server/db/etcd|/member/snap|/member/wal", "use its etcd", nullptr,
       {{damaged, &etcd::data_corrupt}, {missing, &etcd::data_corrupt}, {timeout, &etcd::unresponsive}}, true},
      {"state.db|kine.sock|no such table", "use its SQL datastore", &runtime::datastore_failed, {}, true},
      {"/agent/containerd/", "use its container runtime", &runtime::containerd_failed, {}, true},
      {"iptables|nftables|ipset ", "set up netfilter", nullptr, {{unsupported, &faults::host::kernel_module}}, true},
      // How each of Kubernetes' programs ends. The kubelet adds its name, and so has a step above.
      {"command failed", "run a Kubernetes component", nullptr,
       {{malformed, &runtime::bad_config}, {missing, &runtime::bad_config}}, true},
  };
  // clang-format on
  return table;
}

const ChainStep& etcd_step() {
  return *std::ranges::find(chain_steps(), "use its etcd", &ChainStep::phrase);
}

const Signature* Chains::signature_for(const ChainStep* step, const ChainReason* reason, bool fatal) {
  if (!fatal && step != nullptr && step->only_at_exit) return nullptr;
  const int known = (step == nullptr ? 0 : 1) + (reason == nullptr ? 0 : 1);
  const auto* fault = known >= (fatal ? 1 : 2) ? fault_of_pair(step, reason) : nullptr;
  if (fault == nullptr) return nullptr;
  const auto weight = fatal ? Weight::likely : Weight::passing;
  auto found = std::ranges::find_if(pairs_, [&](const Pair& pair) {
    return pair.step == step && pair.reason == reason && pair.signature.weight == weight;
  });
  if (found == pairs_.end()) {
    found = pairs_.insert(
        pairs_.end(), {step, reason, summary_of_pair(step, reason), {*fault, weight, any_component, "", chain_object}});
    found->signature.summary = found->summary;
  }
  return &found->signature;
}

}  // namespace drover::diagnose
