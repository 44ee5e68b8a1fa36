"""drover-hub upgrade-agents, on a server and a worker.

The earlier release is this build's binary, with another version written into it.
"""

import hashlib
import os

import pytest

from lab import wait_for
from lab.hub_cluster import HubCluster, process_ids
from lab.hub_standin import HubStandIn

pytestmark = pytest.mark.slow

BINARY = "/usr/local/bin/drover"
UNIT = "drover.service"
EARLIER = "0.0.9"


class Fleet(HubCluster):
    def __init__(self, lab, hub_binary, drover_binary):
        self.version = lab.run([drover_binary, "--version"]).stdout.split()[1]
        self.new = drover_binary.read_bytes()
        assert len(self.version) == len(EARLIER)
        self.old = self.new.replace(f"\0{self.version}\0".encode(), f"\0{EARLIER}\0".encode())
        self.offered = lab.new_path("bin") / "drover"
        self.offered.parent.mkdir()
        self.offered.write_bytes(self.old)
        super().__init__(lab, hub_binary, None, "--binaries", self.offered.parent)
        self.hosts = self.grow(one="all-roles", two="worker")

    def offer_faulty(self, service: str) -> None:
        """It passes for the hub's release until it is run as the service."""
        check = f'[ "$1" != --version ] || exec echo drover {self.version}'
        self.offered.write_text(f"#!/bin/sh\n{check}\n{service}\n")

    def invocations(self) -> list[str]:
        return [host.unit(UNIT)["InvocationID"] for host in self.hosts]

    def versions(self) -> list[str]:
        return [node["version"] for node in self.hub.nodes().values()]

    def failure(self) -> str:
        status, error = self.hub.refusal("upgrade-agents", "--all")
        assert status == 1
        # It has halted, so the other node was never begun.
        steps = self.hub.operation(max(op["id"] for op in self.hub("ops")["operations"]))["steps"]
        assert [step["state"] for step in steps] == ["failed", "skipped"], steps
        return error["message"]


def runs(host, content: bytes) -> bool:
    """Whether the service is up with this as its binary, and the upgrade has left nothing."""
    unit = host.unit(UNIT)
    sums = host.run(f"sha256sum {BINARY}* /proc/{unit['MainPID']}/exe").stdout.split()[::2]
    assert not host.exists("/var/lib/drover/upgrade")
    assert "drover-upgrade" not in host.run("systemctl list-units --all").stdout
    return unit["ActiveState"] == "active" and sums == [hashlib.sha256(content).hexdigest()] * 2


@pytest.fixture(scope="module")
def made(module_lab, hub_binary, drover_binary):
    return Fleet(module_lab, hub_binary, drover_binary)


@pytest.fixture
def fleet(made):
    """Both hosts run the earlier release, and RKE2 must not restart."""
    for host in made.hosts:
        if host.read_bytes(BINARY) != made.old:
            host.write("/root/earlier", made.old)
            host.run("drover upgrade /root/earlier")
    wait_for(lambda: made.versions() == [EARLIER] * 2, 30, "the earlier release")
    made.wait_ready(*made.hosts)
    before = [process_ids(host) for host in made.hosts]
    yield made
    assert [process_ids(host) for host in made.hosts] == before


def test_a_bad_download_changes_nothing(fleet):
    before = fleet.invocations()
    fleet.offered.unlink()
    assert "the hub has no drover-linux-" in fleet.failure()
    fleet.offered.write_bytes(fleet.old)
    assert f"is drover {EARLIER}, not {fleet.version}" in fleet.failure()

    # Damage that leaves the size and the time, so that the hub still gives the earlier sum.
    known = fleet.offered.stat()
    fleet.offered.write_bytes(fleet.old[:-1] + b"x")
    os.utime(fleet.offered, ns=(known.st_atime_ns, known.st_mtime_ns))
    assert hashlib.sha256(fleet.old).hexdigest() in fleet.failure()

    fleet.offered.write_bytes(fleet.new[:100_000])
    assert "is no drover that runs here" in fleet.failure()
    assert fleet.invocations() == before
    assert all(runs(host, fleet.old) for host in fleet.hosts)


