"""SIGKILL and lost power while drover installs itself, installs a runtime, and upgrades itself."""

import gzip
import hashlib
import json

import pytest

from lab import Host, MockServer, Response, wait_for
from lab.packages import RANCHER_UNIT
from lab.power import VolatileDisk
from lab.releases import tar
from lab.scenes.kill_table import assert_covered, kills, naming
from lab.scenes.surviving import server_named
from lab.tripwire import Kill, Tripwire

FOLDER = "/usr/local/bin"
BINARY = f"{FOLDER}/drover"
GUARD = "drover-upgrade-guard.service"
HANGS = "#!/bin/sh\n[ \"$1\" != --version ] || exec echo drover 9.9.9\ntrap '' TERM; sleep 600\n"

slow = pytest.mark.slow


class Rig:
    """A host whose whole disk can lose power, and its server."""

    def __init__(self, lab, server, binary):
        self.lab, self.server, self.original = lab, server, binary.read_bytes()
        self.unit = RANCHER_UNIT if server.name == "rancher" else "drover.service"
        self.host: Host = lab.add_host()
        self.host.copy_in(binary, "/mnt/lab/drover")
        self.host.power_off(hard=True)
        before = self.host.dir.rename(lab.new_path("first-disk"))
        self.disk = VolatileDisk(lab, self.host.dir, "2G")
        lab.run(f"cp -a {before}/. {self.host.dir} && sync -f {self.host.dir}")
        self.host.boot()
        self.joining = ["/mnt/lab/drover", "join", *server.join_flags()]

    def interrupt(self, command: list, kill: Kill, power: bool) -> None:
        wire = Tripwire(self.lab, kill, on_host=True)
        process = self.host.spawn(command, env=wire.freezing() if power else wire.env)
        process.wait_until(lambda: wire.tripped, 120, "the kill")
        if power:
            self.lose_power()
        else:
            assert process.wait() != 0

    def lose_power(self) -> None:
        # The processes outlive the disk by a moment, and must not reach the server in it.
        self.host.set_link(False)
        self.disk.cut_power()
        self.host.power_off(hard=True)
        self.disk.restore_power()
        self.host.boot()

    def sum_of(self, path: str) -> str:
        return self.host.run(["sha256sum", path]).stdout.split()[0]

    def wait_running(self) -> str:
        """Until the service runs the installed binary and is connected. Gives that one's sum."""

        def running() -> bool:
            unit = self.host.unit(self.unit)
            assert (unit["ActiveState"], unit["UnitFileState"]) == ("active", "enabled")
            self.host.run(f"[ /proc/{unit['MainPID']}/exe -ef {BINARY} ]")
            assert self.host.unit(GUARD)["ActiveState"] == "inactive"
            return self.server.hub.nodes()["node"]["online"]

        wait_for(running, 60, "the service to run the installed binary")
        return self.sum_of(BINARY)

    def leftovers(self) -> list[str]:
        find = f"find {FOLDER} /etc -name '*.drover.tmp' -o -name 'drover.[np]*' -o -name {GUARD}"
        return self.host.run(find).stdout.split()


@pytest.fixture
def rig(request, lab, drover_binary):
    return Rig(lab, server_named(request.param, lab, request), drover_binary)


def under(*cases):
    return pytest.mark.parametrize(("rig", "power"), cases, indirect=["rig"])


def slowly(*values):
    return pytest.param(*values, marks=slow)


@under(("hub", False), slowly("rancher", False), slowly("hub", True))
def test_a_join_that_installs_the_service_can_be_repeated(rig, power):
    host, wire = rig.host, Tripwire(rig.lab, on_host=True)
    host.run(rig.joining, env=wire.env)
    assert_covered(wire.steps(), rig.server.name, "enrol", "install")
    rig.lose_power()
    installed = rig.wait_running()

    for kill in kills(rig.server.name, "install", power=power):
        with naming(kill):
            host.run(f"drover leave && rm {BINARY} && sync -f /")
            rig.interrupt(rig.joining, kill, power)
            host.run(rig.joining)
            assert rig.wait_running() == installed
            assert rig.server.enrolled() == 1 and not rig.leftovers()

    # A join that changes a setting, and is killed before it has restarted the service.
    changing, before = [*rig.joining, "--kubelet-arg=max-pods=50"], host.unit(rig.unit)
    rig.interrupt(changing, Kill("rename /etc/drover/config.yaml "), power=False)
    host.run(changing)
    assert host.unit(rig.unit)["InvocationID"] != before["InvocationID"]
    assert "runs already, unchanged" in host.run(changing).stderr


