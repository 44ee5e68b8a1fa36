"""SIGKILL and lost power at each step of enrolling, applying and reporting (kill_table.py)."""

import hashlib
import json
import re
import signal

import pytest

from lab import MockServer, Response
from lab.scenes.kill_table import assert_covered, kills, naming
from lab.scenes.surviving import Survivor, server_named
from lab.tripwire import Kill, Tripwire

DOWNLOAD = bytes(range(256)) * 2000
# The next plan removes the one, and the next checkpoint the other.
GONE_WITH_THE_NEXT = {"var/interlock/applyinator-active", "state/spool/.checkpoint.json.drover.tmp"}


@pytest.fixture(params=["hub", "rancher"])
def server(request, site):
    return server_named(request.param, site, request)


@pytest.fixture(params=["kill", pytest.param("power", marks=pytest.mark.slow)])
def disk(request):
    return request.getfixturevalue("volatile_disk") if request.param == "power" else None


@pytest.fixture
def new_node(site, server, drover_binary, disk):
    return lambda: Survivor(site, server, drover_binary, disk and disk.path)


def test_a_join_can_be_repeated(site, server, new_node, disk):
    def outcome(node: Survivor) -> tuple:
        installed = (node.home / "etc/installed.json").read_text()
        # Each node is a Machine of its own.
        installed = re.sub(r'"secret_uid":"[0-9a-f-]{36}"', "its Secret", installed)
        return node.files(), installed.replace(node.name, "")

    clean, wire = new_node(), Tripwire(site)
    clean.join(wire.env)
    assert_covered(wire.steps(), server.name, "enrol")

    for count, kill in enumerate(kills(server.name, "enrol", power=bool(disk)), 2):
        with naming(kill):
            node, wire = new_node(), Tripwire(site, kill)
            assert node.join(wire.env, check=False).returncode == -signal.SIGKILL and wire.tripped
            if disk:
                disk.lose_power()
            node.assert_nothing_is_torn()
            node.join()
            if disk:
                disk.lose_power()
            assert server.enrolled() == count
            assert outcome(node) == outcome(clean)
            node.start().process.wait_for_output("Connected to the hub")
            node.process.kill()


def saved_records(steps: list[str]) -> range:
    """How often the record was saved: at least as often as synced, at most as renamed."""
    renamed = synced = 0
    for step in steps:
        renamed += bool(re.match(r"rename \S*/server.json ", step))
        synced = renamed if re.fullmatch(r"sync \S*/state/plans", step) else synced
    return range(synced, renamed + 1)


def claim_outran_its_note(steps: list[str], power_lost: bool) -> bool:
    """Rancher may have the claim, and the node no note that it was its own."""
    noted = r"^rename (\S*)/rancher-delivery.json " + (r"(?s:.*)^sync \1$" if power_lost else "")
    done = "\n".join(steps)
    return bool(re.search("^send PUT ", done, re.M)) and not re.search(noted, done, re.M)


@pytest.mark.parametrize("phase", ["apply", "report"])
def test_a_plan_runs_to_its_end_once(site, server, new_node, disk, phase):
    files = MockServer(site, {"/download": Response(body=DOWNLOAD), "/healthz": Response()})

    def begin(kill: Kill | None) -> tuple[Survivor, Tripwire]:
        node, wire = new_node(), Tripwire(site, kill)
        node.join()
        download = {"url": f"{files.url}/download", "path": str(node.home / "download")}
        download["sha256"] = hashlib.sha256(DOWNLOAD).hexdigest()
        probes = {"up": {"httpGet": {"url": f"{files.url}/healthz"}}}
        node.deliver(0, keys={"downloads": [download], "probes": probes})
        return node.start(**wire.env), wire

    clean, wire = begin(None)
    clean.wait_done()
    assert clean.process.stop() == 0
    assert_covered(wire.steps(), server.name, "apply")

    for kill in kills(server.name, phase, power=bool(disk)):
        with naming(kill):
            node, wire = begin(kill)
            assert node.process.wait() == -signal.SIGKILL and wire.tripped
            steps = wire.steps()
            saves = saved_records(steps)
            node.wait_for_orphans()
            if disk:
                disk.lose_power()
            node.assert_nothing_is_torn()
            node.start().wait_done()
            events = node.assert_nothing_is_rerun_or_lost(power_lost=bool(disk))
            node.process.kill()

            # A run that had started and not ended, and no other, is followed by a second.
            allowed = {2 if count == 1 else 1 for count in (saves if disk else saves[-1:])}
            if claim_outran_its_note(steps, bool(disk)):
                # The Secret then reads as if another agent had been interrupted.
                assert node.attempts() in ([(0, 1)], [(0, 2)])
                allowed = {1, 2}
            assert node.attempts()[-1][1] in allowed, node.attempts()
            assert (node.home / "download").read_bytes() == DOWNLOAD
            assert node.files() - clean.files() <= GONE_WITH_THE_NEXT
            if not disk:
                times = {event["seq"]: event["time"] for event in events}
                for found in re.finditer(
                    r'^write .*"seq":(\d+),"time":"(.*?)"', "\n".join(steps), re.M
                ):
                    assert times[int(found[1])] == found[2], json.dumps(events)
