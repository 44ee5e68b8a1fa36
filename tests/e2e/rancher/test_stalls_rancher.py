"""The five stalls that drover exists for, under the Rancher stand-in. The tests run in order."""

import json
import re
from dataclasses import dataclass

import pytest

from lab import Host, Kubectl, Registry, installer_image, release, wait_for
from lab.rancher_standin import Rancher, link_node, node_plan
from lab.scenes import stalls
from lab.scenes.etcd_faults import assert_data_kept, store_data
from lab.scenes.provoking import evidence
from lab.scenes.remedying import on_a_terminal, run_printed
from lab.scenes.stalls import root_cause, wait_well

pytestmark = pytest.mark.slow
LABEL = "rke.cattle.io/machine"


@dataclass
class Story:
    rancher: Rancher
    registry: Registry
    server: Host
    worker: Host

    @property
    def kubectl(self) -> Kubectl:
        return Kubectl.on(self.server)

    def deliver(self, host: Host, config: dict | None = None) -> None:
        machine = self.rancher.machine(host)
        mirrors = {"mirrors": {"docker.io": {"endpoint": [self.registry.url]}}}
        join = "" if host is self.server else self.server.address
        plan = node_plan(machine, release(), join=join, registries=mirrors, config=config)
        machine.deliver(plan, max_failures=-1)

    def link(self, host: Host) -> None:
        machine = self.rancher.machine(host)
        wait_for(lambda: link_node(machine, self.kubectl), 120, f"{host.name} to be linked")
        wait_well(host)


@pytest.fixture(scope="module")
def story(module_lab, management, drover_binary) -> Story:
    registry = Registry(module_lab)
    registry.push(installer_image(module_lab, release()))
    hosts = stalls.hosts_with_drover(module_lab, drover_binary, "server", "worker")
    return Story(Rancher(module_lab, management), registry, *hosts)


def test_the_wrong_command(story):
    rancher = story.rancher
    stalls.refuse_the_legacy_command(
        story.server, server=rancher.url, token=rancher.token, checksum=rancher.ca_checksum
    )
    assert rancher.requests == []


def test_no_worker_yet(story):
    story.server.run(["drover", "join", *story.rancher.join_flags("etcd", "control-plane")])
    finding = root_cause(story.server, "cluster.role-missing")
    assert finding["confidence"] == "likely"
    assert "worker" in finding["remedy"]

    story.worker.run(["drover", "join", *story.rancher.join_flags("worker")])
    story.deliver(story.server)
    story.rancher.machine(story.server).wait_healthy()
    story.link(story.server)
    assert stalls.blocking_so_far(story.server) <= {"cluster.role-missing"}


def test_waiting_for_node_ref(story):
    """The Node registers with another Machine's label, and a dead twin has the right one."""
    worker, uid = story.worker, story.rancher.machine(story.worker).uid
    for name, label in (("worker", "another-uid"), ("dead-twin", uid)):
        metadata = {"name": name, "labels": {LABEL: label}}
        node = {"apiVersion": "v1", "kind": "Node", "metadata": metadata}
        node["spec"] = {"providerID": f"rke2://{name}"}
        story.kubectl("create", "-f", "-", input=json.dumps(node))
    story.deliver(worker)
    story.kubectl.wait_ready("worker")
    finding = root_cause(worker, "node.machine-label-mismatch")
    assert uid in evidence(finding) and "another-uid" in evidence(finding)
    story.kubectl(*finding["remedy"].partition("kubectl ")[2].split())

    finding = root_cause(worker, "node.not-linked")
    assert link_node(story.rancher.machine(worker), story.kubectl) is None
    assert "All is right on this host" in finding["summary"]
    [listed] = run_printed(worker, finding, story.server)
    [twin] = [line.split()[0] for line in listed.splitlines()[1:] if line.split()[1] != "Ready"]
    unlabel = re.search(r"kubectl (label node NAME \S+-),", finding["remedy"])[1]
    story.kubectl(*unlabel.replace("NAME", twin).split())
    story.link(worker)
    assert story.kubectl.nodes().keys() == {"server", "worker", "dead-twin"}


def test_kubelet_arguments_and_labels(story):
    worker, uid = story.worker, story.rancher.machine(story.worker).uid
    story.deliver(worker, {"kubelet-arg": [", ".join(stalls.KUBELET_ARGUMENTS)]})
    finding = root_cause(worker, "kubelet.bad-value")
    assert "50-rancher.yaml" in evidence(finding)

    labels = [f"{LABEL}={uid}", "tier=fast"]
    story.deliver(worker, {"kubelet-arg": stalls.KUBELET_ARGUMENTS, "node-label": labels})
    finding = root_cause(worker, "node.labels-not-applied")
    assert set(stalls.KUBELET_ARGUMENTS) <= set(stalls.kubelet_arguments(worker))
    story.kubectl(*finding["remedy"].partition("kubectl ")[2].split())
    wait_well(worker)


def test_the_cloud_provider_changed(story):
    story.deliver(story.worker, stalls.VSPHERE)
    stalls.lose_the_node_to_vsphere(story.worker, story.kubectl)
    story.deliver(story.worker)
    stalls.approve_the_undoing(story.worker)
    story.link(story.worker)


def test_the_host_of_a_deleted_machine_joins_anew(story, drover_binary):
    worker, rancher = story.worker, story.rancher
    deleted = rancher.machine(worker)
    store_data(story.server)
    story.kubectl("delete", "node", worker.name)
    deleted.delete_secret()
    deleted.revoke()
    # Only Rancher can confirm it, so the commands are left to `drover explain`.
    assert root_cause(worker, "node.machine-deleted")["confidence"] == "likely"
    remedy = json.loads(worker.run("drover explain node.machine-deleted --json").stdout)["remedy"]
    copy, purge = re.search(r"state \((.*)\)\. .* Run: (.*)", remedy).groups()
    worker.run(copy)
    on_a_terminal(worker, purge, "y\n")
    assert "50-rancher.yaml" in worker.run("tar -tPf /var/lib/node-backup-*.tar").stdout
    assert not worker.exists("/var/lib/rancher/rke2") and not worker.succeeds("pgrep -x kubelet")

    worker.copy_in(drover_binary, "/root/drover")
    worker.run("/root/drover join --from -", input=rancher.command("worker"))
    story.deliver(worker)
    story.link(worker)
    labels = story.kubectl.nodes()["worker"]["metadata"]["labels"]
    assert labels[LABEL] == rancher.machine(worker).uid != deleted.uid
    assert_data_kept(story.server)
