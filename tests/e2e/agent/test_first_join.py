"""The demo's story, on one cluster. Each test goes on from where the one before it ended."""

import json
import re

import pytest

from lab import release, wait_for
from lab.hub_cluster import (
    CHECKPOINT_EXIT,
    KUBELET_ARGS,
    HubCluster,
    cluster_file,
    events_of,
    kubelet_arguments,
    kubelet_exit,
    process_ids,
)

pytestmark = pytest.mark.core
SELECTOR = {"matchLabels": {"tier": "latency"}}


def cluster_with(*worker_args: str) -> dict:
    config = [{"machineLabelSelector": SELECTOR, "config": {"kubelet-arg+": list(worker_args)}}]
    return cluster_file(release(), kubelet_arg=KUBELET_ARGS) | {"machineSelectorConfig": config}


@pytest.fixture(scope="module")
def cluster(module_lab, hub_binary):
    module_lab.add_hosts("server", "worker")
    return HubCluster(module_lab, hub_binary, cluster_with("max-pods=77"))


@pytest.fixture
def server(cluster):
    return cluster.lab.hosts["server"]


@pytest.fixture
def worker(cluster):
    return cluster.lab.hosts["worker"]


def root_cause_at_hub(cluster, name: str, code: str) -> dict:
    def cause():
        node = cluster.hub.nodes()[name]
        assert node["root_cause"] == code, node["findings"]
        return node["findings"][0]

    return wait_for(cause, 120, f"{code} at the hub")


def test_a_worker_that_joins_first_says_which_roles_are_missing(cluster, worker):
    command = cluster.join_command("worker")
    assert re.fullmatch(r"curl .* \| sudo sh -s - --server .* --token .* --ca-checksum .*", command)
    flags = "--label tier=latency --taint own=yes:NoSchedule --kubelet-arg node-status-max-images=7"
    worker.run(f"{command} {flags} --internal-address {worker.address}")

    finding = root_cause_at_hub(cluster, "worker", "cluster.role-missing")
    assert finding["confidence"] == "certain"
    assert re.search(r"etcd.*control.plane", finding["summary"])
    status_line = wait_for(
        lambda: re.search("cluster.role-missing.*", worker.unit("drover")["StatusText"]), 20
    )
    assert status_line.string == f"waiting-for-plan: cluster.role-missing: {finding['summary']}"
    why = worker.run("drover why --json", check=False)
    assert why.returncode == 1
    assert json.loads(why.stdout)["findings"][0]["code"] == "cluster.role-missing"
    assert worker.run("drover status --wait --timeout 200ms", check=False).returncode == 3


def test_both_become_ready_nodes_once_the_server_joins(cluster, server, worker):
    cluster.join(server, "etcd", "controlplane", flags="--wait")
    assert json.loads(server.run("drover status --json").stdout)["stage"] == "ready"
    cluster.wait_ready(server, worker)

    kubectl = cluster.kubectl()
    assert kubectl.ready_nodes() == {"server", "worker"}
    node = kubectl.nodes()["worker"]
    assert node["metadata"]["labels"]["tier"] == "latency"
    assert {"key": "own", "value": "yes", "effect": "NoSchedule"} in node["spec"]["taints"]
    assert {"type": "InternalIP", "address": worker.address} in node["status"]["addresses"]
    wanted = [*KUBELET_ARGS, "max-pods=77", "node-status-max-images=7"]
    assert {f"--{each}" for each in wanted} <= set(kubelet_arguments(worker))
    assert "--max-pods=77" not in kubelet_arguments(server)


def test_a_healthy_join_goes_through_its_stages_with_no_alarm(cluster):
    for name in ("server", "worker"):
        events = cluster.hub.events(name)
        stages = list(dict.fromkeys(e["stage"] for e in events if e["type"] == "stage"))
        assert [stage for stage in stages if stage not in ("waiting-for-plan", "linking")] == [
            "applying",
            "starting",
            "ready",
        ]
        assert not [e for e in events if e.get("stage") == "waiting-for-plan" and e["plan"]]
        done = [e["step"] for e in events if e["type"] == "step" and e["state"] == "done"]
        assert done == ["download", "files", "install", "start"]
        waits = ("cluster.role-missing", "cluster.waiting-turn")
        assert not [e for e in events if e.get("severity") == "blocking" and e["code"] not in waits]


def test_a_valid_change_that_stops_the_kubelet_is_explained_and_its_remedy_works(
    cluster, server, worker
):
    invocation = server.unit("rke2-server")["InvocationID"]
    assert not kubelet_exit(worker, CHECKPOINT_EXIT)
    cluster.hub.apply(cluster_with("cpu-manager-policy=static"))
    wait_for(lambda: kubelet_exit(worker, CHECKPOINT_EXIT), 120, "the kubelet to exit")
    finding = root_cause_at_hub(cluster, "worker", "kubelet.cpu-checkpoint")
    assert cluster.hub.nodes()["worker"]["stage"] != "ready"

    assert finding["fixable"]
    worker.run("drover fix --yes", timeout=300)
    assert worker.exists("/var/lib/kubelet/cpu_manager_state.old")
    cluster.wait_ready(worker)
    wait_for(lambda: worker.succeeds("drover why"), 30, "the finding to resolve")
    assert "--cpu-manager-policy=static" in kubelet_arguments(worker)
    assert server.unit("rke2-server")["InvocationID"] == invocation


