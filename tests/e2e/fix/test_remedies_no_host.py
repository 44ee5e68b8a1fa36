"""Remedies for a join that is refused and for a plan that cannot run, in temporary folders."""

import hashlib
import json
import os
import re

import pytest

from lab import MockServer, Response, wait_for
from lab.agent_standin import ALL_ROLES, VERSIONS, AgentStandIn, paper_cluster
from lab.certs import Authority
from lab.rancher_standin import Rancher, plan_file
from lab.running_hub import RunningHub
from lab.scenes.fleet_scene import build
from lab.scenes.joining import Folders, flags_for, mock_hub
from lab.scenes.rancher_node import Node
from lab.scenes.remedying import run_on_hub
from lab.tls_front import LEGACY, TlsFront

pytestmark = pytest.mark.slow


@pytest.fixture
def node(site, drover_binary):
    return Folders(site, drover_binary)


def run_step(node: Node, step: dict, **options):
    path = {"PATH": f"{node.binary.parent}:{os.environ['PATH']}"}
    return node.site.run(step["command"], env=node.env | path, **options)


def assert_takes_a_plan(node: Folders, rancher: Rancher, **env: str) -> None:
    config = {"CATTLE_AGENT_CONFIG": str(node.root / "stock-etc/config.yaml")}
    node.site.spawn([node.binary, "run"], env=node.env | config | env)
    done, machine = node.root / "done", rancher.machine()
    machine.deliver({"instructions": [{"name": "it", "command": "touch", "args": [str(done)]}]})
    machine.wait_applied()
    assert done.exists()


def test_rancher_publishes_the_ca_that_signed_its_certificate(site, node, rancher):
    ca = Authority.create("the site's own CA")
    rancher.stop()
    rancher.start(ca.issue(site.name_for("rancher")))
    _, error = node.refusal(*rancher.join_flags("worker"))
    assert error["code"] == "tls.untrusted" and "publish the CA" in error["remedy"]
    rancher.cacerts, rancher.ca_checksum = ca.pem, ca.checksum
    node.join(*rancher.join_flags("worker"))
    assert_takes_a_plan(node, rancher)


def test_rancher_with_a_public_certificate_is_set_to_the_system_store(site, node, management):
    rancher = Rancher(site, management, public=True)
    rancher.strict = True
    roots = {"SSL_CERT_FILE": str(site.ca.save(site.new_path("roots"))[0])}
    _, error = node.refusal(*rancher.join_flags("worker"), env=roots)
    assert "system-store" in error["remedy"]
    rancher.strict = False
    node.join(*rancher.join_flags("worker"), env=roots)
    assert_takes_a_plan(node, rancher, **roots)


@pytest.mark.parametrize("code", ["enroll.token-rejected", "tls.checksum-mismatch"])
def test_a_fresh_command_is_copied(node, rancher, code):
    old = rancher.command("worker")
    if code == "enroll.token-rejected":
        rancher.token = rancher.token[::-1]
    else:
        old = old.replace(rancher.ca_checksum, "0" * 64)
    _, error = node.refusal("--from", old)
    assert error["code"] == code and "fresh" in error["remedy"]
    node.join("--from", rancher.command("worker"))
    assert_takes_a_plan(node, rancher)


def test_legacy_tls_is_allowed_on_a_node_that_has_joined(site, node):
    def connected() -> bool:
        return "/v1/stream" in [request.path for request in hub.requests]

    hub = mock_hub(site, certificate=None)
    front = TlsFront(site, hub.port, site.certificate(), LEGACY)
    node.join(*flags_for(site, front.url), "--allow-legacy-tls")
    settings = node.root / "etc/config.yaml"
    without = re.sub(r"allow_legacy_tls.*\n", "", settings.read_text())
    settings.write_text(without)
    service = site.spawn([node.binary, "run"], env=node.env)
    service.wait_for_output("tls.legacy-server")
    said = json.loads(node.run("why", "--json", check=False).stdout)
    [remedy] = [f["remedy"] for f in said["findings"] if f["code"] == "tls.legacy-server"]
    assert not connected()

    settings.write_text(without + re.search(r"set (\w+: true) in", remedy)[1] + "\n")
    service.stop()
    site.spawn([node.binary, "run"], env=node.env)
    wait_for(connected, 30, "the service to connect")


