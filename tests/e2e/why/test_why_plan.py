"""Faults of plans and of the agent, as the running service reports them under Rancher."""

import io
import json
import tarfile

import pytest

from lab import MockServer, Response, wait_for
from lab.rancher_standin import Rancher, faults, plan_file
from lab.scenes.provoking import Cases, evidence, findings, run_remedy, show

UNIT = "rancher-system-agent"
cases = Cases()


@pytest.fixture(scope="module")
def node(module_lab, management, drover_binary):
    rancher = Rancher(module_lab, management)
    host = module_lab.add_host()
    host.copy_in(drover_binary, "/usr/local/bin/drover")
    host.run(["drover", "join", *rancher.join_flags("worker")])
    machine = rancher.machine(host)
    machine.deliver({})
    machine.wait_applied()
    return host, rancher, machine


def running(script):
    return {"instructions": [{"name": "prepare", "command": "sh", "args": ["-c", script]}]}


def wait_for_stage(host, stage):
    wait_for(lambda: json.loads(host.run("drover why --json").stdout)["stage"] == stage, 30, stage)


@cases.of("plan.invalid")
def invalid(host, _rancher, machine):
    machine.deliver({"files": [{"path": "/root/file", "content": "not base64!"}]})
    finding = yield
    assert "files[0].content" in json.dumps(finding)
    machine.deliver({"files": [plan_file("/root/file", "content")]})
    machine.wait_applied()
    assert host.read("/root/file") == "content"


@cases.of("plan.instruction-failed")
def failing(host, _rancher, machine):
    machine.deliver(running("cat /root/needed"), max_failures=-1)
    finding = yield
    assert "/root/needed: No such file" in json.dumps(finding)
    host.run("touch /root/needed")
    run_remedy(host, finding)


@cases.of("plan.command-not-found")
def no_command(host, _rancher, machine):
    machine.deliver({"instructions": [{"name": "tool", "command": "a-tool"}]}, max_failures=-1)
    run_remedy(host, (yield))
    host.run("ln -s /bin/true /usr/local/bin/a-tool && drover retry")


@cases.of("plan.status-unwritable")
def webhook_down(_host, rancher, machine):
    with rancher.inject(faults.WEBHOOK_DOWN, on="write"):
        machine.deliver(running("true"))
        finding = yield
    assert "webhook" in json.dumps(finding)


@cases.of("plan.restart-pending")
def interlock(host, _rancher, machine):
    host.write("/var/lib/rancher/agent/interlock/restart-pending", "")
    machine.deliver(running("echo after the upgrade"))
    run_remedy(host, (yield))
    machine.wait_applied()


@cases.of("probe.failing")
def probe_stops_passing(host, _rancher, machine):
    server = MockServer(host.lab, {"/healthz": Response(200, "ok")})
    probe = {"failureThreshold": 1, "httpGet": {"url": f"{server.url}/healthz"}}
    machine.deliver({"probes": {"component": probe}})
    machine.wait_healthy()
    wait_for_stage(host, "ready")
    server.routes["/healthz"] = Response(500, "[-]etcd failed")
    finding = yield
    assert finding["id"] == "probe.failing/component"
    assert "[-]etcd failed" in evidence(finding)
    server.routes["/healthz"] = Response(200, "ok")


@cases.of("enroll.second-agent")
def second_agent(host, _rancher, _machine):
    """The second agent is Python, under the stock agent's name and argument."""
    host.write("/root/sentinel", "import signal\nsignal.pause()\n")
    host.run(f"ln -s /usr/bin/python3 /root/{UNIT}")
    host.run(f"systemd-run --unit=second --working-directory=/root /root/{UNIT} sentinel")
    yield
    host.run("systemctl stop second")


@cases.of("enroll.agent-stopped")
def stopped(host, _rancher, _machine):
    host.run(["systemctl", "stop", UNIT])
    run_remedy(host, (yield))


@pytest.mark.parametrize(("code", "case"), cases)
def test_why(node, code, case):
    show(code, case(*node), lambda: findings(node[0]))


@pytest.mark.slow
def test_a_finding_whose_evidence_alternates_is_logged_once(node):
    def wait_for_evidence(words):
        wait_for(lambda: words in "".join(map(evidence, findings(host))), 30, words)

    host, _, machine = node
    server = MockServer(host.lab, {"/healthz": Response(200, "ok")})
    probe = {"failureThreshold": 1, "httpGet": {"url": f"{server.url}/healthz"}}
    machine.deliver({"probes": {"fickle": probe}})
    machine.wait_healthy()
    wait_for_stage(host, "ready")
    for words in ("[-]etcd failed", "[-]informers failed", "[-]etcd failed"):
        server.routes["/healthz"] = Response(500, words)
        wait_for_evidence(words)
    server.routes["/healthz"] = Response(200, "ok")
    wait_for(lambda: findings(host) == [], 30, "the probe to pass")
    entries = host.journal_entries("DROVER_CODE=probe.failing")
    assert len([entry for entry in entries if "Evidence: probe fickle" in entry["MESSAGE"]]) == 1


def test_a_bundle_gives_the_same_findings_elsewhere_and_no_secret(node, site, drover_binary):
    host, rancher, machine = node
    config = "token: planted-token\netcd-s3-secret-key: planted-key\n"
    plan = running("echo using planted-token and planted-key >&2; exit 3")
    plan["files"] = [plan_file("/etc/rancher/rke2/config.yaml.d/50-rancher.yaml", config)]
    machine.deliver(plan, max_failures=-1)
    machine.wait_failed()
    here = wait_for(lambda: findings(host), 30, "a finding")
    packed = host.run("drover bundle -o -", text=False).stdout

    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        files = {item.name: archive.extractfile(item).read().decode() for item in archive}
    assert "using [redacted]" in files["drover-bundle/events.jsonl"]
    assert "plan.instruction-failed" in files["drover-bundle/logs/journal/drover.log"]
    credential = json.loads(host.read("/var/lib/rancher/agent/rancher2_connection_info.json"))
    secrets = ["planted-", rancher.token, max(credential["kubeConfig"].split(), key=len)]
    for text in [*files.values(), host.journal("-t", "drover"), host.run("drover events").stdout]:
        assert not [secret for secret in secrets if secret in text]

    path = site.new_path("bundle.tar.gz")
    path.write_bytes(packed)
    there = site.run([drover_binary, "why", "--json", "--bundle", path], check=False)
    assert json.loads(there.stdout)["findings"] == here