def test_the_plain_journal_tells_the_whole_story(cluster, server, worker):
    journal = worker.journal("-t", "drover")
    story = [
        "Enrolling worker",
        "Stage waiting-for-plan",
        "Blocked by cluster.role-missing",
        "Remedy:",
        "Step download rke2.linux-",
        "Step start rke2-agent.service done",
        "Probe kubelet passes",
        "Stage ready",
        "restart queued",
        "Blocked by kubelet.cpu-checkpoint",
        "Evidence: /var/lib/kubelet/cpu_manager_state",
        "mv --backup=numbered /var/lib/kubelet/cpu_manager_state",
        "Resolved kubelet.cpu-checkpoint",
    ]
    assert re.search(".*?".join(map(re.escape, story)), journal, re.DOTALL), journal

    config = server.read("/etc/rancher/rke2/config.yaml.d/50-drover.yaml")
    tokens = re.findall(r'token"?: "?([^"\s]+)', config)
    told = journal + server.journal("-t", "drover") + json.dumps(cluster.hub.events())
    assert len(tokens) == 2 and not [token for token in tokens if token in told]


def test_the_journal_and_the_events_say_each_thing_once(worker):
    for told in (worker.journal("-t", "drover"), worker.run("drover events").stdout):
        assert told.count("Blocked by kubelet.cpu-checkpoint") == 1, told
        assert told.count("Symptom of kubelet.cpu-checkpoint: probe.failing/kubelet") == 1, told


def test_a_wait_for_the_server_is_no_alarm_in_the_journal(worker):
    entries = worker.journal_entries("DROVER_CODE=cluster.waiting-turn", "DROVER_TYPE=finding")
    assert {(e["PRIORITY"], e["MESSAGE"].split()[0]) for e in entries} == {("6", "Note")}


def test_journal_entries_carry_the_fields(cluster, worker):
    entries = worker.journal_entries("-t", "drover")
    plan = cluster.hub.nodes()["worker"]["plan"]
    cause = next(e for e in entries if e["MESSAGE"].startswith("Blocked by kubelet.cpu-checkpoint"))
    assert cause["DROVER_CODE"] == "kubelet.cpu-checkpoint"
    assert (cause["PRIORITY"], cause["DROVER_PLAN"]) == ("3", plan)
    stages = [e for e in entries[: entries.index(cause)] if e.get("DROVER_TYPE") == "stage"]
    assert cause["DROVER_STAGE"] == stages[-1]["MESSAGE"].split()[1] != "ready"
    step = next(e for e in entries if e.get("DROVER_STEP") == "download")
    assert (step["PRIORITY"], step["DROVER_STAGE"]) == ("6", "applying")
    assert re.fullmatch("[0-9a-f]{32}", step["MESSAGE_ID"])
    assert step["MESSAGE_ID"] != cause["MESSAGE_ID"]


@pytest.mark.slow
def test_the_unit_is_a_notify_service_that_feeds_its_watchdog(worker):
    unit = worker.unit("drover")
    assert (unit["Type"], unit["KillMode"], unit["NRestarts"]) == ("notify", "mixed", "0")
    assert unit["WatchdogUSec"] not in ("0", "infinity")
    fed = unit["WatchdogTimestampMonotonic"]
    wait_for(lambda: worker.unit("drover")["WatchdogTimestampMonotonic"] != fed, 120, "a ping")


@pytest.mark.slow
def test_a_plan_that_restarts_nothing_says_so(cluster, server, worker):
    before, earlier = process_ids(server), len(server.journal("-t", "drover"))
    manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "extra"}}
    changed = cluster_with("cpu-manager-policy=static")
    report = cluster.hub.apply(changed | {"additionalManifest": json.dumps(manifest)})
    assert {"name": "server", "effect": "change"} in report["nodes"]
    wait_for(lambda: "Stage ready" in server.journal("-t", "drover")[earlier:], 60, "the plan")
    assert process_ids(server) == before
    told = server.journal("-t", "drover")[earlier:]
    assert "Step start rke2-server.service skipped" in told and "does not pass" not in told, told
    assert re.findall(r"Stage starting \(.*?\)(.*)", told) == [
        ": nothing was restarted, and the probes are being checked"
    ]


def test_a_reboot_of_a_ready_host_reruns_nothing(cluster, worker):
    before = events_of(worker)
    worker.reboot()

    def since_reboot() -> list[dict]:
        events = events_of(worker)[len(before) :]
        assert [e for e in events if e["type"] == "stage"][-1:] != []
        return [e for e in events if e["type"] == "stage"][-1]["stage"] == "ready" and events

    events = wait_for(since_reboot, 180, "the worker to be ready again")
    assert {e["epoch"] for e in events} == {before[0]["epoch"]}
    assert not [e for e in events if e["type"] == "step" or e.get("severity") == "blocking"]
    assert not [e for e in events if e.get("stage") in ("applying", "waiting-for-plan")]


def test_status_and_events_work_with_the_service_down(cluster, worker):
    worker.run("systemctl stop drover")
    status = worker.run("drover status --json", check=False)
    assert status.returncode == 1
    assert (json.loads(status.stdout)["stage"], json.loads(status.stdout)["running"]) == (
        "ready",
        False,
    )
    stored = cluster.hub.events("worker")
    assert [
        {key: e[key] for key in own} for own, e in zip(events_of(worker), stored, strict=True)
    ] == events_of(worker)
    assert worker.unit("rke2-agent")["ActiveState"] == "active"
