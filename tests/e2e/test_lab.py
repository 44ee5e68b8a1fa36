"""The lab's own promises: real hosts, a closed network, and nothing left behind."""

import sys
from pathlib import Path

import pytest

from lab import CommandFailed, MockServer, Proxy, Response, remains, wait_for


def test_a_host_keeps_its_disk_and_journal_through_a_reboot(host):
    host.write("/etc/example/note", "kept", 0o600)
    host.write("/run/note", "lost")
    host.run("sudo systemd-run --wait --unit=example echo before the reboot")
    host.reboot()
    assert host.read("/etc/example/note") == "kept"
    assert not host.exists("/run/note")
    assert "before the reboot" in host.journal("--boot=-1")
    assert host.run("systemctl --failed --no-legend").stdout == ""

    sleeper = host.spawn(["sh", "-c", "trap 'exit 7' TERM; echo up; sleep 600 & wait"])
    sleeper.wait_for_output("up")
    assert sleeper.stop() == 7


def test_hosts_reach_the_lab_which_has_no_route_out(lab):
    one, two = lab.add_hosts("one", "two")
    routes = {"/": Response(body="hello")}
    secure = MockServer(lab, routes, certificate=lab.certificate("mock"))
    ipv6 = MockServer(lab, routes, address=lab.address6)
    proxy = Proxy(lab)
    one.write("/ca.crt", lab.ca.pem)
    curl = ["curl", "-fsS", "--cacert", "/ca.crt", secure.url]

    assert one.run(curl, env={"https_proxy": proxy.url}).stdout == "hello"
    assert proxy.requests() == [f"CONNECT mock.lab.test:{secure.port}"]
    with pytest.raises(CommandFailed, match="407"):
        one.run(curl, env={"https_proxy": proxy.bare_url})
    assert two.run(["curl", "-fsS", ipv6.url]).stdout == "hello"
    assert ipv6.requests[0].client == two.address6
    assert two.run("getent hosts one").stdout.split() == [one.address, "one"]
    assert lab.run("ip route show default; ip -6 route show default").stdout == ""


@pytest.mark.usefixtures("lab")
def test_a_killed_run_leaves_nothing_behind(site):
    script = "import lab, time; l = lab.Lab(); l.add_host(); print(l.name); time.sleep(600)"
    tests = str(Path(__file__).parents[1])
    owner = site.spawn([sys.executable, "-uc", script], env={"PYTHONPATH": tests})
    name = owner.wait_for_output(r"^drover-\w+$")[0]
    init = Path("/proc", (remains.LABS / name / "host-node/init").read_text())
    places = [remains.LABS, remains.NAMESPACES, *remains.cgroup_roots()]
    assert init.exists()

    owner.kill()
    wait_for(lambda: not any(any(place.glob(f"{name}*")) for place in places), 60, "the clean-up")
    wait_for(lambda: not init.exists(), 60, "the host's end")
