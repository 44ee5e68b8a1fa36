"""The hub alone: the order of joining, rolling updates, and what `apply` refuses."""

import json

import pytest

from lab import wait_for
from lab.agent_standin import ALL_ROLES, VERSIONS, AgentStandIn, Closed, connected, paper_cluster
from lab.running_hub import RunningHub
from lab.scenes.fleet_scene import SERVER, build, with_pods


@pytest.fixture
def hub(site, hub_binary):
    return RunningHub(site, hub_binary, paper_cluster(site))


def url_of(node: AgentStandIn) -> str:
    return f"https://{node.address}:9345"


def test_split_roles_join_in_order_and_each_says_why_it_waits(hub):
    worker = connected(hub, "w1")
    notice = worker.expect("notice", lambda notice: notice["findings"])["findings"][0]
    assert (notice["code"], notice["confidence"]) == ("cluster.role-missing", "certain")
    assert "No etcd or control-plane node" in notice["summary"]
    first, second = connected(hub, "e1", "etcd"), connected(hub, "e2", "etcd")
    hub.finding("e1", "cluster.role-missing", "No control-plane node")

    control = connected(hub, "c1", "controlplane")
    assert "server" not in first.take_plan()
    first.emit("finding", code="etcd.no-space", severity="blocking", summary="Full.", remedy="Free")
    for name in ("w1", "e2", "c1"):
        waiting = hub.finding(name, "cluster.waiting-turn", "etcd.no-space: Full.")
        assert (waiting["severity"], waiting["remedy"]) == ("blocking", "On e1: Free")

    # The etcd node's kubelet needs an API server, and holds up nobody.
    first.report("kubelet")
    assert control.take_plan()["server"] == url_of(first)
    hub.finding("e2", "cluster.waiting-turn", "Waiting for c1")
    hub.finding("w1", "cluster.waiting-turn", "Waiting for c1")
    control.report()
    assert second.take_plan()["server"] == url_of(first)
    assert worker.take_plan()["server"] == url_of(control)


def test_a_cluster_starts_without_workers_and_warns(hub):
    build(hub, 1)
    assert hub.finding("s1", "cluster.no-workers")["severity"] == "warning"


def test_a_plan_is_withheld_from_an_agent_that_cannot_run_it(hub):
    node = AgentStandIn(hub, "s1", ALL_ROLES).enrol().connect(capabilities=["downloads"])
    hub.finding("s1", "cluster.agent-too-old", "runtime")
    assert "plan" not in node.settle()


def test_a_restart_changes_no_plan_and_no_delivery(site, hub):
    nodes = build(hub, 2, 1)
    hub.flags = ["-f", hub.write(with_pods(site, 50))]
    hub.crash_and_restart()
    assert "differs from the stored cluster" in hub.process.output()
    for node in reversed(nodes):
        before = node.offer
        node.connect().come_up()
        assert node.offer == before
    assert not {"plan", "request"} & {kind for node in nodes for kind in node.settle()}


def test_a_wiped_first_node_rejoins_and_losing_it_strands_nobody(site, hub):
    first, second, third = build(hub, 3)
    stamp = first.plan["runtime"]
    first.epoch, first.seq, first.state = "wiped", 0, {}
    assert first.connect().take_plan()["server"] == url_of(second)

    first.socket.close()
    wait_for(lambda: not hub.nodes()["s1"]["online"], 10, "s1 to be offline")
    assert connected(hub, "w1").take_plan()["server"] == url_of(second)
    removal = site.spawn(hub.words("node", "remove", "s1"))
    assert second.serve("delete-node", found=True) == {"name": "s1"}
    assert removal.wait() == 0
    before = second.plan["runtime"]
    assert second.come_up()["server"] == url_of(third)
    assert second.plan["runtime"] == before
    again = connected(hub, "s1", SERVER)
    assert again.take_plan()["server"] == url_of(second)
    assert again.plan["runtime"] == stamp


def test_a_wiped_only_server_founds_nothing_until_it_is_approved(hub):
    (only,) = build(hub, 1)
    only.epoch, only.seq, only.state = "wiped", 0, {}
    only.connect()
    finding = hub.finding("s1", "cluster.first-node-wiped")
    assert finding["steps"][-1]["command"] == "drover-hub node approve s1"
    assert "plan" not in only.settle()
    assert "only etcd node" in hub.refusal("node", "remove", "s1")[1]["message"]
    hub("node", "approve", "s1")
    assert "server" not in only.take_plan()


