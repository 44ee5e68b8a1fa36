"""drover upgrade, on one host that has joined the Rancher stand-in."""

import hashlib
import json
import signal

import pytest

from lab import holds_for, wait_for
from lab.packages import RANCHER_UNIT, at_the_gate, deliver_gate, wait_for_restart
from lab.rancher_standin import Rancher

BINARY = "/usr/local/bin/drover"
NEW = "/root/drover-new"


@pytest.fixture(scope="module")
def rancher(module_lab, management):
    return Rancher(module_lab, management)


@pytest.fixture(scope="module")
def host(module_lab, rancher, drover_binary):
    made = module_lab.add_host()
    made.copy_in(drover_binary, BINARY)
    made.run(["drover", "join", "--from", rancher.command("worker")])
    return made


def runs(host, content: bytes) -> bool:
    """Whether the service is up, with this as its binary and no other copy left beside it."""
    unit = host.unit(RANCHER_UNIT)
    sums = host.run(f"sha256sum {BINARY}* /proc/{unit['MainPID']}/exe").stdout.split()[::2]
    return unit["ActiveState"] == "active" and sums == [hashlib.sha256(content).hexdigest()] * 2


def faulty(service: str) -> str:
    """A release that passes for drover until it is run as the service."""
    return f'#!/bin/sh\n[ "$1" != --version ] || exec echo drover 9.9.9\n{service}\n'


def test_what_does_not_verify_replaces_nothing(host):
    old, invocation = host.read_bytes(BINARY), host.unit(RANCHER_UNIT)["InvocationID"]
    host.write("/root/listed/SHA256SUMS", f"{'0' * 64}  drover\n")
    host.write("/root/listed/drover", old + b"more")
    host.write("/root/cut", old[:100_000])
    host.write("/root/page", "<html>Sign in</html>")
    for arguments, status, message in [
        ("/root/listed/drover", 1, f"not {'0' * 64}"),
        (f"/root/listed/drover --sha256 {'1' * 64}", 1, f"not {'1' * 64}"),
        ("/root/cut", 1, "is no drover that runs here"),
        ("/root/page", 1, "is no drover that runs here"),
        ("/usr/bin/sleep", 1, "is no drover that runs here"),
        ("/root/absent", 2, "/root/absent"),
        ("/root/cut --sha256 abc", 2, "64 hexadecimal digits"),
    ]:
        result = host.run(f"drover upgrade {arguments}", check=False)
        assert result.returncode == status and message in result.stderr, arguments
    assert runs(host, old) and host.unit(RANCHER_UNIT)["InvocationID"] == invocation


@pytest.mark.parametrize(
    ("service", "message"),
    [("exit 7", "status 7"), ("trap '' TERM; sleep 600", "it does not answer")],
)
def test_the_old_binary_comes_back_by_itself(host, service, message):
    old = host.read_bytes(BINARY)
    host.write(NEW, faulty(service))
    result = host.run(f"drover upgrade {NEW} --timeout 2s", check=False)
    assert result.returncode == 1
    assert message in result.stderr and "The old one is back, and running" in result.stderr
    assert runs(host, old)


@pytest.mark.slow
def test_the_old_binary_may_take_longer_than_the_timeout(host):
    old, drop_in = host.read_bytes(BINARY), f"/run/systemd/system/{RANCHER_UNIT}.d/slow.conf"
    host.write(NEW, faulty("sleep 600"))
    host.write(drop_in, "[Service]\nExecStartPre=/bin/sleep 4\n")
    host.run("systemctl daemon-reload")
    result = host.run(f"drover upgrade {NEW} --timeout 2s", check=False)
    host.run(f"rm {drop_in} && systemctl daemon-reload")
    assert result.returncode == 1 and "The old one is back, and running" in result.stderr
    assert runs(host, old)


@pytest.mark.slow
def test_it_comes_back_when_the_terminal_is_lost_too(host):
    old = host.read_bytes(BINARY)
    host.write(NEW, faulty("sleep 600"))
    # Where the tests run under nohup, it would inherit an ignored SIGHUP.
    as_in_terminal = ["env", "--default-signal=HUP"]
    upgrade = host.spawn([*as_in_terminal, "drover", "upgrade", NEW, "--timeout", "2s"])
    upgrade.wait_for_output("Restarting")
    upgrade.signal(signal.SIGHUP)
    assert upgrade.wait() != 0 and "The old one is back" not in upgrade.output()
    wait_for(lambda: "The old one is back, and running" in upgrade.output(), 60, "the way back")
    assert runs(host, old)


def test_a_running_plan_finishes_first(rancher, host):
    new = host.read_bytes(BINARY) + b"next"
    host.write(NEW, new)
    machine, invocation = rancher.machine(host), host.unit(RANCHER_UNIT)["InvocationID"]
    deliver_gate(machine)
    with at_the_gate(host):
        checksum = hashlib.sha256(new).hexdigest()
        upgrade = host.spawn(f"drover upgrade {NEW} --sha256 {checksum} --json >/root/result")
        upgrade.wait_for_output("once the running plan has finished")
        second = host.run(f"drover upgrade {NEW}", check=False)
        assert second.returncode == 1 and "upgrade or leave is running" in second.stderr
        holds_for(lambda: host.unit(RANCHER_UNIT)["InvocationID"] == invocation, 1, "the old agent")
    assert upgrade.wait() == 0
    assert json.loads(host.read("/root/result"))["restarted"]
    wait_for_restart(host, RANCHER_UNIT, invocation)
    machine.wait_applied()
    assert runs(host, new) and host.read("/run/gate.log").split() == ["began", "ended"]


def test_a_plan_cannot_wait_for_its_own_agent_to_restart(rancher, host):
    old = host.read_bytes(BINARY)
    host.write(NEW, old + b"from a plan")
    upgrade = {"name": "upgrade", "command": "drover", "args": ["upgrade", NEW]}
    rancher.machine(host).deliver({"instructions": [upgrade]})
    wait_for(lambda: "systemd-run drover upgrade" in host.journal("-t", "drover"), 30, "a refusal")
    assert runs(host, old)
