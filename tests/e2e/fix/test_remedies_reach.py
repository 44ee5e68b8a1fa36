"""The remedies for a running agent that has lost Rancher or its hub.

Each case provokes the fault, has the agent connect anew, and does what the remedy says. The agent
must then take a plan, or be back on its hub.
"""

import re
import secrets
import signal
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest

from lab import Host, Proxy, Response, Site, wait_for
from lab import stock_agent_standin as stock
from lab.certs import Authority
from lab.rancher_standin import Rancher, faults, plan_file
from lab.rancher_standin.own_pods import OwnPods
from lab.running_hub import RunningHub
from lab.scenes.provoking import Cases, evidence, findings
from lab.scenes.remedying import root_finding, run_printed
from lab.scenes.stalls import hosts_with_drover

pytestmark = pytest.mark.slow
PROXY_FILES = f"/etc/default/rancher-system-agent {stock.ENVIRONMENT} /etc/drover/environment"
either, under_rancher, under_hub = Cases(), Cases(), Cases()


@dataclass
class Joined:
    host: Host
    unit: str
    port: int
    flags: list[str]

    def join(self, **options) -> None:
        self.host.run(["drover", "join", *self.flags], **options)

    def reconnect(self) -> None:
        self.host.run(f"systemctl reset-failed; systemctl restart {self.unit}")

    def cut_off(self, verdict: str) -> None:
        rule = f"type filter hook output priority 0; tcp dport {self.port} {verdict};"
        self.host.run(f"nft 'add table inet fault {{ chain out {{ {rule} }}; }}'")

    def follow(self, code: str, case) -> None:
        """A case may yield the environment of the shell that asks."""

        def found() -> dict:
            causes = [item for item in findings(self.host, env=env) if not item["caused_by"]]
            assert code in [item["code"] for item in causes], causes
            return next(item for item in causes if item["code"] == code)

        with closing(case), pytest.raises(StopIteration):
            env = next(case)
            case.send(wait_for(found, 90, code))

    def wait_gone(self, code: str) -> None:
        wait_for(lambda: code not in [f["code"] for f in findings(self.host)], 90, f"{code} to go")

    def tidy(self) -> None:
        self.host.run(f"nft flush ruleset; truncate --no-create --size=0 {PROXY_FILES}")
        self.reconnect()


@pytest.fixture(scope="module")
def with_rancher(module_lab, management, drover_binary, tmp_path_factory):
    [host] = hosts_with_drover(module_lab, drover_binary, "ranched")
    rancher = Rancher(module_lab, management)
    node = Joined(host, stock.UNIT, rancher.port, rancher.join_flags("worker"))
    node.join()
    node.rancher, node.machine = rancher, rancher.machine(host)
    node.machine.deliver({})
    node.machine.wait_applied()
    with Site(tmp_path_factory.mktemp("operator")) as site:
        node.pods = OwnPods(site, management)
        yield node


@pytest.fixture(scope="module")
def with_hub(module_lab, hub_binary, drover_binary):
    [host] = hosts_with_drover(module_lab, drover_binary, "hubbed")
    hub = RunningHub(module_lab, hub_binary)
    made = hub("join-command", "--worker")
    flags = ["--server", made["server"], "--ca-checksum", made["ca_checksum"], "--worker"]
    node = Joined(host, "drover", hub.port, [*flags, "--token", made["token"]])
    node.join()
    node.hub = hub
    return node


def first_path_in(finding: dict) -> str:
    return re.search(r"/(?:etc|var)/\S+\w", finding["remedy"])[0]


def commands_for(finding: dict, where: str) -> list[str]:
    return [s["command"] for s in finding["steps"] if s["where"] == where and s["command"]]


def serve(node: Joined, certificate=None) -> None:
    node.rancher.stop()
    node.rancher.start(certificate)


