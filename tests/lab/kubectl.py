"""The real kubectl, against a cluster in the lab."""

import json
import subprocess
from collections.abc import Callable

from .cache import tool
from .host import RUNTIME_IMAGE, Host
from .site import Site
from .waiting import wait_for


class Kubectl:
    """Call it with kubectl's arguments to get its output."""

    def __init__(self, run: Callable[..., subprocess.CompletedProcess], command: list):
        self._run = run
        self._command = [*command, "--request-timeout=20s"]

    @classmethod
    def on(cls, host: Host, kubeconfig: str = "/etc/rancher/rke2/rke2.yaml") -> "Kubectl":
        """Runs on a host, with a kubeconfig there."""
        return cls(host.run, [f"{RUNTIME_IMAGE}/kubectl", f"--kubeconfig={kubeconfig}"])

    @classmethod
    def using(cls, site: Site, kubeconfig_text: str) -> "Kubectl":
        """Runs on the lab's own side, as an operator would."""
        path = site.new_path("kubeconfig")
        path.write_text(kubeconfig_text)
        return cls(site.run, [tool("kubectl"), f"--kubeconfig={path}", f"--cache-dir={path}.d"])

    def __call__(self, *arguments: str, **options) -> str:
        return self._run([*self._command, *arguments], **options).stdout

    def get(self, *arguments: str) -> dict:
        return json.loads(self("get", *arguments, "--output=json"))

    def nodes(self) -> dict[str, dict]:
        listed = json.loads(self("get", "--raw=/api/v1/nodes"))
        return {node["metadata"]["name"]: node for node in listed["items"]}

    def ready_nodes(self) -> set[str]:
        return {name for name, node in self.nodes().items() if is_ready(node)}

    def wait_ready(self, *names: str, timeout: float = 240) -> None:
        def all_ready() -> bool:
            missing = set(names) - self.ready_nodes()
            assert not missing, f"not Ready: {sorted(missing)}"
            return True

        wait_for(all_ready, timeout, f"Nodes {', '.join(names)} to be Ready")


def is_ready(node: dict) -> bool:
    conditions = node["status"].get("conditions", [])
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
