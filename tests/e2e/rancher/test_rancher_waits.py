"""Behaviour that takes real time to show. Each story has its own agent, and all run at once."""

import json
import time
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from lab import MockServer, Response, Site, holds_for
from lab.rancher_standin import Rancher
from lab.scenes.rancher_node import Node, counts_as_failed, probe, sh


def a_failed_plan_is_retried_after_30_s_and_stays_in_progress(node: Node) -> None:
    delivered = time.monotonic()
    plan = node.plan("flaky", "test $CATTLE_AGENT_ATTEMPT_NUMBER = 2")
    node.start().machine.deliver(plan, max_failures=-1, failure_threshold=1)
    node.machine.wait_failed()
    assert node.machine.text("plan-state") == "in-progress"
    assert counts_as_failed(node.machine)
    node.machine.wait_applied(90)
    assert time.monotonic() - delivered >= 30
    assert node.runs() == ["flaky 1", "flaky 2"]


def retries_end_at_max_failures(node: Node) -> None:
    node.start().machine.deliver(node.plan("bad", "false"), plan_state=False, max_failures=2)
    node.wait_key("failure-count", "2", 90)
    holds_for(lambda: node.runs() == ["bad 1", "bad 2"], 45, "no third attempt")
    assert node.machine.text("failure-count") == "2"
    assert "plan.retries-exhausted" in node.findings()


def success_is_held_back_for_the_initial_delay_of_a_probe(node: Node) -> None:
    server = MockServer(node.site, {"*": Response(200)})
    late = probe(server.url, initialDelaySeconds=15, timeoutSeconds=10)
    delivered = time.monotonic()
    node.start().machine.deliver({"probes": {"late": late}}, plan_state=False)
    node.machine.wait_applied()
    assert time.monotonic() - delivered >= 15
    first = next(write.data for write in node.writes() if write.data.get("applied-checksum"))
    assert json.loads(first["probe-statuses"])["late"]["healthy"]


def nothing_is_run_or_written_while_nothing_changes(node: Node, healthy: bool = True) -> None:
    server = MockServer(node.site, {"*": Response(200)})
    node.machine.edit({"probe-period-seconds": 3})
    plan = node.plan("once", probes={"p": probe(server.url, timeoutSeconds=10)})
    node.start().apply(plan | {"periodicInstructions": [sh("list", "true")]}, plan_state=False)
    node.wait_shown("ready")
    if not healthy:
        server.routes["*"] = Response(500)
        node.wait_shown("starting")
        node.wait(lambda: "probe.failing" in node.machine.text("drover-status"), "a finding", 60)
        node.wait(lambda: node.machine.decoded("probe-statuses")["p"]["failureCount"] == 3, "3")
    node.machine.acknowledge()
    node.rancher.close_watches()
    written, probed = len(node.writes(None)), len(server.requests)

    def no_write() -> bool:
        later = node.writes(None)[written:]
        assert not later, [write.data.get("drover-status") for write in later]
        return True

    holds_for(no_write, 30, "no write")
    assert node.runs() == ["once 1"]
    assert len(server.requests) - probed >= 8


def nothing_is_written_while_a_probe_keeps_failing(node: Node) -> None:
    nothing_is_run_or_written_while_nothing_changes(node, healthy=False)


def a_silent_watch_is_given_up(node: Node) -> None:
    node.start().rancher.wait_for_watch()
    node.rancher.silence_watches()
    node.machine.deliver(node.plan("late"))
    node.machine.wait_applied(90)
    assert node.runs() == ["late 1"]


def a_revoked_token_is_a_finding_until_the_connection_file_is_renewed(node: Node) -> None:
    node.start().apply(node.plan("first"))
    node.machine.revoke()

    def refused() -> bool:
        node.rancher.close_watches()
        return "enroll.credential-revoked" in node.findings()

    node.wait(refused, "the API server's 401", 90)
    node.renew_connection()
    node.prove_nothing_ran()
    node.wait_resolved("enroll.credential-revoked")


def an_empty_secret_suggests_a_missing_role_and_is_left_empty(node: Node) -> None:
    node.machine.edit(labels={"rke.cattle.io/worker-role": None})
    started = time.monotonic()
    finding = node.start().wait_finding("cluster.role-missing")
    assert time.monotonic() - started >= 10
    assert finding["confidence"] == "likely" and "no worker" in finding["summary"]
    node.machine.edit(labels={"rke.cattle.io/init-node": "true"})
    node.wait_resolved("cluster.role-missing")
    assert node.writes(None) == []
    node.machine.delete_secret()
    node.wait_finding("plan.secret-missing")
    node.machine.create_secret()
    node.apply(node.plan("first"))
    node.wait_resolved("plan.secret-missing")


def a_periodic_instruction_reports_each_run(node: Node) -> None:
    count = sh("count", f"echo >>{node.dir}/count; wc -l <{node.dir}/count", periodSeconds=5)
    node.start().apply(node.plan("once", periodicInstructions=[count]))

    def third_run() -> bool:
        return node.machine.decoded("applied-periodic-output")["count"]["stdout"] == "Mwo="

    node.wait(third_run, "the third run's output")
    assert node.machine.text("success-count") == "1"
    assert node.runs() == ["once 1"]


STORIES = [
    a_failed_plan_is_retried_after_30_s_and_stays_in_progress,
    retries_end_at_max_failures,
    success_is_held_back_for_the_initial_delay_of_a_probe,
    nothing_is_run_or_written_while_nothing_changes,
    nothing_is_written_while_a_probe_keeps_failing,
    a_silent_watch_is_given_up,
    a_revoked_token_is_a_finding_until_the_connection_file_is_renewed,
    an_empty_secret_suggests_a_missing_role_and_is_left_empty,
    a_periodic_instruction_reports_each_run,
]


@pytest.fixture(scope="module")
def endings(request, management, drover_binary, tmp_path_factory):
    """Starts the stories that were selected, and gives each one's future."""
    chosen = [
        i.callspec.params["story"] for i in request.session.items if i.module is request.module
    ]
    with Site(tmp_path_factory.mktemp("waits")) as site, ThreadPoolExecutor(len(chosen)) as pool:
        nodes = [Node(site, Rancher(site, management), drover_binary) for _ in chosen]
        yield {story: pool.submit(story, node) for story, node in zip(chosen, nodes, strict=True)}


@pytest.mark.parametrize("story", STORIES, ids=lambda story: story.__name__)
def test_that(story, endings: dict[object, Future]):
    endings[story].result()
