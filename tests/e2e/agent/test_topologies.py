"""Clusters of other shapes than the demo's, and a hub that restarts in mid-install."""

import json
import re
import signal
import sys
import threading
from pathlib import Path

import pytest

from lab import K3S_VERSION, Kubectl, MockServer, Response, release, remains, wait_for
from lab.hub_cluster import HubCluster, cluster_file, events_of

CONFIG = "/etc/rancher/rke2/config.yaml.d/50-drover.yaml"
ETCD_TAINT = "node-role.kubernetes.io/etcd"
CONTROL_PLANE_TAINT = "node-role.kubernetes.io/control-plane"


def role_taints(node: dict) -> set[str]:
    taints = node["spec"].get("taints", [])
    return {taint["key"] for taint in taints if taint["key"].startswith("node-role.")}


def probes_of(host) -> set[str]:
    # An etcd-only node is linking for a moment, once there is an API server to give it a Node.
    status = wait_for(lambda: host.run("drover status --json"), 60, f"{host.name} to be ready")
    return {probe["probe"] for probe in json.loads(status.stdout)["probes"]}


def test_a_first_node_needs_no_worker_and_a_hub_restart_in_mid_install_loses_no_event(
    lab, host, hub_binary
):
    rke2 = release(padding=2_000_000)
    archive, go_on = rke2.artifact.read_bytes(), threading.Event()
    lab.on_close(go_on.set)

    def in_two_halves():
        yield archive[: len(archive) // 2]
        go_on.wait()
        yield archive[len(archive) // 2 :]

    def serve(request):
        if request.path.endswith(rke2.checksums.name):
            return Response(200, rke2.checksums.read_bytes())
        return Response(200, in_two_halves(), {"Content-Length": str(len(archive))})

    files = MockServer(lab, {"*": serve})
    cluster = HubCluster(lab, hub_binary, cluster_file(rke2) | {"artifacts": files.url})
    cluster.join(host, "etcd", "controlplane")
    wait_for(lambda: any(e.get("done") for e in cluster.hub.events()), 60, "bytes at the hub")

    cluster.hub.process.kill()
    go_on.set()
    wait_for(lambda: any(e.get("step") == "start" for e in events_of(host)), 60, "the install")
    cluster.hub.start()
    cluster.wait_ready(host)
    assert cluster.hub.finding("node", "cluster.no-workers")["severity"] == "warning"
    assert role_taints(cluster.kubectl().nodes()["node"]) == {ETCD_TAINT, CONTROL_PLANE_TAINT}

    def caught_up():
        own, stored = events_of(host), cluster.hub.events()
        return len(own) == len(stored) and (own, stored)

    own, stored = wait_for(caught_up, 30, "the hub to have every event")
    assert [e["seq"] for e in stored] == list(range(1, len(own) + 1))
    assert all(mine.items() <= theirs.items() for mine, theirs in zip(own, stored, strict=True))
    assert [e["detail"] for e in own if e.get("stage") == "applying"] == ["attempt 1"]


@pytest.mark.slow
def test_three_servers_join_one_at_a_time(lab, hub_binary):
    hosts = lab.add_hosts("one", "two", "three")
    cluster = HubCluster(lab, hub_binary)
    for host in hosts:
        cluster.join(host, "all-roles")
    cluster.wait_ready(*hosts, timeout=400)

    assert cluster.kubectl().ready_nodes() == {"one", "two", "three"}
    # The first node is given a server too, so that it would never found a second cluster.
    wait_for(lambda: all("server" in yaml_keys(host) for host in hosts), 60, "`server` everywhere")
    metrics = hosts[0].run("curl -s http://127.0.0.1:2381/metrics").stdout
    assert metrics.count("\netcd_network_active_peers{") == 2

    def first(name: str, **fields) -> str:
        return next(e["time"] for e in cluster.hub.events(name) if fields.items() <= e.items())

    for earlier, later in (("one", "two"), ("two", "three")):
        assert first(earlier, probe="etcd", healthy=True) <= first(later, stage="applying")
    assert first("three", code="cluster.waiting-turn")


def yaml_keys(host) -> set[str]:
    return {line.split(":")[0].strip('" ') for line in host.read(CONFIG).splitlines()}


@pytest.mark.slow
def test_etcd_and_the_control_plane_on_hosts_of_their_own(lab, hub_binary):
    etcd, plane, worker = lab.add_hosts("etcd", "plane", "worker")
    cluster = HubCluster(lab, hub_binary)
    cluster.join(etcd, "etcd")
    assert "control" in cluster.hub.finding("etcd", "cluster.role-missing")["summary"]
    cluster.join(plane, "controlplane")
    cluster.join(worker, "worker")
    cluster.wait_ready(etcd, plane, worker, timeout=400)
    # An etcd-only node is ready before there is an API server, so its Node comes later.
    cluster.kubectl().wait_ready("etcd", "plane", "worker")

    nodes = cluster.kubectl().nodes()
    assert {name: role_taints(node) for name, node in nodes.items()} == {
        "etcd": {ETCD_TAINT},
        "plane": {CONTROL_PLANE_TAINT},
        "worker": set(),
    }
    assert probes_of(etcd) == {"etcd", "kubelet"}
    assert probes_of(plane) == {
        "kube-apiserver",
        "kube-controller-manager",
        "kube-scheduler",
        "kubelet",
    }
    assert not etcd.succeeds("pgrep -x kube-apiserver") and not plane.succeeds("pgrep -x etcd")


@pytest.mark.slow
def test_k3s_joins(lab, hub_binary):
    server, worker = lab.add_hosts("server", "worker")
    cluster = HubCluster(lab, hub_binary, cluster_file(release(K3S_VERSION)))
    cluster.join(server, "etcd", "controlplane")
    cluster.join(worker, "worker")
    cluster.wait_ready(server, worker)
    assert Kubectl.on(server, "/etc/rancher/k3s/k3s.yaml").ready_nodes() == {"server", "worker"}
    assert worker.unit("k3s-agent")["ActiveState"] == "active"


@pytest.fixture
def demo(site, hub_binary):
    tests = Path(__file__).resolve().parents[2]
    command = [sys.executable, tests / "demo/demo.py", "--build", hub_binary.parent]
    process = site.spawn(command, env={"PYTHONPATH": str(tests)})
    process.wait_for_output("The worker joins first", 120)
    lab = remains.LABS / process.wait_for_output(r"in the lab (\S+)\.")[1]
    assert lab.exists()
    return process, lab


@pytest.mark.slow
def test_the_demo_tells_its_story_and_cleans_up(demo):
    process, lab = demo
    assert process.wait(400) == 0, process.output()
    told = process.output()
    for part in ("cluster.role-missing", "cpu-checkpoint has gone", "--cpu-manager-policy=static"):
        assert part in told
    # On a busy machine, each slow step adds a line.
    assert len([line for line in told.splitlines() if " applying: " not in line]) <= 66, told
    readme = (Path(__file__).resolve().parents[3] / "README.md").read_text()
    excerpt = re.search(r"(?s)This is an excerpt.*?```\n(.*?)```", readme)[1].splitlines()
    assert not [line for line in excerpt if line.lstrip("0123456789: …") not in told], told


@pytest.mark.slow
def test_the_demo_cleans_up_on_ctrl_c(demo):
    process, lab = demo
    process.signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert not lab.exists()
