#include "plans/rke2/kubelet_flags.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "plans/rke2/spelling.hpp"

namespace drover::plans {
namespace {

struct FlagGroup {
  FlagType type;
  std::string_view names;
  int since = 0;
  int removed_in = 0;
};

// To add a version, compare its `kubelet --help` with the one before.
constexpr std::array flag_groups{
    FlagGroup{FlagType::text,
              "authorization-mode bootstrap-kubeconfig cert-dir cgroup-driver cgroup-root client-ca-file "
              "cloud-provider cluster-domain config config-dir container-hints container-runtime-endpoint containerd "
              "containerd-namespace cpu-manager-policy experimental-mounter-path hairpin-mode hostname-override "
              "image-credential-provider-bin-dir image-credential-provider-config image-service-endpoint "
              "kube-api-content-type kube-reserved-cgroup kubeconfig kubelet-cgroups lock-file logging-format "
              "manifest-url memory-manager-policy pod-manifest-path provider-id resolv-conf root-dir runtime-cgroups "
              "storage-driver-db storage-driver-host storage-driver-password storage-driver-table "
              "storage-driver-user system-cgroups system-reserved-cgroup tls-cert-file tls-min-version "
              "tls-private-key-file topology-manager-policy topology-manager-scope version volume-plugin-dir"},
    FlagGroup{FlagType::boolean,
              "anonymous-auth authentication-token-webhook cgroups-per-qos contention-profiling cpu-cfs-quota "
              "enable-controller-attach-detach enable-debugging-handlers enable-load-reader enable-server "
              "exit-on-lock-contention experimental-allocatable-ignore-eviction fail-swap-on "
              "kernel-memcg-notification local-storage-capacity-isolation log-cadvisor-usage log-json-split-stream "
              "make-iptables-util-chains protect-kernel-defaults register-node rotate-certificates "
              "rotate-server-certificates runonce seccomp-default serialize-image-pulls storage-driver-secure"},
    FlagGroup{FlagType::int32,
              "container-log-max-files event-burst event-qps eviction-max-pod-grace-period healthz-port "
              "image-gc-high-threshold image-gc-low-threshold kube-api-burst kube-api-qps max-pods "
              "maximum-dead-containers maximum-dead-containers-per-container node-status-max-images oom-score-adj "
              "pods-per-core port read-only-port registry-burst registry-qps v"},
    FlagGroup{FlagType::int64, "application-metrics-count-limit max-open-files pod-max-pids"},
    FlagGroup{FlagType::duration,
              "authentication-token-webhook-cache-ttl authorization-webhook-cache-authorized-ttl "
              "authorization-webhook-cache-unauthorized-ttl cpu-cfs-quota-period cpu-manager-reconcile-period "
              "eviction-pressure-transition-period file-check-frequency global-housekeeping-interval "
              "housekeeping-interval http-check-frequency log-flush-frequency minimum-container-ttl-duration "
              "minimum-image-ttl-duration node-status-update-frequency runtime-request-timeout "
              "storage-driver-buffer-duration streaming-connection-idle-timeout sync-frequency "
              "volume-stats-agg-period"},
    FlagGroup{FlagType::ip, "address healthz-bind-address"},
    FlagGroup{FlagType::quantity, "container-log-max-size log-json-info-buffer-size"},
    FlagGroup{FlagType::list,
              "allowed-unsafe-sysctls boot-id-file cluster-dns enforce-node-allocatable event-storage-age-limit "
              "event-storage-event-limit machine-id-file manifest-url-header node-ip pod-cidr reserved-memory "
              "tls-cipher-suites vmodule"},
    FlagGroup{FlagType::pairs,
              "cpu-manager-policy-options eviction-minimum-reclaim eviction-soft-grace-period qos-reserved "
              "topology-manager-policy-options"},
    FlagGroup{FlagType::resources, "kube-reserved system-reserved"},
    FlagGroup{FlagType::thresholds, "eviction-hard eviction-soft"},
    FlagGroup{FlagType::labels, "node-labels"},
    FlagGroup{FlagType::taints, "register-with-taints"},
    FlagGroup{FlagType::gates, "feature-gates"},
    FlagGroup{FlagType::cpu_set, "reserved-cpus"},

    FlagGroup{FlagType::boolean, "log-text-split-stream", 30},
    FlagGroup{FlagType::quantity, "log-text-info-buffer-size", 30},
    FlagGroup{FlagType::boolean, "fail-cgroupv1", 31},

    FlagGroup{FlagType::text,
              "cni-bin-dir cni-cache-dir cni-conf-dir docker-endpoint dynamic-config-dir "
              "image-pull-progress-deadline network-plugin network-plugin-mtu",
              0, 24},
    FlagGroup{FlagType::text, "container-runtime master-service-namespace", 0, 27},
    FlagGroup{FlagType::text, "azure-container-registry-config", 0, 30},
    FlagGroup{FlagType::boolean, "keep-terminated-pod-volumes", 0, 31},
    FlagGroup{FlagType::int32, "iptables-drop-bit iptables-masquerade-bit", 0, 31},
    FlagGroup{FlagType::text, "cloud-config", 0, 34},
    FlagGroup{FlagType::boolean, "register-schedulable", 0, 34},
    FlagGroup{FlagType::text, "pod-infra-container-image", 0, 35},
};

constexpr auto all_flags = [] {
  std::array<KubeletFlag, count_names(flag_groups)> flags{};
  auto* next = flags.begin();
  for (const auto& group : flag_groups) {
    for_each_word(group.names,
                  [&](std::string_view name) { *next++ = {name, group.type, group.since, group.removed_in}; });
  }
  return flags;
}();

}  // namespace

const KubeletFlag* find_kubelet_flag(std::string_view name) {
  const auto dashed = text::replace_all(name, "_", "-");
  const auto* found = std::ranges::find(all_flags, std::string_view(dashed), &KubeletFlag::name);
  return found == all_flags.end() ? nullptr : found;
}

std::vector<std::string_view> kubelet_flag_names(int minor) {
  std::vector<std::string_view> names;
  for (const auto& flag : all_flags) {
    if (flag.exists_in(minor)) names.push_back(flag.name);
  }
  return names;
}

bool knows_kubelet(const KubernetesVersion& version) {
  return version.major == 1 && version.minor >= oldest_known_kubelet && version.minor <= newest_known_kubelet;
}

}  // namespace drover::plans