def test_a_local_plan_is_checked_and_corrected(site, drover_binary, tmp_path):
    path = tmp_path / "plans/one.plan"
    path.parent.mkdir()
    path.write_text(json.dumps({"instructions": [{"name": "it", "args": "-c"}]}))
    node = Node(site, None, drover_binary, localEnabled=True, localPlanDirectory=path.parent)
    [step] = node.start().wait_finding("plan.invalid")["steps"]
    checked = run_step(node, step, check=False)
    assert checked.returncode == 2 and "instructions[0].args" in checked.stdout + checked.stderr

    path.write_text(json.dumps(node.plan("corrected")))
    run_step(node, step)
    node.wait_runs("corrected 1")
    node.wait_resolved("plan.invalid")


@pytest.mark.parametrize("code", ["plan.step-failed", "plan.retries-exhausted"])
def test_a_plan_is_tried_again_once_its_file_can_be_written(rancher_node, code):
    node, in_the_way = rancher_node, rancher_node.dir / "folder"
    in_the_way.touch()
    node.machine.deliver({"files": [plan_file(f"{in_the_way}/file", "content")]}, max_failures=1)
    finding = node.wait_finding(code)
    assert str(in_the_way) in node.wait_finding("plan.step-failed")["summary"]
    in_the_way.unlink()
    run_step(node, finding["steps"][-1])
    node.machine.wait_applied(20)
    assert (in_the_way / "file").read_text() == "content"


def test_a_download_is_tried_again_once_the_file_is_right(site, rancher_node):
    node, path = rancher_node, rancher_node.dir / "release"
    mirror = MockServer(site, {"/release": Response(body="older")})
    wanted = {"url": f"{mirror.url}/release", "sha256": hashlib.sha256(b"right").hexdigest()}
    node.machine.deliver({"downloads": [wanted | {"path": str(path)}]}, max_failures=1)
    finding = node.wait_finding("plan.download-failed")
    mirror.routes["/release"] = Response(body="right")
    run_step(node, finding["steps"][-1])
    node.machine.wait_applied(20)
    assert path.read_text() == "right"


def test_a_host_joins_under_another_name(site, node, drover_binary, hub_binary):
    hub = RunningHub(site, hub_binary)
    command = hub("join-command", "--worker")["command"]
    Folders(site, drover_binary).join("--from", command, "--node-name=one")
    _, error = node.refusal("--from", command, "--node-name=one")
    assert error["code"] == "enroll.name-in-use" and "another --node-name" in error["remedy"]
    node.join("--from", command, "--node-name=two")
    assert hub.nodes().keys() == {"one", "two"}


def test_a_hub_whose_disk_has_failed_is_checked(site, node, hub_binary, volatile_disk):
    hub = RunningHub(site, hub_binary)
    hub.process.stop()
    hub.data_dir = volatile_disk.path / "hub"
    hub.start()
    command = hub("join-command", "--worker")["command"]
    site.run(["sync", "--file-system", hub.data_dir])
    volatile_disk.record_error("remount-ro")
    _, error = node.refusal("--from", command, "--node-name=one", "--timeout=3s")
    assert error["code"] == "enroll.server-not-ready" and "hub's disk" in error["remedy"]

    hub.process.kill()
    volatile_disk.restore_power(check=True)
    hub.start()
    node.join("--from", command, "--node-name=one")
    assert "one" in run_on_hub(hub, error["remedy"].rpartition("Run: ")[2])


def test_an_upgraded_agent_gets_the_plan_that_was_withheld(site, hub_binary):
    hub = RunningHub(site, hub_binary, paper_cluster(site))
    node = AgentStandIn(hub, "s1", ALL_ROLES).enrol().connect(capabilities=["downloads"])
    hub.finding("s1", "cluster.agent-too-old")
    node.connect().take_plan()
    assert node.plan["runtime"]["version"] == VERSIONS[1]


def test_a_minor_version_is_not_skipped(site, hub_binary):
    hub = RunningHub(site, hub_binary, paper_cluster(site))
    [server] = build(hub, 1)
    skipping = hub.write(paper_cluster(site, kubernetesVersion=VERSIONS[3]))
    assert hub.refusal("apply", "-f", skipping)[1]["code"] == "cluster.version-refused"
    for version in VERSIONS[2:4]:
        operation = hub.apply(paper_cluster(site, kubernetesVersion=version))["operation"]
        server.come_up()
        hub.operation(operation, "succeeded")
        assert server.plan["runtime"]["version"] == version