def test_a_rollout_halts_at_the_first_node_and_a_corrected_file_moves_it(site, hub):
    server, *workers = build(hub, 1, 3)
    two_at_once = {"upgradeStrategy": {"workerConcurrency": "2"}}
    hub.apply(with_pods(site, 50, **two_at_once))
    server.take_plan()
    assert hub.finding("w1", "cluster.waiting-turn", "Waiting for s1")["severity"] == "warning"
    server.report()
    for worker in workers[:2]:
        assert worker.take_plan()["kubelet-arg"] == ["max-pods=50"]
    workers[0].report("kubelet")
    workers[0].emit("finding", code="kubelet.bad-value", severity="blocking", summary="No.")
    hub.finding("w3", "cluster.waiting-turn", "halted: w1")
    workers[1].report()
    wait_for(lambda: not hub.nodes()["w2"]["turn"], 10, "w2 to be back")
    assert "plan" not in workers[2].settle()

    hub.apply(with_pods(site, 60, **two_at_once))
    workers[0].emit("resolved", id="kubelet.bad-value")
    for node in (workers[0], server, *workers[1:]):
        assert node.come_up()["kubelet-arg"] == ["max-pods=60"]


def test_a_dry_run_lists_the_nodes_in_the_order_in_which_they_go(site, hub):
    roles = {"w1": "worker", "c1": "controlplane", "e1": "etcd"}
    nodes = {name: connected(hub, name, role) for name, role in roles.items()}
    for name in ("e1", "c1", "w1"):
        nodes[name].come_up()
    wait_for(lambda: all(node["joined"] for node in hub.nodes().values()), 10, "all to join")
    changed = hub.write(with_pods(site, 50))
    order = [node["name"] for node in hub("apply", "-f", changed, "--dry-run")["nodes"]]
    assert f"Restart (3): {', '.join(order)}" in hub.run("apply", "-f", changed, "--dry-run").stdout
    hub("apply", "-f", changed)
    for name in order:
        wait_for(lambda: any(node["turn"] for node in hub.nodes().values()), 10, "a turn")
        assert [each for each, node in hub.nodes().items() if node["turn"]] == [name]
        nodes[name].come_up()
        wait_for(lambda n=name: not hub.nodes()[n]["turn"], 10, f"{name} to be back")


def test_no_server_restarts_below_quorum(site, hub):
    first, second, third = build(hub, 3)
    third.socket.close()
    wait_for(lambda: not hub.nodes()["s3"]["online"], 10, "s3 to be offline")
    hub.apply(with_pods(site, 50))
    for name in ("s1", "s2"):
        finding = hub.finding(name, "cluster.waiting-turn", "quorum")
        assert "s3 is offline" in finding["summary"]
        backup, removal = finding["steps"][-2:]
        assert backup["command"].startswith("drover-hub backup ")
        assert (removal["command"], removal["risk"]) == ("drover-hub node remove s3", "destructive")
    assert "quorum" in hub.refusal("node", "remove", "s1")[1]["message"]
    hub("node", "approve", "s2", "--out-of-turn")
    assert second.take_plan()["kubelet-arg"] == ["max-pods=50"]
    assert "plan" not in first.settle()


def test_a_drain_comes_before_the_plan_and_outlives_a_restart(site, hub):
    server, worker = build(hub, 1, 1)
    drain = {"workerDrainOptions": {"enabled": True, "gracePeriod": 7}}
    hub.apply(with_pods(site, 50, upgradeStrategy=drain))
    server.come_up()
    asked = server.serve("drain-node", remaining=[{"pod": "a/b", "obstacle": "its budget"}])
    assert (asked["name"], asked["grace_seconds"]) == ("w1", 7)
    hub.finding("w1", "cluster.drain-blocked", "its budget")

    hub.crash_and_restart()
    server.connect().come_up()
    assert "kubelet-arg" not in worker.connect().come_up()
    server.serve("drain-node", remaining=[])
    assert worker.take_plan()["kubelet-arg"] == ["max-pods=50"]
    assert "request" not in server.settle()
    worker.report()
    assert server.serve("uncordon-node", found=True) == {"name": "w1"}


