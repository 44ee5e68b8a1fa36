"""The stalls that drover exists for, under the hub, which has no Node Ref. They run in order."""

import re
from dataclasses import dataclass

import pytest

from lab import Host, Kubectl, release, wait_for
from lab.running_hub import RunningHub
from lab.scenes import stalls
from lab.scenes.provoking import evidence, findings
from lab.scenes.stalls import root_cause, wait_well

pytestmark = pytest.mark.slow


def cluster_with(config: dict) -> dict:
    """Only the worker gets `config`."""
    selected = {"machineLabelSelector": {"matchLabels": {"tier": "fast"}}, "config": config}
    return {
        "kubernetesVersion": release().version,
        "artifacts": str(release().folder),
        "machineSelectorConfig": [selected],
    }


@dataclass
class Story:
    hub: RunningHub
    etcd: Host
    control: Host
    worker: Host

    @property
    def kubectl(self) -> Kubectl:
        return Kubectl.on(self.control)

    def join(self, host: Host, role: str, *flags: str) -> None:
        made = self.hub("join-command", role)
        trust = ["--server", made["server"], "--ca-checksum", made["ca_checksum"]]
        host.run(["drover", "join", *trust, "--token", made["token"], role, *flags])


@pytest.fixture(scope="module")
def story(module_lab, drover_binary, hub_binary) -> Story:
    hosts = stalls.hosts_with_drover(module_lab, drover_binary, "etcd", "control", "worker")
    cluster = cluster_with({"kubelet-arg": stalls.KUBELET_ARGUMENTS})
    return Story(RunningHub(module_lab, hub_binary, cluster), *hosts)


def test_the_wrong_command(story):
    made = story.hub("join-command", "--etcd", "--controlplane")
    stalls.refuse_the_legacy_command(
        story.etcd, server=made["server"], token=made["token"], checksum=made["ca_checksum"]
    )
    assert story.hub.nodes() == {}


def test_a_missing_role_is_certain_and_no_worker_is_needed(story):
    story.join(story.etcd, "--etcd")
    finding = root_cause(story.etcd, "cluster.role-missing")
    assert finding["confidence"] == "certain"
    assert finding["remedy"].endswith("--controlplane")

    story.etcd.run("systemd-run --unit=squatter python3 -m http.server 2380")
    wait_for(lambda: "2380" in story.etcd.run("ss -ltn").stdout, 30, "the port to be held")
    story.join(story.control, "--controlplane")
    root_cause(story.etcd, "host.port-in-use")
    wait_for(
        lambda: "host.port-in-use" in root_cause(story.control, "cluster.waiting-turn")["summary"],
        30,
        "the first node's cause",
    )
    waiting = root_cause(story.control, "cluster.waiting-turn")
    awaited = story.etcd.lab.hosts[re.match(r"Waiting for (\w+)", waiting["summary"])[1]]
    assert "squatter.service" in evidence(root_cause(awaited, "host.port-in-use"))
    awaited.run("systemctl stop squatter")

    wait_for(lambda: story.hub.nodes()["control"]["stage"] == "ready", 240, "the control plane")
    assert root_cause(story.control, "cluster.no-workers")["severity"] == "warning"
    story.join(story.worker, "--worker", "--label", "tier=fast")
    wait_well(story.worker)
    wait_well(story.control)
    assert stalls.blocking_so_far(story.worker) <= {"cluster.waiting-turn"}


def test_kubelet_arguments_and_labels(story):
    assert set(stalls.KUBELET_ARGUMENTS) <= set(stalls.kubelet_arguments(story.worker))
    assert story.kubectl.nodes()["worker"]["metadata"]["labels"]["tier"] == "fast"

    mistyped = story.hub.write(cluster_with({"kubelet-arg": ["max-pod=50"]}))
    status, error = story.hub.refusal("apply", "-f", mistyped)
    assert (status, error["code"]) == (2, "kubelet.bad-flag")
    assert "'max-pods'" in error["remedy"]
    story.hub.apply(cluster_with({"kubelet-arg": ["max-pods=50"]}))
    wait_for(lambda: "max-pods=50" in stalls.kubelet_arguments(story.worker), 90, "the new flag")
    wait_well(story.worker)


def test_the_cloud_provider_changed(story):
    changed = cluster_with(stalls.VSPHERE)
    status, error = story.hub.refusal("apply", "-f", story.hub.write(changed))
    assert status == 1 and "cloud-provider-name" in error["message"]
    assert findings(story.worker) == []

    story.hub.apply(changed, "--force")
    stalls.lose_the_node_to_vsphere(story.worker, story.kubectl)
    story.hub.apply(cluster_with({}), "--force")
    stalls.approve_the_undoing(story.worker)
    wait_well(story.worker)
