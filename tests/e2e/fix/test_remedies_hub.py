"""The remedies' branches for a node under a hub, run as they are printed on three etcd members.

The tests share the cluster, and each starts from what the one before has left.
"""

import json

import pytest

from lab import pod_image, release, wait_for
from lab.hub_cluster import HubCluster, cluster_file, etcd_members, kubelet_arguments
from lab.scenes.etcd_faults import (
    QUOTA,
    assert_backed_up,
    assert_data_kept,
    clear_alarm_again,
    damage_log,
    etcdctl,
    fill_quota,
    quota,
    store_data,
    wait_for_quota,
    wait_up,
    write_to_old_etcd,
)
from lab.scenes.remedying import WAYS, fix, remedy, root_finding, run_on_hub, run_printed
from lab.scenes.stalls import root_cause, wait_well

pytestmark = pytest.mark.slow
ROLES = {"first": "etcd controlplane", "second": "etcd", "third": "etcd worker"}
STRAY = "/etc/rancher/rke2/config.yaml.d/90-stray.yaml"


def file_with(size: int, **config) -> dict:
    return cluster_file(release(), **quota(size), **config)


@pytest.fixture(scope="module")
def cluster(module_lab, hub_binary):
    made = HubCluster(module_lab, hub_binary, file_with(QUOTA))
    made.first, made.second, made.third = made.hosts = made.grow(**ROLES)
    store_data(made.first)
    return made


@pytest.mark.parametrize("way", WAYS)
def test_the_service_names_a_stopped_etcd(cluster, way):
    host = cluster.second
    host.run("pkill -STOP -x etcd")
    assert cluster.hub.finding(host.name, "etcd.unresponsive", timeout=120)["origin"] == "host"
    remedy(way, host, "etcd.unresponsive")
    wait_well(host)


@pytest.mark.parametrize(
    ("code", "wrong"),
    [
        ("runtime.config-overridden", "etcd-arg: [snapshot-count=9000]"),
        ("runtime.unknown-key", "kublet-arg: [v=2]"),
    ],
)
def test_a_file_of_ones_own(cluster, code, wrong):
    host = cluster.second
    host.write(STRAY, wrong)
    finding = root_cause(host, code)
    assert STRAY in finding["steps"][0]["text"]
    host.write(STRAY, "")
    before = host.unit("rke2-server")["InvocationID"]
    run_printed(host, finding)
    wait_for(lambda: host.unit("rke2-server")["InvocationID"] != before, 30, "a new start")
    wait_up(host)
    wait_well(host)


def test_a_kubelet_argument_is_corrected_in_cluster_yaml(cluster):
    def with_argument(argument: str) -> dict:
        for_workers = {"matchLabels": {"rke.cattle.io/worker-role": "true"}}
        chosen = {"machineLabelSelector": for_workers, "config": {"kubelet-arg": [argument]}}
        return file_with(QUOTA) | {"machineSelectorConfig": [chosen]}

    # The hub refuses most bad values itself, but only the kubelet knows the CPUs of its host.
    host = cluster.third
    cluster.hub.apply(with_argument("reserved-cpus=900"))
    finding = root_cause(host, "kubelet.bad-value")
    assert fix(host, "--yes")[1]["outcome"] == "refused"
    right = "max-pods=70"
    corrected = with_argument(right)
    run_printed(
        host, finding, manager=lambda step: run_on_hub(cluster.hub, step["command"], corrected)
    )
    cluster.wait_ready(*cluster.hosts)
    assert f"--{right}" in kubelet_arguments(host)


def test_a_failing_probe_leads_to_the_kubelets_log(cluster):
    host = cluster.second
    host.run("pkill -STOP -x kubelet")
    run_printed(host, cluster.hub.finding(host.name, "probe.failing", "kubelet.log", 200))
    host.run("pkill -CONT -x kubelet")
    wait_well(host)


