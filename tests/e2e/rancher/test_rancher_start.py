"""What the agent does side by side as a plan starts takes nothing from the plan before."""

from lab import MockServer, Response
from lab.rancher_standin import faults
from lab.scenes.rancher_node import probe


def test_a_plan_that_cannot_be_claimed_leaves_the_last_one_stored(site, rancher, rancher_node):
    node, server = rancher_node, MockServer(site, {"*": Response(200)})
    node.apply(node.plan("old", probes={"up": probe(server.url)}))
    with rancher.inject(faults.WEBHOOK_DOWN, on="write") as refusal:
        node.machine.deliver(node.plan("new"))
        node.wait(lambda: refusal.hits >= 2, "the claim to be tried again")
        node.process.kill()
        server.requests.clear()
        node.start().wait(lambda: server.requests, "the old plan's probe")
        assert node.runs() == ["old 1"]
    node.machine.wait_applied()
    assert node.runs() == ["old 1", "new 1"]


def test_each_run_has_an_empty_folder_and_removes_those_of_the_last(rancher_node):
    node = rancher_node
    script = '[ -z "$(ls -A)" ] && touch left'
    for name in ("first", "first", "second"):
        runs = node.runs()
        node.machine.deliver(node.plan(name, script))
        node.wait_runs(*runs, f"{name} 1")
        node.wait_key("plan-state", "succeeded")
    left = [file.parent.name for file in (node.var / "work").rglob("left")]
    assert left == [f"{node.machine.checksum[:12]}_0"]