def runtime_plan(files: MockServer, number: int) -> dict:
    """With a release that only has RKE2's shape."""
    version = f"v1.34.{number}+rke2r1"
    program = f'#!/bin/sh\n[ "$1" != --version ] || exec echo rke2 version {version}\n'
    program += f"echo {version} >/run/rke2-version; exec sleep infinity\n"
    unit = f"# {version}\n[Service]\nExecStart={FOLDER}/rke2 agent\n"
    unit += "[Install]\nWantedBy=multi-user.target\n"
    tree = {"bin/rke2": program.encode(), "lib/systemd/system/rke2-agent.service": unit.encode()}
    archive = gzip.compress(tar(tree))
    files.routes[f"/{number}"] = Response(body=archive)
    path = f"/var/lib/drover/downloads/{number}/download"
    download = {"url": f"{files.url}/{number}", "sha256": hashlib.sha256(archive).hexdigest()}
    runtime = {"name": "rke2", "type": "agent", "version": version, "restartStamp": version}
    return {"downloads": [download | {"path": path}], "runtime": runtime | {"archive": path}}


@under(("hub", False), slowly("hub", True))
def test_a_runtime_ends_up_whole_and_running(rig, power):
    host, files = rig.host, MockServer(rig.lab)
    host.run([*rig.joining, "--no-start"])

    def finish(plan: dict, env: dict | None = None) -> None:
        agent, version = host.spawn(["/mnt/lab/drover", "run"], env=env), plan["runtime"]["version"]
        rig.server.wait_applied("node")

        def settled() -> bool:
            started = json.loads(host.read("/var/lib/drover/runtime.json"))
            assert (started["stamp"], started["replaced_invocation"]) == (version, "")
            assert not host.run("find /usr/local /var/lib/drover -name '.*drover*'").stdout
            return agent.running

        wait_for(settled, 60, "the restart to be over, with nothing left aside")
        if power and not env:
            rig.lose_power()
        agent.stop()
        wait_for(lambda: host.read("/run/rke2-version").strip() == version, 30, f"{version} to run")
        assert version in host.read("/usr/local/lib/systemd/system/rke2-agent.service")

    rig.server.deliver("node", plan := runtime_plan(files, 0))
    finish(plan)
    wire = Tripwire(rig.lab, on_host=True)
    rig.server.deliver("node", plan := runtime_plan(files, 1))
    finish(plan, wire.env)
    assert_covered(wire.steps(), "hub", "apply", "runtime")

    for number, kill in enumerate(kills("hub", "runtime", power=power), 2):
        with naming(kill):
            rig.server.deliver("node", plan := runtime_plan(files, number))
            rig.interrupt(["/mnt/lab/drover", "run"], kill, power)
            finish(plan)


@under(("hub", False), slowly("rancher", False), slowly("hub", True))
def test_an_upgrade_stands_or_is_taken_back(rig, power):
    host = rig.host
    host.run(rig.joining)
    current = rig.wait_running()
    upgrade = ["drover", "upgrade", "/mnt/lab/next"]

    for number, kill in enumerate(kills(rig.server.name, "upgrade", power=power)):
        with naming(kill):
            (rig.lab.shared / "next").write_bytes(rig.original + bytes(number + 1))
            rig.interrupt(upgrade, kill, power)
            # It stands once the way back is removed, which lost power can still undo.
            removed = kill.step.startswith("remove") and kill.moment == "after"
            allowed = {rig.sum_of("/mnt/lab/next") if removed else current}
            allowed |= {current} if power and "previous" in kill.step else set()
            wait_for(lambda: not host.exists(f"{BINARY}.previous"), 60, "the way back")
            assert (current := rig.wait_running()) in allowed

    wire = Tripwire(rig.lab, on_host=True)
    (rig.lab.shared / "next").write_bytes(rig.original)
    host.run(upgrade, env=wire.env)
    assert_covered(wire.steps(), rig.server.name, "upgrade")
    assert not rig.leftovers()
    rig.lose_power()
    assert rig.wait_running() == rig.sum_of("/mnt/lab/drover")


@under(("rancher", False), ("hub", True), slowly("hub", False))
def test_a_bad_binary_is_taken_back_without_a_person(rig, power):
    host = rig.host
    host.run(rig.joining)
    old = rig.wait_running()
    (rig.lab.shared / "next").write_text(HANGS)
    for kill in kills(rig.server.name, "bad upgrade", power=power):
        with naming(kill):
            rig.interrupt(["drover", "upgrade", "/mnt/lab/next", "--timeout=1s"], kill, power)
            wait_for(lambda: not rig.leftovers(), 60, "the guard to finish")
            assert rig.wait_running() == old