def test_a_member_whose_runtime_was_uninstalled(cluster):
    first, third = cluster.first, cluster.third
    third.run("rke2-uninstall.sh")
    run_printed(third, root_finding(third, "runtime.missing"), first)
    wait_up(third)
    cluster.wait_ready(*cluster.hosts)
    assert etcd_members(third) == set(ROLES)
    assert_data_kept(first)


def test_a_full_quota(cluster):
    def raise_the_quota(step: dict) -> None:
        if step["command"]:
            run_on_hub(cluster.hub, step["command"], file_with(2 * QUOTA))
            wait_for_quota(first, 2 * QUOTA)
            return
        assert "drover-hub node approve NAME --out-of-turn" in step["text"]
        before = cluster.second.unit("rke2-server")["InvocationID"]
        run_on_hub(cluster.hub, "drover-hub node approve second --out-of-turn")
        write_to_old_etcd(cluster.second, before)
        wait_for_quota(cluster.second, 2 * QUOTA)
        # Once two members are back, the rollout can go on and reach the third before the operator.
        assert "has no change to wait for" in step["text"]
        last = cluster.hub.run("node", "approve", "third", "--out-of-turn", check=False)
        assert last.returncode == 0 or "has no change to wait for" in last.stderr, last.stderr
        wait_for_quota(cluster.third, 2 * QUOTA)
        clear_alarm_again(finding, cluster.hosts)

    first = cluster.first
    fill_quota(first)
    finding = root_finding(first, "etcd.no-space")
    assert f"quota-backend-bytes={2 * QUOTA} to etcd-arg in cluster.yaml" in finding["remedy"]
    run_printed(first, finding, first, raise_the_quota)
    cluster.wait_ready(*cluster.hosts)
    assert etcdctl(first, "alarm list").stdout == ""
    assert_data_kept(first)


def test_a_member_with_damaged_data_and_a_pod_is_replaced(cluster):
    first, third, kubectl = cluster.first, cluster.third, cluster.kubectl()
    labels = {"app": "web"}
    container = {"name": "app", "image": pod_image.NAME, "imagePullPolicy": "Never"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": labels}, "template": pod}
    web = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web"}, "spec": spec}
    kubectl("apply", "-f", "-", input=json.dumps(web))

    def pod_runs() -> bool:
        pods = kubectl.get("pods", "-l", "app=web")["items"]
        return [pod["status"]["phase"] for pod in pods] == ["Running"]

    def on_the_hub(step: dict) -> None:
        if step["command"]:
            run_on_hub(cluster.hub, step["command"])

    wait_for(pod_runs, 120, "the pod")
    damage_log(third)
    run_printed(third, root_finding(third, "etcd.data-corrupt"), manager=on_the_hub)
    assert etcd_members(first) == {"first", "second"}
    assert_backed_up(third)
    no_workers = cluster.hub.finding("first", "cluster.no-workers", timeout=30)
    run_printed(first, no_workers, manager=on_the_hub)
    cluster.join(third, *ROLES["third"].split())
    cluster.wait_ready(*cluster.hosts)
    assert etcd_members(third) == set(ROLES)
    assert_data_kept(first)


def test_the_survivor_of_a_lost_quorum_is_reset(cluster):
    first, *lost = cluster.hosts

    def remove_the_others(step: dict) -> None:
        assert "drover-hub node remove --force" in step["text"]
        for host in lost:
            run_on_hub(cluster.hub, f"drover-hub node remove --force {host.name}")

    for host in lost:
        host.power_off(hard=True)
    run_printed(first, root_finding(first, "etcd.no-quorum", 240), manager=remove_the_others)
    cluster.wait_ready(first)
    assert etcd_members(first) == set(cluster.hub.nodes()) == {"first"}
    assert_backed_up(first)
    assert_data_kept(first)
    wait_for(lambda: set(cluster.kubectl().nodes()) == {"first"}, 60, "the lost Nodes to go")