def test_a_fall_back_halts_it_before_the_second_node(fleet):
    before = fleet.invocations()
    fleet.offer_faulty("exit 7")
    message = fleet.failure()
    assert "status 7" in message and "The old one is back, and running" in message
    assert [old != new for old, new in zip(before, fleet.invocations(), strict=True)].count(
        True
    ) == 1
    assert all(runs(host, fleet.old) for host in fleet.hosts)
    assert fleet.versions() == [EARLIER] * 2


def test_an_upgrade_that_is_killed_is_undone_and_fails(fleet):
    fleet.offer_faulty("touch /run/on-trial; sleep 600")
    operation = fleet.hub("upgrade-agents", "--all", "--no-wait")["operation"]
    (host,) = wait_for(lambda: [h for h in fleet.hosts if h.exists("/run/on-trial")], 60, "a trial")
    assert "restart" not in fleet.hub.finding("two", "cluster.waiting-turn", "one")["summary"]
    host.run("systemctl kill -s KILL drover-upgrade.service")
    assert "was cut short" in str(fleet.hub.operation(operation, "failed", 60))
    wait_for(lambda: all(runs(host, fleet.old) for host in fleet.hosts), 30, "the old release")


def test_both_are_upgraded_from_a_hub_that_has_moved_and_is_killed(fleet):
    hub, url = fleet.hub, f"https://{fleet.lab.name_for('hub')}:{fleet.hub.port}"
    hub("rotate", "hub", "--url", url, "--new-ca")
    hub("rotate", "hub", "--switch")
    hub.flags += ["--url", url]
    hub.crash_and_restart()

    def followed() -> bool:
        return {node["state"] for node in hub("rotate", "hub")["nodes"]} == {"settled"}

    wait_for(followed, 60, "both to follow the hub")
    fleet.wait_ready(*fleet.hosts)
    fleet.offered.write_bytes(fleet.new)
    operation = hub("upgrade-agents", "--all", "--no-wait")["operation"]
    wait_for(lambda: fleet.version in fleet.versions(), 60, "the first new agent")
    hub.crash_and_restart()
    hub.operation(operation, "succeeded", 120)
    assert all(runs(host, fleet.new) for host in fleet.hosts)
    assert fleet.versions() == [fleet.version] * 2
    fleet.wait_ready(*fleet.hosts)


def test_a_packaged_agent_is_named_and_left_alone(fleet):
    one, two = fleet.hosts
    drop_in = f"/etc/systemd/system/{UNIT}.d/packaged.conf"
    two.write(drop_in, "[Service]\nExecStart=\nExecStart=/usr/bin/drover run\n")
    two.run(f"cp {BINARY} /usr/bin/drover && systemctl daemon-reload && systemctl restart {UNIT}")

    def seen_as_packaged() -> bool:
        return (fleet.hub("node", "show", "two").get("observed") or {}).get("packaged")

    wait_for(seen_as_packaged, 30, "the hub to know of the package")
    fleet.offered.write_bytes(fleet.new)
    assert "drover on two is from a package" in str(fleet.hub("upgrade-agents", "--all"))
    assert runs(one, fleet.new) and two.read_bytes("/usr/bin/drover") == fleet.old
    two.run(f"rm {drop_in} /usr/bin/drover && systemctl daemon-reload && systemctl restart {UNIT}")


@pytest.mark.parametrize(
    ("program", "reason"), [("/usr/bin/drover", "package manager"), (BINARY, "not be restarted")]
)
def test_an_agent_that_is_packaged_or_no_service_refuses(lab, host, drover_binary, program, reason):
    hub = HubStandIn(lab)
    host.copy_in(drover_binary, program)
    host.write("/etc/drover/config.yaml", "version: 1\nserver_kind: hub\n")
    host.write("/var/lib/drover/hub.json", hub.credential())
    host.spawn([program, "run"])
    assert "self-upgrade" in hub.accept().hello["capabilities"]

    def ended() -> dict | None:
        action = {"type": "upgrade-agent", "version": "9.9.9"}
        status = hub.ask("run-action", id="up", action=action, wait_ms=1000)["result"]
        return status if status["state"] != "running" else None

    status = wait_for(ended, 30, "the action to end")
    assert status["state"] == "failed" and reason in status["error"]
