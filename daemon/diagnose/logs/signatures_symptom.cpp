// Lines that say what is stuck, but not why. They are tried last.
#include <array>

#include "diagnose/logs/signature.hpp"

namespace drover::diagnose {

std::span<const Signature> symptom_signatures() {
  using enum Weight;
  static constexpr auto table = std::to_array<Signature>({
      {"runtime.crash-loop",
       likely,
       component::kubelet,
       "kubelet exited: exit status",
       "",
       "The kubelet keeps exiting. The journal does not say why; kubelet.log does.",
       R"(level=error msg="Kubelet exited: exit status 1")",
       R"(level=error msg="Kubelet exited: signal: killed")",
       {.remedy = "Run: drover why --log /var/lib/rancher/rke2/agent/logs/kubelet.log"}},
      {"runtime.crash-loop", likely, component::runtime, "restart counter is at",
       R"(^(?P<unit>rke2-\w+|k3s[\w-]*)\.service: .*counter is at (?:[3-9]|\d\d))",
       "systemd has restarted {unit} again and again.",
       "systemd[1]: rke2-server.service: Scheduled restart job, restart counter is at 14.",
       "systemd[1]: rke2-server.service: Scheduled restart job, restart counter is at 1."},
      {"runtime.crash-loop",
       passing,
       component::kubelet,
       "crashloopbackoff",
       "container=(?P<container>etcd|kube-apiserver|kube-scheduler|kube-controller-manager) pod=",
       "The static pod {container} keeps exiting.",
       R"(E0302 08:00:01.000000 90 pod_workers.go:1301] "Error syncing pod" err="CrashLoopBackOff: back-off )"
       R"(40s restarting failed container=etcd pod=etcd-n1_kube-system")",
       R"(E0302 08:00:01.000000 90 pod_workers.go:1301] "Error syncing pod" err="CrashLoopBackOff: back-off )"
       R"(40s restarting failed container=web pod=web-0_shop")",
       {.remedy = "Read the end of its log, in /var/log/pods/kube-system_{container}-*, or give that file to: drover "
                  "why --log"}},
      // The stock agent says this until the component has made its certificate.
      {"probe.failing", passing, component::agent, "for probe |running probe",
       R"(error.* probe \(?(?P<probe>[a-z][\w-]*))", "The probe of {probe} does not pass yet.",
       R"(level=error msg="error loading CA cert for probe (kube-scheduler) )"
       R"(/var/lib/rancher/rke2/server/tls/kube-scheduler/kube-scheduler.crt: no such file or directory")",
       R"(level=debug msg="[Prober] (kube-scheduler) running probe now")"},
      {"probe.failing", passing, component::other, "waiting for probes: ", R"(waiting for probes: (?P<names>[\w, -]+))",
       "Rancher waits for these probes: {names}.",
       "[INFO] [planner] rkecluster fleet-default/c1: configuring bootstrap node(s) custom-1f0a: waiting for probes: "
       "etcd, kubelet",
       "[INFO] [planner] rkecluster fleet-default/c1: configuring bootstrap node(s) custom-1f0a: waiting for plan to "
       "be applied"},
      {"probe.failing", passing, component::runtime,
       "failed to test data store connection|failed to test etcd connection|"
       "waiting for etcd server to become available|waiting for api server to become available|/readyz: 50",
       "", "etcd or the API server has not come up. If their pods do not start, kubelet.log says why.",
       R"(level=info msg="Failed to test data store connection: context deadline exceeded")",
       R"(level=info msg="etcd data store connection OK")"},
  });
  return table;
}

}  // namespace drover::diagnose
