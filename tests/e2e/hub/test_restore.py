"""The hub alone: what a restore checks first, its order, and what it undoes."""

import json

import pytest

from lab import wait_for
from lab.agent_standin import VERSIONS, paper_cluster
from lab.running_hub import RunningHub
from lab.scenes.upkept_fleet import CAPABILITIES, SNAPSHOT, assert_undisturbed, build


@pytest.fixture
def hub(site, hub_binary):
    return RunningHub(site, hub_binary, paper_cluster(site))


def ask_to_restore(hub, servers):
    words = hub.words("snapshot", "restore", "nightly", "--yes", "--no-wait", "--json")
    command = hub.site.spawn(words)
    for server in servers:
        server.serve("list-snapshots", snapshots=[SNAPSHOT] if server.name == "s1" else [])
    return command


def start_restore(hub, servers) -> int:
    command = ask_to_restore(hub, servers)
    servers[0].stage(servers[0].config["token"], VERSIONS[1])
    assert command.wait() == 0, command.output()
    return json.loads(command.output())["operation"]


def refusal_of(command, server) -> str:
    server.serve("drop-copy")
    assert command.wait() != 0
    return command.output()


def take_held_plan(node) -> dict:
    config = node.take_plan()
    node.report(*node.plan["probes"])
    return config


def test_another_token_another_version_and_damage_are_refused_before_anything_stops(hub):
    (server,) = build(hub, 1)
    command = ask_to_restore(hub, [server])
    server.stage("another cluster's")
    assert "is of another cluster" in refusal_of(command, server)

    command = ask_to_restore(hub, [server])
    server.stage(server.config["token"], VERSIONS[0])
    assert f"the snapshot is of {VERSIONS[0]}" in refusal_of(command, server)

    command = ask_to_restore(hub, [server])
    damaged = {"code": "bad-input", "message": "it is damaged"}
    server.send(type="reply", id=server.asked("stage-snapshot")["id"], error=damaged)
    assert "it is damaged" in refusal_of(command, server)
    assert "restore" not in [each["kind"] for each in hub("ops")["operations"]]
    assert_undisturbed(server)


def test_an_offline_server_whose_etcd_still_runs_is_not_left_behind(hub):
    first, second = build(hub, 2)
    members = [{"name": f"{n.name}-0a1b2c3d", "answers": True} for n in (first, second)]
    first.send(type="observed", etcd={"healthy": True, "members": members})
    second.socket.close()
    wait_for(lambda: not hub.nodes()["s2"]["online"], 10, "s2 to be offline")
    command = ask_to_restore(hub, [first])
    first.stage(first.config["token"])
    assert "s2 is offline, so the hub cannot stop it" in refusal_of(command, first)


def test_all_servers_stop_before_the_reset_and_rejoin_one_at_a_time(hub):
    *servers, worker = nodes = build(hub, 3, 1)
    first, second, third = servers
    restore = start_restore(hub, servers)
    for server in (first, second):
        assert server.do("hold-runtime")["end_pods"]
    assert_undisturbed(first, worker)
    third.do("hold-runtime")
    assert "server" not in take_held_plan(first)
    reset = first.action("reset-etcd")
    assert "resetting etcd now" in hub.refusal("ops", "cancel", str(restore))[1]["message"]

    hub.crash_and_restart()
    for node in nodes:
        node.connect(CAPABILITIES).expect("plan")
        node.report(*node.plan["probes"])
    again = first.action("reset-etcd")
    assert again["params"]["id"] == reset["params"]["id"]
    first.end(again)
    for node in nodes:
        if node is worker:
            assert not node.do("hold-runtime")["end_pods"]
        elif node is not first:
            node.do("move-etcd-aside")
        if node is not first:
            assert first.address in take_held_plan(node)["server"]
        node.do("start-runtime")
        assert_undisturbed(*nodes)
        node.report()
    worker.send(type="observed", reaches_api=True)
    assert set(first.do("prune-nodes")["keep"]) == {"s1", "s2", "s3", "w1"}


def test_a_restore_does_not_say_that_its_own_hold_blocks_it(hub):
    def note() -> str:
        first.settle()
        steps = hub.operation(restore)["steps"]
        return next(step["note"] for step in steps if step["action"] == "reset-etcd")

    def awaited(condition: str) -> dict:
        return hub.finding("w1", "cluster.waiting-turn", condition)

    first, _worker = build(hub, 1, 1)
    restore = start_restore(hub, [first])
    first.do("hold-runtime")
    take_held_plan(first)
    first.action("reset-etcd")
    stopped = {"code": "runtime.stopped", "severity": "blocking"}
    first.emit("finding", **stopped, summary="It is not running.")
    assert note() == "Blocked by runtime.stopped: It is not running."
    assert "s1 is blocked by runtime.stopped" in awaited("It is not running.")["summary"]
    first.emit("finding", **stopped, summary="A restore keeps it.", details={"case": "held"})
    assert note() is None
    assert "is blocked" not in awaited("being restored")["summary"]
    symptom = {"code": "probe.failing", "severity": "blocking", "caused_by": "runtime.stopped"}
    first.emit("finding", **symptom, summary="No answer.")
    assert note() is None
    first.emit("finding", code="host.disk-full", severity="blocking", summary="Full.")
    assert note() == "Blocked by host.disk-full: Full."
    assert "s1 is blocked by host.disk-full" in awaited("Full.")["summary"]


def test_a_reset_that_fails_starts_the_servers_as_they_were(hub):
    first, second = servers = build(hub, 2)
    restore = start_restore(hub, servers)
    for server in servers:
        server.do("hold-runtime")
    take_held_plan(first)
    first.do("reset-etcd", "failed", error="no space left")
    second.do("start-runtime")
    assert take_held_plan(first) == first.config
    first.do("start-runtime")
    wait_for(lambda: hub.operation(restore, "failed")["ended"], 10, "its end")
    assert_undisturbed(first, second)


def test_a_restore_that_is_cancelled_after_the_reset_starts_no_old_member(hub):
    first, second = servers = build(hub, 2)
    restore = start_restore(hub, servers)
    for server in servers:
        server.do("hold-runtime")
    take_held_plan(first)
    first.do("reset-etcd")
    first.do("start-runtime")
    first.settle()
    hub("ops", "cancel", str(restore))
    wait_for(lambda: hub.operation(restore, "cancelled")["ended"], 10, "its end")
    assert_undisturbed(second)

    held = {"code": "runtime.stopped", "summary": "A restore keeps it.", "severity": "blocking"}
    second.emit("finding", **held, details={"case": "held"})
    second.settle()
    again = start_restore(hub, servers)
    second.do("hold-runtime")
    first.action("hold-runtime")
    second.settle()
    hub("ops", "cancel", str(again))
    first.serve("cancel-action", id="0", state="cancelled", remaining=[])
    first.do("start-runtime")
    wait_for(lambda: hub.operation(again, "cancelled")["ended"], 10, "its end")
    assert_undisturbed(second)