def test_a_paused_hub_sends_nothing(site, hub):
    (server,) = build(hub, 1)
    hub("pause")
    hub.apply(with_pods(site, 50))
    hub.finding("s1", "cluster.waiting-turn", "paused")
    hub.crash_and_restart()
    assert "plan" not in server.connect().settle()
    hub("resume")
    assert "kubelet-arg" not in server.come_up()
    assert server.come_up()["kubelet-arg"] == ["max-pods=50"]


def test_apply_previews_and_refuses(site, hub):
    server, worker = build(hub, 1, 1)

    def effects(report: dict) -> dict:
        return {node["name"]: node["effect"] for node in report["nodes"]}

    registries = {"configs": {"registry.test": {"auth": {"username": "u", "password": "s3cr3t-x"}}}}
    preview = hub.apply(with_pods(site, 50, registries=registries), "--dry-run")
    assert effects(preview) == {"s1": "restart", "w1": "restart"}
    assert "max-pods=50" in json.dumps(preview) and "s3cr3t-x" not in json.dumps(preview)
    assert [change["nodes"] for change in preview["changes"]] == [["s1", "w1"]]
    manifest = "apiVersion: v1\nkind: Namespace\nmetadata: {name: a}\n"
    preview = hub.apply(paper_cluster(site, additionalManifest=manifest), "--dry-run")
    assert effects(preview) == {"s1": "change", "w1": "none"}

    guarded = paper_cluster(site, machineGlobalConfig={"cni": "cilium"})
    dry = hub.run("apply", "-f", hub.write(guarded), "--dry-run", check=False)
    assert dry.returncode == 1 and "Held until approved (1): s1" in dry.stdout
    for cluster, flags, status, code in [
        (guarded, [], 1, "plan.held"),
        (paper_cluster(site, kubernetesVersion=VERSIONS[0]), [], 1, "cluster.version-refused"),
        (paper_cluster(site, kubernetesVersion=VERSIONS[3]), [], 1, "cluster.version-refused"),
        (with_pods(site, "many"), ["--force"], 2, "kubelet.bad-value"),
        ({"machineGlobalConfig": []}, ["--force"], 2, "plan.invalid"),
    ]:
        refused, error = hub.refusal("apply", "-f", hub.write(cluster), *flags)
        assert (refused, error["code"]) == (status, code)
    assert "plan" not in server.settle() + worker.settle()

    # Going back to what the nodes run needs no --force.
    assert hub.apply(guarded, "--force")["revision"] == 2
    assert server.take_plan()["cni"] in ("cilium", ["cilium"])
    server.report(outcome="held")
    hub.apply(paper_cluster(site))
    assert "cni" not in server.come_up()


def test_roles_labels_and_removal(site, hub):
    server, worker = build(hub, 1, 1)
    runtime = server.plan["runtime"]
    hub("node", "roles", "s1", "--all-roles")
    change = server.serve("update-node", found=True)
    assert change["labels"] == {"node-role.kubernetes.io/worker": "true"}
    assert len(change["remove_taints"]) == 2 and change["taints"] == []
    assert "node-taint" not in server.come_up()
    assert server.plan["runtime"] == runtime
    assert "node remove w1" in hub.refusal("node", "roles", "w1", "--etcd")[1]["remedy"]
    assert hub.refusal("node", "label", "w1", "not a label")[0] == 2

    removal = site.spawn(hub.words("node", "remove", "w1", "--timeout=0"))
    server.serve("drain-node", remaining=[{"pod": "a/b", "obstacle": "its budget"}])
    assert removal.wait() == 1 and "a/b (its budget)" in removal.output()
    server.serve("uncordon-node", found=True)

    removal = site.spawn(hub.words("node", "remove", "w1"))
    server.serve("drain-node", remaining=[])
    server.serve("delete-node", found=True)
    assert removal.wait() == 0
    with pytest.raises(Closed, match="removed"):
        worker.expect("plan")
    with pytest.raises(Closed, match="401"):
        worker.open()