@either.of("net.proxy-missing")
def proxy_only_in_the_shell(node):
    proxy = Proxy(node.host.lab)
    node.cut_off("reject with tcp reset")
    node.reconnect()
    finding = yield {"HTTPS_PROXY": proxy.url}
    node.host.write(first_path_in(finding), f"HTTP_PROXY={proxy.url}\nHTTPS_PROXY={proxy.url}\n")
    run_printed(node.host, finding)


@either.of("net.proxy-failed")
def password_changed_since_the_join(node):
    proxy = Proxy(node.host.lab)
    node.cut_off("reject with tcp reset")
    node.join(env={"HTTPS_PROXY": proxy.url})
    node.host.run(f"sed -i s/{proxy.password}/outdated/ $(grep -ls HTTPS_PROXY {PROXY_FILES})")
    node.reconnect()
    finding = yield
    node.host.run(["sed", "-i", f"s/outdated/{proxy.password}/", first_path_in(finding)])
    run_printed(node.host, finding, manager=lambda _step: None)


def behind_a_firewall(verdict: str):
    def case(node):
        node.cut_off(verdict)
        node.reconnect()
        assert "firewall" in (yield)["remedy"]
        node.host.run("nft delete table inet fault")

    return case


either.of("net.refused")(behind_a_firewall("reject with tcp reset"))
either.of("net.timeout")(behind_a_firewall("drop"))


@under_hub.of("net.timeout", "hang")
def hub_that_hangs(node):
    node.hub.process.signal(signal.SIGSTOP)
    try:
        node.reconnect()
        assert "may hang" in (yield)["remedy"]
    finally:
        node.hub.process.signal(signal.SIGCONT)


@under_rancher.of("enroll.no-answer")
def rancher_that_hangs(node):
    """It is `drover why` that says so. A running agent reports net.timeout."""
    node.host.run(["systemctl", "stop", node.unit])
    with node.rancher.inject(faults.HANG):
        [command] = commands_for((yield), "rancher")
        [line] = node.pods.run(command).splitlines()
        assert "capi-controller-manager" in line
    node.reconnect()


@under_rancher.of("enroll.server-not-ready")
def rancher_that_starts(node):
    node.pods.log = ["[ERROR] the cause", *["[INFO] Waiting for server to become available"] * 30]
    with node.rancher.inject(faults.NOT_READY):
        node.reconnect()
        finding = yield
        [command] = commands_for(finding, "rancher")
        assert "the cause" in node.pods.run(command)
        assert commands_for(finding, "hub") == []


@under_rancher.of("plan.status-unwritable")
def webhook_down(node):
    with node.rancher.inject(faults.WEBHOOK_DOWN, on="write"):
        node.machine.deliver({"files": [plan_file("/root/unreported", "")]})
        [command] = commands_for((yield), "rancher")
        [_, line] = node.pods.run(command).splitlines()
        assert line.startswith("rancher-webhook")
    node.machine.wait_applied(90)


@under_rancher.of("enroll.not-a-server")
def login_proxy(node):
    admitted = set()

    def ask_for_a_login(request):
        return None if request.client in admitted else Response(200, "<html>Sign in</html>")

    fault = node.rancher.inject(ask_for_a_login)
    node.host.lab.on_close(fault.clear)
    node.reconnect()
    finding = yield
    [command] = commands_for(finding, "node")
    assert "Sign in" in node.host.run(command).stdout
    assert "all of this host's requests" in finding["remedy"]
    admitted.add(node.host.address)
    assert node.host.run(command).stdout == "ok"


@under_rancher.of("tls.name-mismatch")
def another_name(node):
    ca = node.host.lab.ca
    serve(node, ca.issue("elsewhere.lab.test"))
    yield
    serve(node, ca.issue("elsewhere.lab.test", urlsplit(node.rancher.url).hostname))


@under_rancher.of("tls.ca-changed")
def another_ca(node):
    rancher, ca = node.rancher, Authority.create("a new CA")
    rancher.cacerts, rancher.ca_checksum = ca.pem, ca.checksum
    serve(node, ca.issue(urlsplit(rancher.url).hostname))
    yield
    node.flags = rancher.join_flags("worker")
    node.join()


