// Lines that say little more than what is stuck. They are tried last.
#include <array>

#include "diagnose/logs/signature.hpp"

namespace drover::diagnose {
namespace {
namespace symptom_rows {

using enum Weight;

constexpr auto table = std::to_array<Signature>({
    // Calico, Cilium and flannel, in their own logs. Each may exit once or twice while the node starts.
    {faults::node::cni_not_ready, passing, any_component,
     "cni-installer/|startup/startup.go|startup/utils.go|felix/|subsys=|module=agent|module=k8s-client|"
     "calico node failed to start|create subnetmanager|10.43.0.1:443",
     R"(^calico node failed|create subnetmanager|already using the ipv4|unable to contact k8s api|)"
     R"((?:cni-installer/|startup\.go).*(?:unable to|failed to query)|^(?:failed to start|daemon creation)|)"
     R"(felix/.*failed to (?:complete ipset|program iptables))",
     "The CNI's own log shows that it does not start or cannot set up this node.",
     "2025-03-02 08:00:01.000 [ERROR][1] cni-installer/<nil> <nil>: Unable to create token for CNI kubeconfig",
     "2025-03-02 08:00:01.000 [INFO][9] startup/startup.go 427: Early log level set to info"},
    {faults::node::cni_not_ready,
     likely,
     any_component,
     "subsys=|module=agent|felix/|startup/|error registering network",
     "",
     "The CNI's program exits with a fatal error.",
     R"(level=fatal msg="Cannot attach a program" subsys=datapath-loader)",
     R"(level=info msg="Attached a program" subsys=datapath-loader)",
     {.from = "fatal"}},
    // Where a program ends on a network error, or the agent reports one, it matters whatever it is about.
    {faults::tls::name_mismatch,
     likely,
     any_component,
     "certificate is valid for|contain any ip sans",
     "",
     "A server's certificate is not for the name that was dialled.",
     R"(level=fatal msg="fetching the snapshot: x509: certificate is valid for db1, not db")",
     R"(E0302 08:00:01.000000 1 scraper.go:149] "Failed to scrape node" err="x509: certificate is valid for )"
     R"(127.0.0.1, not 10.1.0.6")",
     {.from = "fatal agent cluster-agent"}},
    {faults::tls::untrusted,
     likely,
     any_component,
     "signed by unknown authority",
     "",
     "A server's certificate is signed by a CA that this host does not trust.",
     R"(level=fatal msg="fetching the snapshot: x509: certificate signed by unknown authority")",
     R"(level=info msg="Failed to save the snapshot: x509: certificate signed by unknown authority")",
     {.unless = R"(probe|127\.0\.0\.1)", .from = "fatal agent cluster-agent"}},
    {faults::net::dns,
     likely,
     any_component,
     "no such host|server misbehaving|name resolution",
     R"((?:lookup (?P<host>[\w.-]+).*)?$)",
     "A name[, {host},] does not resolve.",
     R"(level=fatal msg="fetching the snapshot: dial tcp: lookup db.example.org: no such host")",
     R"(level=error msg="Failed to save the snapshot: dial tcp: lookup s3.example.org: no such host")",
     {.from = "fatal agent cluster-agent"}},
    {faults::net::refused,
     likely,
     any_component,
     "connection refused",
     R"(dial tcp (?P<address>\S+): connect)",
     "{address} refuses the connection.",
     R"(level=fatal msg="fetching the snapshot: dial tcp 10.1.0.7:5432: connect: connection refused")",
     R"(level=fatal msg="clusterrole: dial tcp 127.0.0.1:6443: connect: connection refused")",
     {.unless = R"(127\.0\.0\.1|localhost|\[::1\]|webhook|:9345|:6443)", .from = "fatal agent cluster-agent"}},
    {faults::net::timeout,
     likely,
     any_component,
     "i/o timeout|no route to host|connection timed out|network is unreachable",
     R"(dial tcp (?P<address>\S+:\d+): )",
     "{address} does not answer.",
     R"(level=fatal msg="fetching the snapshot: dial tcp 10.1.0.7:5432: i/o timeout")",
     R"(level=error msg="Failed to save the snapshot: dial tcp 10.1.0.8:443: i/o timeout")",
     {.unless = R"(127\.0\.0\.1|localhost|\[::1\]|webhook|:9345|:6443)", .from = "fatal agent cluster-agent"}},
    {faults::enroll::no_answer, likely, component::agent, "curl: (35)|curl: (52)|curl: (56)", "",
     "The server closes curl's connection without an answer.", "curl: (52) Empty reply from server",
     "curl: (23) Failed writing body"},
    {faults::enroll::no_answer, likely, component::agent, "error while connecting to kubernetes cluster", "",
     "The agent cannot connect to the management server.",
     R"(level=fatal msg="error while connecting to Kubernetes cluster: Get )"
     R"(\"https://rancher.example.org/version\": EOF")",
     R"(level=info msg="Starting remote watch of plans")"},
    // An exit that names a flag is about that flag.
    {faults::kubelet::bad_value,
     likely,
     component::kubelet,
     "kubelet exited: |failed to run kubelet",
     R"([\s(]--(?P<flag>[a-z][\w-]+))",
     "The kubelet exits at start, over its argument --{flag}.",
     R"(level=fatal msg="kubelet exited: the value of --pod-max-pids is out of range")",
     R"(level=fatal msg="kubelet exited: could not open /dev/kmsg")",
     {.from = "fatal"}},
    {faults::runtime::bad_config,
     likely,
     component::runtime,
     "invalid|unsupported|cannot configure|unable to parse|cannot be used|must be |only supported|mutually "
     "exclusive|is deprecated",
     R"((?:^|[\s(])--[a-z][\w-]+|(?:invalid|parse|configure) [\w -]*(?:cidr|ip|address|port|url|backend|mode|range|)"
     R"(taint)\b|profile is deprecated|^(?:error: )?invalid [a-z]+-[a-z-]+)",
     "RKE2 or K3s exits over a value in its configuration.",
     R"(level=fatal msg="invalid port range 30000:32767")",
     "panic: runtime error: invalid memory address or nil pointer dereference",
     {.unless = "^command failed|kubelet|memory address", .from = "fatal"}},
    {faults::runtime::crash_loop, likely, component::runtime, "leaderelection lost|leader election lost",
     "(?P<lease>leader ?election lost)",
     "A controller could not renew its lease in time, and exited. Most often etcd's disk is too slow.",
     "F0302 08:00:01.000000 90 controllermanager.go:293] leaderelection lost",
     "I0302 08:00:01.000000 90 leaderelection.go:260] successfully acquired lease kube-system/kube-scheduler"},
    {faults::runtime::crash_loop,
     likely,
     component::runtime,
     "failed to wait for api|waiting for static pods to sync|failed to wait for rbac|ensurerbacpolicy "
     "failed|poststarthook",
     "(?P<waited>wait(?:ing)? for|ensurerbac|poststarthook)",
     "The server gave up waiting for its control plane, and exited.",
     R"(level=fatal msg="failed to wait for API server to become ready: context deadline exceeded")",
     R"(level=info msg="[-]poststarthook/rbac/bootstrap-roles failed: reason withheld")",
     {.from = "fatal"}},
    {faults::runtime::crash_loop,
     likely,
     component::kubelet,
     "kubelet exited: exit status",
     "",
     "The kubelet keeps exiting. The journal does not say why; kubelet.log does.",
     R"(level=error msg="Kubelet exited: exit status 1")",
     R"(level=error msg="Kubelet exited: signal: killed")",
     {.detail = "case=kubelet"}},
    {faults::runtime::crash_loop, passing, component::kubelet, "crashloopbackoff",
     "container=(?P<container>etcd|kube-apiserver|kube-scheduler|kube-controller-manager) pod=",
     "The static pod {container} keeps exiting.",
     R"(E0302 08:00:01.000000 90 pod_workers.go:1301] "Error syncing pod" err="CrashLoopBackOff: back-off )"
     R"(40s restarting failed container=etcd pod=etcd-n1_kube-system")",
     R"(E0302 08:00:01.000000 90 pod_workers.go:1301] "Error syncing pod" err="CrashLoopBackOff: back-off )"
     R"(40s restarting failed container=web pod=web-0_shop")"},
    // All that is left of the client's complaint on a narrow terminal.
    {faults::etcd::unresponsive, passing, component::runtime, "etcd-client",
     R"(^\{?level:warn.*logger:etcd-client.*>$)", "Requests to this server's etcd fail.",
     R"({"level":"warn","ts":"2025-03-02T08:00:01.000Z","logger":"etcd-client","caller":"v3@v3.5.4->)",
     R"({"level":"info","ts":"2025-03-02T08:00:01.000Z","logger":"etcd-client","caller":"v3@v3.5.4->)"},
    // On a server, a refusal means that its own API server is not up yet.
    {faults::node::api_unreachable,
     passing,
     component::kubelet,
     "ensure lease exists|ensure node lease|failed to update lease|error updating node status|unable to register "
     "node|failed to list *|failed to watch *|unable to connect to the server",
     R"((?:https://|server: dial tcp )(?P<address>[^/\s]+:6?44[34])\S* .*(?:deadline exceeded|timeout|refused|no )"
     R"(route|reset by peer|eof|connection lost))",
     "No answer comes from the API server at {address}.",
     R"(E0302 08:00:01.000000 90 controller.go:145] "Failed to ensure lease exists" err="Get )"
     R"(\"https://127.0.0.1:6444/apis/a\": context deadline exceeded")",
     R"(E0302 08:00:01.000000 90 controller.go:145] "Failed to ensure lease exists" err="Get )"
     R"(\"https://127.0.0.1:6443/apis/a\": dial tcp 127.0.0.1:6443: connect: connection refused")",
     {.unless = R"((?:127\.0\.0\.1|\[::1\]):6443: connect: connection refused)"}},
    {faults::probe::failing, passing, component::kubelet, "error getting node|(serviceunavailable): the server",
     R"(^error getting node err=node \S+ not found|^error from server [^(]*\(serviceunavailable\)[^(]*$)",
     "The API server has not come up, or the kubelet cannot register with it.",
     R"(E0302 08:00:01.000000 90 kubelet.go:2424] "Error getting node" err="node \"n1\" not found")",
     "Error from server (ServiceUnavailable): the server is currently unable to handle the request (get "
     "pods.example.org)"},
    // The stock agent says this until the component has made its certificate.
    {faults::probe::failing, passing, component::agent, "for probe |running probe",
     R"(error.* probe \(?(?P<probe>[a-z][\w-]*))", "The probe of {probe} does not pass yet.",
     R"(level=error msg="error loading CA cert for probe (kube-scheduler) )"
     R"(/var/lib/rancher/rke2/server/tls/kube-scheduler/kube-scheduler.crt: no such file or directory")",
     R"(level=debug msg="[Prober] (kube-scheduler) running probe now")"},
    {faults::probe::failing, passing, component::runtime,
     "waiting for api server to become available|/readyz: 50|127.0.0.1:6443: connect: connection refused|"
     "polling for api server readiness|waiting to retrieve agent configuration|waiting for control-plane node|"
     "did you specify the right host or port|waiting for control plane node|pod for kube-apiserver not synced|"
     "waiting to retrieve kube-proxy configuration|waiting for kubelet to be ready|egress proxy waiting for "
     "runtime|kube-apiserver pod not found|[::1]:6443: connect: connection "
     "refused|waiting for cloud-controller-manager privileges",
     "", "etcd or the API server has not come up. If their pods do not start, kubelet.log says why.",
     R"(level=info msg="Waiting for API server to become available")",
     R"(level=info msg="Kube API server is now running")"},
});

}  // namespace symptom_rows
}  // namespace

std::span<const Signature> symptom_signatures() {
  return symptom_rows::table;
}

}  // namespace drover::diagnose
