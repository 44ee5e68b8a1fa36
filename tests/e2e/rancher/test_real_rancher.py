"""Under a real Rancher, with Cluster API and cattle-agent. RKE2 is still the stand-in.

The tests run in order, and those of one cluster each leave it Ready. What they assert comes from
Rancher's objects and from the cluster, and only then from drover.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from lab import Host, Kubectl, holds_for, wait_for
from lab.real_rancher import Cluster, RealRancher, given_folder
from lab.real_rancher.cattle_agent import start_cattle_agent
from lab.real_rancher.cluster import condition
from lab.scenes.rancher_node import CAUSE
from lab.scenes.stalls import blocking_so_far, root_cause, wait_well

pytestmark = pytest.mark.real_rancher
UNIT = "rancher-system-agent.service"
CONFIG = "/etc/rancher/rke2/config.yaml.d/50-rancher.yaml"
MANUAL = Path(__file__).resolve().parents[3] / "docs/reference/rancher.md"
SNAPSHOTS = "/var/lib/rancher/rke2/server/db/snapshots"


@dataclass
class Story:
    cluster: Cluster
    binary: Path

    def __getattr__(self, name: str) -> Host:
        return self.cluster.rancher.lab.hosts[name]

    @property
    def kubectl(self) -> Kubectl:
        return Kubectl.on(self.server)

    def add_host(self, name: str) -> Host:
        host = self.cluster.rancher.lab.add_host(name)
        host.copy_in(self.binary, "/usr/local/bin/drover")
        return host

    def join(self, name: str, *roles: str) -> Host:
        host = self.add_host(name)
        host.run("drover join --from -", input=self.cluster.command(*roles), timeout=300)
        return host

    def set_for_workers(self, config: dict | None) -> None:
        selector = {"matchLabels": {"rke.cattle.io/worker-role": "true"}}
        wanted = [{"machineLabelSelector": selector, "config": config}] if config else None
        self.cluster.edit(machineSelectorConfig=wanted)

    def assert_linked(self, kubectl: Kubectl, *hosts: Host) -> None:
        for host in hosts:
            assert self.cluster.machine(host)["status"]["nodeRef"]["name"] == host.name
        assert kubectl.ready_nodes() >= {host.name for host in hosts}

    def wait_phase(self, key: str) -> None:
        def finished() -> bool:
            phase = self.cluster.control_plane()["status"].get(key)
            assert phase == "Finished", (phase, self.cluster.status_line())
            return True

        wait_for(finished, 600, f"{key} to be Finished")


@pytest.fixture(scope="module")
def rancher(module_lab) -> RealRancher:
    return RealRancher(module_lab, given_folder())


@pytest.fixture(scope="module")
def story(rancher, drover_binary) -> Story:
    made = Story(Cluster(rancher, "first"), drover_binary)
    made.add_host("server")
    return made


def stage(host: Host) -> str:
    return json.loads(host.run("drover status --json", check=False).stdout)["stage"]


def stages_so_far(host: Host) -> list[str]:
    events = map(json.loads, host.run("drover events --json").stdout.splitlines())
    return [event["stage"] for event in events if event["type"] == "stage"]


def kill_for_good(host: Host) -> None:
    host.run(f"kill -STOP {host.unit(UNIT)['MainPID']}; systemctl stop --no-block {UNIT}")
    host.run(f"systemctl kill --signal=KILL {UNIT}")


def test_the_command_in_ranchers_status_has_a_placeholder_for_its_token(story):
    pasted = story.cluster.command("worker", token=False)
    refused = story.server.run("drover join --from -", input=pasted, check=False)
    assert refused.returncode == 2 and "placeholder" in refused.stderr
    assert story.cluster.rancher.kubectl.get("machines.cluster.x-k8s.io", "-A")["items"] == []


def test_the_missing_worker_is_named(story):
    command = story.cluster.command("etcd", "control-plane")
    story.server.run("drover join --from -", input=command, timeout=300)
    story.cluster.wait_says("waiting for at least one control plane, etcd, and worker node")
    assert "no worker machine" in root_cause(story.server, "cluster.role-missing")["summary"]
    assert story.cluster.data(story.server) == {}
    assert "CATTLE_AGENT_STRICT_VERIFY=true" in story.server.read(
        f"/proc/{story.server.unit(UNIT)['MainPID']}/environ"
    )


def test_a_pasted_command_gives_a_ready_linked_node(story):
    worker = story.join("worker", "worker")
    start_cattle_agent(story.server, story.cluster.rancher.cacerts)
    story.cluster.wait_ready()
    story.assert_linked(story.kubectl, story.server, worker)
    for host in (story.server, worker):
        wait_well(host)
    assert blocking_so_far(worker) == set()
    assert len(json.loads(story.cluster.data(story.server)["plan"])["files"]) == 8


def test_nothing_is_written_to_a_secret_while_idle(story):
    def versions() -> list[str]:
        secrets = map(story.cluster.secret, (story.server, story.worker))
        return [secret["metadata"]["resourceVersion"] for secret in secrets]

    for host in (story.server, story.worker):
        wait_for(
            lambda host=host: b'"ready","findings":[]' in story.cluster.data(host)["drover-status"],
            90,
            "the last status to be written",
        )
    before = versions()
    holds_for(lambda: versions() == before, 70, "the Secrets to stay as they are")


def test_a_second_join_with_other_roles_or_for_another_cluster_is_refused(story, rancher):
    settings = story.worker.read("/etc/drover/config.yaml")
    for command in (story.cluster.command("etcd"), Cluster(rancher, "other").command("worker")):
        assert story.worker.run("drover join --from -", input=command, check=False).returncode
    assert story.worker.read("/etc/drover/config.yaml") == settings
    story.worker.run("drover join --from -", input=story.cluster.command("worker"))
    assert len(rancher.kubectl.get("machines.cluster.x-k8s.io", "-A")["items"]) == 2


def test_the_cause_of_a_bad_kubelet_argument_is_in_the_clusters_ready_condition(story):
    cluster, worker = story.cluster, story.worker
    story.set_for_workers({"kubelet-arg": ["max-podz=50"]})
    said = rf"waiting for probes: .*kubelet, {CAUSE}kubelet\.bad-flag\S*: .*max-podz\. Correct or "
    cluster.wait_says(said)
    assert re.search(said, condition(cluster.get(), "Ready")["message"])
    assert re.search(said, condition(cluster.machine(worker), "Reconciled")["message"])

    def described() -> str:
        return story.kubectl("describe", "node", "worker")

    wait_for(lambda: re.search("DroverBlocked.*kubelet.bad-flag", described()), 60, "an Event")

    story.set_for_workers(None)
    cluster.wait_ready()
    assert CAUSE not in json.dumps([cluster.get(), cluster.machine(worker), cluster.probes(worker)])
    wait_for(lambda: re.search("DroverResolved.*kubelet.bad-flag", described()), 60, "its end")
    story.assert_linked(story.kubectl, worker)


def test_a_changed_cloud_provider_is_held_and_its_revert_arrives(story):
    cluster, server = story.cluster, story.server
    before = server.read(CONFIG), server.unit("rke2-server")["InvocationID"]
    cluster.edit(machineSelectorConfig=[{"config": {"cloud-provider-name": "rancher-vsphere"}}])
    assert "vsphere" in root_cause(server, "plan.held")["summary"]
    cluster.wait_says("failure while applying plan|error applying plan")
    cluster.edit(machineSelectorConfig=None)
    cluster.wait_ready()
    assert (server.read(CONFIG), server.unit("rke2-server")["InvocationID"]) == before
    assert "vsphere" not in story.worker.read(CONFIG)
    wait_well(server)


def test_a_snapshot_a_rotation_and_a_restore(story):
    cluster, server, kubectl = story.cluster, story.server, story.kubectl
    kubectl("create", "configmap", "before")
    cluster.edit(etcdSnapshotCreate={"generation": 1})
    story.wait_phase("etcdSnapshotCreatePhase")
    cluster.wait_ready()
    [snapshot] = server.run(["ls", SNAPSHOTS]).stdout.split()
    kubectl("create", "configmap", "after")

    def served() -> str:
        return server.run("openssl s_client -connect localhost:6443 | openssl x509 -serial").stdout

    old = served()
    cluster.edit(rotateCertificates={"generation": 1})
    wait_for(
        lambda: cluster.control_plane()["status"].get("certificateRotationGeneration") == 1,
        600,
        "the rotation to end",
    )
    cluster.wait_ready()
    assert served() != old

    restore = {"generation": 1, "name": snapshot, "restoreRKEConfig": "none"}
    cluster.edit(etcdSnapshotRestore=restore)
    wait_for(lambda: story.worker.unit("rke2-agent")["ActiveState"] != "active", 300, "the stop")
    wait_for(lambda: stage(story.worker) == "stopped", 30, "the worker to say that it is stopped")
    story.wait_phase("etcdSnapshotRestorePhase")
    cluster.wait_ready()
    names = {item["metadata"]["name"] for item in kubectl.get("configmaps")["items"]}
    assert names & {"before", "after"} == {"before"}
    story.assert_linked(kubectl, server, story.worker)
    for host in (server, story.worker):
        wait_well(host)


def test_adopt_and_leave_with_the_stock_agent_healthy_afterwards(story):
    cluster, host = story.cluster, story.add_host("stock")
    host.run(cluster.command("worker"), timeout=300)
    wait_for(lambda: "stock" in story.kubectl.ready_nodes(), 300, "the stock agent's Node")
    cluster.wait_ready()
    running = host.unit("rke2-agent")["InvocationID"]
    host.run("drover adopt")
    wait_well(host)
    assert "applying" not in stages_so_far(host)
    assert host.unit("rke2-agent")["InvocationID"] == running

    # It leaves at the worst moment: killed, with its cause in the Secret.
    host.run("systemctl stop rke2-agent; pkill -x kubelet", check=False)
    cluster.wait_says(f"{CAUSE}runtime.stopped")
    kill_for_good(host)
    assert any(name.startswith(CAUSE) for name in cluster.probes(host))
    host.run("drover leave; systemctl start rke2-agent", timeout=300)
    assert "drover" not in host.unit(UNIT)["ExecStart"]
    cluster.wait_ready()
    assert cluster.probes(host).keys() == {"calico", "kubelet"}
    assert all(probe["healthy"] for probe in cluster.probes(host).values())
    assert not cluster.data(host).get("drover-status")
    story.assert_linked(story.kubectl, host)


def test_the_documented_cure_for_an_agent_that_was_killed_and_removed(story):
    cluster, host, rancher = story.cluster, story.stock, story.cluster.rancher
    host.run("drover adopt")
    wait_well(host)
    host.run("systemctl stop rke2-agent; pkill -x kubelet", check=False)
    cluster.wait_says(f"{CAUSE}runtime.stopped")
    kill_for_good(host)
    host.run(f"rm -r /etc/systemd/system/{UNIT}.d; systemctl daemon-reload")
    host.run(f"systemctl start rke2-agent {UNIT}")
    cluster.wait_says(f"waiting for probes: {CAUSE}")

    [cure] = re.findall(r"kubectl -n[^`]*kubectl replace -f -", MANUAL.read_text())
    name = cluster.secret(host)["metadata"]["name"]
    rancher.lab.run(
        cure.replace("custom-0123456789ab-machine-plan", name), env=rancher.operators_env()
    )
    cluster.wait_ready()
    assert cluster.probes(host).keys() == {"calico", "kubelet"}


def test_a_deleted_machine_is_named(story):
    cluster, host = story.cluster, story.worker
    name = cluster.machine(host)["metadata"]["name"]
    cluster.rancher.kubectl(
        "delete", "machines.cluster.x-k8s.io", "--namespace=fleet-default", name, "--wait=false"
    )
    wait_for(lambda: "worker" not in story.kubectl.nodes(), 300, "Rancher to delete the Node")
    finding = root_cause(host, "node.machine-deleted", 180)
    assert "cloud" not in json.dumps(finding)
    for host in (story.server, story.worker, story.stock):
        host.power_off(hard=True)


def test_three_etcd_nodes_after_a_first_plan_that_the_host_cannot_take(rancher, drover_binary):
    cluster = Cluster(rancher, "three", {"profile": "cis"})
    story = Story(cluster, drover_binary)
    first = story.join("s1", "etcd", "control-plane", "worker")
    root_cause(first, "host.cis-prerequisites")
    others = [story.join(name, "etcd", "control-plane", "worker") for name in ("s2", "s3")]
    cluster.edit(machineGlobalConfig={"profile": None})
    start_cattle_agent(first, rancher.cacerts)
    cluster.wait_ready(900)
    kubectl = Kubectl.on(first)
    story.assert_linked(kubectl, first, *others)
    tls = "/var/lib/rancher/rke2/server/tls/etcd"
    members = first.run(
        f"/usr/lib/lab-runtime/etcdctl --cacert={tls}/server-ca.crt --cert={tls}/client.crt"
        f" --key={tls}/client.key member list --write-out=json"
    )
    assert [m.get("isLearner", False) for m in json.loads(members.stdout)["members"]] == [False] * 3
    for host in others:
        wait_well(host)
        assert blocking_so_far(host) == set()
