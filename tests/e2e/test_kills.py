"""SIGKILL of the agent at seeded random moments, while it takes, runs and reports plans."""

import base64
import json
import random
import time

import pytest

from lab import wait_for
from lab.running_hub import RunningHub
from rancher_node import Node

FILE_BYTES = 100_000


def join_and_report(node: Node, rancher, hub: RunningHub) -> None:
    invitation = hub("join-command", "--report-only")
    node.drover(
        "join",
        *rancher.join_flags("worker"),
        "--no-start",
        f"--report-to={invitation['server']}",
        f"--report-token={invitation['token']}",
        f"--report-ca-checksum={invitation['ca_checksum']}",
    )
    node.machine = rancher.machine()


@pytest.mark.parametrize("kills", [20, pytest.param(200, marks=pytest.mark.slow)])
def test_nothing_is_torn_rerun_or_lost(site, rancher, drover_binary, hub_binary, kills):
    chance = random.Random(kills)
    hub, node = RunningHub(site, hub_binary), Node(site, None, drover_binary)
    node.config_file.unlink()
    join_and_report(node, rancher, hub)
    file = node.dir / "written"
    node.start()

    for number in range(kills // 2):
        name, content = f"plan{number}", bytes([number]) * FILE_BYTES
        files = [{"path": str(file), "content": base64.b64encode(content).decode()}]
        node.machine.deliver(
            node.plan(name, "echo a; sleep 0.02; echo b", files=files), plan_state=number % 2 == 0
        )
        for _ in range(2):
            # The moment is what is being varied, so here the test does sleep.
            time.sleep(chance.uniform(0, 0.15))
            node.process.kill()
            found = file.read_bytes() if file.exists() else bytes(FILE_BYTES)
            assert found == found[:1] * FILE_BYTES
            node.start()
        node.machine.wait_applied(30)
        assert file.read_bytes() == content

    def settled() -> list[dict]:
        own = list(map(json.loads, node.drover("events", "--json").stdout.splitlines()))
        assert [e for e in own if e["type"] == "stage"][-1]["stage"] == "ready"
        return len(own) == len(hub.events()) and own

    own = wait_for(settled, 30, "the hub to have every event")
    assert [e["seq"] for e in own] == list(range(1, len(own) + 1))
    assert [(e["seq"], e["time"]) for e in hub.events()] == [(e["seq"], e["time"]) for e in own]

    runs = [(int(run.split()[0].removeprefix("plan")), int(run.split()[1])) for run in node.runs()]
    assert runs == sorted(set(runs)), "a plan ran after a later one, or with a number used before"
    assert any(attempt > 1 for _, attempt in runs), "no kill fell inside a run"
    finished = set()
    for event in (e for e in own if e["type"] == "stage"):
        assert not (event["stage"] == "applying" and event["plan"] in finished), event
        if event["stage"] in ("starting", "ready"):
            finished.add(event["plan"])
