"""Rancher's own pods, for the commands that a remedy has an operator run on Rancher's cluster.

They are objects in the real API server, with the namespaces and labels that Rancher's charts give
them. None runs, and a mock of the kubelet serves their log.
"""

import json

from ..cache import tool
from ..mock import MockServer, Request, Response
from ..site import Site
from .management import Management

NODE = "rancher-host"
PODS = {
    "rancher": ("cattle-system", {"app": "rancher"}),
    "rancher-webhook": ("cattle-system", {"app": "rancher-webhook"}),
    "capi-controller-manager": ("cattle-capi-system", {"control-plane": "controller-manager"}),
}


class OwnPods:
    """`site` is on loopback, as the API server is. `log` has the lines of Rancher's log."""

    def __init__(self, site: Site, management: Management):
        self.log: list[str] = []
        self._site = site
        programs = site.new_path("bin")
        programs.mkdir()
        (programs / "kubectl").symlink_to(tool("kubectl"))
        self._env = {
            "KUBECONFIG": str(management.kubeconfig),
            "KUBECACHEDIR": str(site.new_path("kubectl-cache")),
            "PATH": f"{programs}:/usr/bin:/bin",
        }
        route = {"/containerLogs/cattle-system/rancher-0/rancher": self._serve_log}
        kubelet = MockServer(site, route, certificate=site.certificate())
        status = {
            "addresses": [{"type": "InternalIP", "address": site.address}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.port}},
        }
        items = [{"kind": "Node", "metadata": {"name": NODE}, "status": status}]
        for namespace in {namespace for namespace, _ in PODS.values()}:
            items.append({"kind": "Namespace", "metadata": {"name": namespace}})
            account = {"name": "default", "namespace": namespace}
            items.append({"kind": "ServiceAccount", "metadata": account})
        for name, (namespace, labels) in PODS.items():
            metadata = {"name": f"{name}-0", "namespace": namespace, "labels": labels}
            spec = {"nodeName": NODE, "containers": [{"name": name, "image": name}]}
            items.append({"kind": "Pod", "metadata": metadata, "spec": spec})
        objects = "\n".join(json.dumps({"apiVersion": "v1"} | item) for item in items)
        self.run("kubectl apply --validate=false -f -", input=objects)
        site.on_close(lambda: management.admin.fetch(f"/api/v1/nodes/{NODE}", "DELETE"))

    def run(self, command: str, **options) -> str:
        return self._site.run(command, env=self._env, **options).stdout

    def _serve_log(self, request: Request) -> Response:
        lines = self.log[-int(request.query.get("tailLines", 0)) :]
        return Response(body="".join(f"{line}\n" for line in lines))
