// Why containerd does not start, or runs no pod.
#include <array>

#include "diagnose/logs/signature.hpp"

namespace drover::diagnose {
namespace {
namespace containerd_rows {

using enum Weight;

constexpr auto table = std::to_array<Signature>({
    {faults::runtime::containerd_failed, certain, component::containerd,
     "snapshotter cannot be enabled|failed to load toml|invalid plugin config|"
     "failed to create cri service|failed to get listener for main|failed to run cri service|"
     "containerd: failed to ",
     R"((?P<reason>(?:\S+ snapshotter cannot|failed to load toml|invalid plugin config|failed to create cri|)"
     R"(failed to get listener|failed to run cri|^containerd: failed to).{0,200}))",
     "containerd cannot start: {reason}",
     "containerd: failed to load TOML: /var/lib/rancher/rke2/agent/etc/containerd/config.toml: (14, 2): duplicated "
     "tables",
     R"(level=info msg="loading plugin \"io.containerd.grpc.v1.cri\"...")"},
    {faults::runtime::containerd_failed,
     likely,
     component::containerd,
     "containerd/containerd",
     "^(?:panic|fatal error): (?P<reason>.{1,120}?) .in ",
     "containerd crashes: {reason}",
     "panic: invalid page type\ngoroutine 1 [running]:\ngithub.com/containerd/containerd/metadata.(*DB).Init(0xc0)",
     "panic: invalid page type\ngoroutine 1 [running]:\ngo.etcd.io/bbolt.(*DB).Begin(0xc0)",
     {.unless = "k3s/pkg/|rke2/pkg/"}},
    {faults::runtime::containerd_failed,
     likely,
     component::containerd,
     "panic: |fatal error: ",
     "",
     "containerd crashes while it loads its plug-ins. Its database may be damaged.",
     "level=info msg=\"loading plugin\" id=io.containerd.metadata.v1.bolt\npanic: invalid page type",
     "panic: invalid page type",
     {.after = "loading plugin"}},
    // It goes on without the plug-in, and so without the service that the kubelet needs.
    {faults::runtime::containerd_failed,
     likely,
     component::containerd,
     "failed to load plugin",
     R"(error=(?P<reason>.{1,200}))",
     "containerd cannot load a plug-in that the kubelet needs: {reason}",
     R"(level=warning msg="failed to load plugin io.containerd.metadata.v1.bolt" error="invalid database")",
     R"(level=warning msg="failed to load plugin io.containerd.snapshotter.v1.zfs" error="no such pool")",
     {.about = R"(io\.containerd\.(?:grpc\.v1\.cri|cri\.v1\.|metadata\.v1\.bolt))"}},
    {faults::runtime::containerd_failed,
     likely,
     component::containerd,
     "containerd exited|validate service connection|containerd: exit status",
     "",
     "containerd has exited, or does not answer.",
     R"(level=error msg="containerd exited: exit status 1")",
     R"(level=info msg="containerd is now running")",
     {.unless = "exited: (signal: killed|<nil>|exit status 0)"}},
    // A workload's container may fail for its own reasons, but the pause container has none.
    {faults::runtime::containerd_failed, passing, component::containerd,
     "failed to create containerd task|failed to create containerd container|failed to get sandbox runtime|"
     "failed to start sandbox|failed to create shim|oci runtime create failed|failed to reserve sandbox name|get oci "
     "runtime for sandbox|"
     "sandbox container spec|failed to setup sandbox files|nri runpodsandbox",
     "runpodsandbox|createpodsandbox|create sandbox|pod sandbox", "containerd cannot start a pod's sandbox.",
     R"(level=error msg="RunPodSandbox for etcd-n1 failed" error="failed to create containerd task: failed )"
     R"(to mount rootfs component: invalid argument")",
     R"(level=error msg="StartContainer failed" error="failed to create containerd task: exec: no such file )"
     R"(or directory")"},
    // Nor have those that come with the cluster.
    {faults::runtime::containerd_failed, passing, component::containerd, "createcontainererror|runcontainererror",
     R"(pod=kube-system/(?P<pod>(?:etcd|kube-|coredns|rke2-)\S+))", "containerd cannot create a container of {pod}.",
     R"(E0302 08:00:01.000000 90 pod_workers.go:1301] "Error syncing pod" err="CreateContainerError" )"
     R"(pod="kube-system/etcd-n1")",
     R"(E0302 08:00:01.000000 90 pod_workers.go:1301] "Error syncing pod" err="CreateContainerError" pod="shop/web")"},
    {faults::runtime::containerd_failed, passing, component::containerd,
     "waiting for containerd startup|waiting for cri connection|waiting for cri startup|"
     "container runtime is down|waiting for container runtime to become ready|container runtime sanity check "
     "failed|response from boltdb open",
     "", "containerd does not answer on its socket.",
     R"(level=info msg="Waiting for containerd startup: rpc error: code = Unimplemented desc = unknown )"
     R"(service runtime.v1.RuntimeService")",
     R"(level=info msg="Logging containerd to /var/lib/rancher/rke2/agent/containerd/containerd.log")"},
    {faults::runtime::containerd_failed,
     passing,
     component::containerd,
     "containerd.sock|unknown service runtime.v1",
     R"(containerd\.sock: connect: (?:connection refused|no such file)|unknown service runtime\.v1)",
     "Calls to containerd fail.",
     R"(E0302 08:00:01.000000 90 log.go:32] "Version failed" err="dial unix /run/k3s/containerd/containerd.sock: )"
     R"(connect: connection refused")",
     R"(level=info msg=serving... address=/run/k3s/containerd/containerd.sock)",
     {.unless = "crio|dockershim|unix:///run/containerd|unix /run/containerd"}},
    // These calls concern no single pod.
    {faults::runtime::containerd_failed, passing, component::containerd,
     "listpodsandbox|listcontainers|failed to list pod sandboxes|status from runtime service|version from runtime "
     "service|"
     "genericpleg: unable",
     "^(?:list|failed to list|status|version|generic).*rpc error",
     "containerd does not give the kubelet its list of containers.",
     R"(E0302 08:00:01.000000 90 log.go:32] "ListContainers failed" err="rpc error: code = DeadlineExceeded")",
     R"(E0302 08:00:01.000000 90 log.go:32] "ContainerStatus from runtime service failed" err="rpc error: not found")"},
    {faults::runtime::containerd_failed, certain, component::containerd, "compiled_template",
     R"(compiled_template:(?P<reason>.{1,160}))", "The template of containerd's config cannot be used: {reason}",
     R"(level=info msg="Waiting to retrieve agent configuration: template: compiled_template:3: unexpected EOF")",
     R"(level=info msg="Using containerd template at /var/lib/rancher/k3s/agent/etc/containerd/config.toml.tmpl")"},
});

}  // namespace containerd_rows
}  // namespace

std::span<const Signature> containerd_signatures() {
  return containerd_rows::table;
}

}  // namespace drover::diagnose