@under_rancher.of("enroll.connection-file-corrupt")
def error_saved_as_the_file(node):
    node.host.write(stock.CONNECTION, "machine not found by request", 0o600)
    node.reconnect()
    path = first_path_in((yield))
    assert "machine not found" in node.host.read(path)
    node.host.run(["mv", path, "/root/"])
    node.join()


@under_rancher.of("enroll.credential-revoked")
def revoked(node):
    node.machine.revoke()
    node.reconnect()
    yield
    node.join()


@under_rancher.of("plan.secret-missing")
def machine_removed(node):
    node.machine.delete_secret()
    node.rancher.machines.clear()
    yield
    node.join()
    node.machine = node.rancher.machine(node.host)


def stock_command(host: Host) -> str:
    """Python, under the stock agent's name and argument. It runs in /root."""
    host.write("/root/sentinel", "import signal\nsignal.pause()\n")
    host.run(["ln", "-sf", "/usr/bin/python3", "/root/rancher-system-agent"])
    return "/root/rancher-system-agent sentinel"


@under_rancher.of("enroll.second-agent", "in-the-unit")
def stock_agent_back_in_its_unit(node):
    """Rancher's upgrader has written the unit, and somebody has removed drover's drop-in."""
    host, path = node.host, f"/etc/systemd/system/{stock.UNIT}"
    start = f"WorkingDirectory=/root\nExecStart={stock_command(host)}"
    unit = re.sub(r"(?m)^ExecStart=.*", start, host.read(path))
    host.write(path, re.sub(r"(?m)^(Type|WatchdogSec|ExecStart\w+|ExecStop\w*)=.*\n", "", unit))
    host.run(f"rm -r {path}.d && systemctl daemon-reload")
    node.reconnect()
    run_printed(host, (yield))
    assert not host.succeeds(["pgrep", "-f", "agent sentinel$"])


@under_rancher.of("enroll.second-agent", "by-hand")
def stock_agent_started_by_hand(node):
    node.host.run(f"systemd-run --working-directory=/root {stock_command(node.host)}")
    finding = yield
    run_printed(node.host, finding)
    node.host.run(["kill", re.search(r"(?:process |/proc/)(\d+)", evidence(finding))[1]])


@pytest.mark.parametrize(("code", "case"), [*either, *under_rancher])
def test_plans_come_from_rancher_again(with_rancher, code, case):
    node, word = with_rancher, secrets.token_hex(8)
    try:
        node.follow(code, case(node))
        node.machine.deliver({"files": [plan_file("/root/word", word)]})
        node.machine.wait_applied(120)
        assert node.host.read("/root/word") == word
        assert list(node.rancher.machines.values()) == [node.machine]
        node.wait_gone(code)
    finally:
        node.tidy()


@pytest.mark.parametrize(("code", "case"), [*either, *under_hub])
def test_the_node_is_back_on_its_hub(with_hub, code, case):
    node = with_hub
    try:
        node.follow(code, case(node))
        node.wait_gone(code)
        wait_for(lambda: node.hub("node", "logs", node.host.name, "drover"), 120, "its answer")
    finally:
        node.tidy()


def test_a_copy_of_a_host_joins_anew(with_hub, drover_binary):
    original, hub = with_hub.host, with_hub.hub
    [copy] = hosts_with_drover(original.lab, drover_binary, "copy")
    files = "/etc/drover /var/lib/drover /etc/systemd/system/drover.service"
    original.run(f"tar -cf /mnt/lab/disk.tar {files}")
    copy.run("tar -xf /mnt/lab/disk.tar -C / && systemctl start drover")
    run_printed(copy, root_finding(copy, "enroll.cloned-id", 90))
    assert "/etc/drover/config.yaml" in copy.run("tar -tPf /var/lib/node-backup-*.tar").stdout
    copy.run(hub("join-command", "--worker")["command"])

    def online() -> set[str]:
        return {name for name, node in hub.nodes().items() if node["online"]}

    wait_for(lambda: online() == {original.name, copy.name}, 60, "both to be online")
