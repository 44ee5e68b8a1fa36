"""`node why`, `node bundle` and `node logs`."""

import io
import json
import os
import socket
import stat
import tarfile
from contextlib import closing

import pytest

from lab import release, wait_for
from lab.hub_cluster import HubCluster, cluster_file, kubelet_exit
from lab.hub_standin import HubStandIn
from lab.running_hub import RunningHub
from lab.scenes.fleet_scene import BAD_FLAG, reporting
from lab.scenes.rancher_node import Node

COMMANDS = ("why", "bundle", "logs")
LOGS = ["runtime", "kubelet", "containerd", "drover", "etcd", "kube-apiserver"]
LOGS += ["kube-controller-manager", "kube-scheduler"]
ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b\r"


def members_of(archive: bytes) -> dict[str, str]:
    with tarfile.open(fileobj=io.BytesIO(archive)) as bundle:
        return {m.name: bundle.extractfile(m).read().decode(errors="replace") for m in bundle}


def has_controls(text: str) -> bool:
    return any(letter in text for letter in "\x1b\x07\x9b\r")


@pytest.mark.slow
def test_a_nodes_diagnosis_bundle_and_logs_come_without_its_secrets(lab, hub_binary):
    password = "zebra-lantern-quartz"
    registries = {"configs": {"example.test": {"auth": {"username": "u", "password": password}}}}
    cluster = HubCluster(lab, hub_binary, cluster_file(release()) | {"registries": registries})
    hub, (host,) = cluster.hub, cluster.grow(one="all-roles")
    token = host.read("/var/lib/rancher/rke2/server/token").strip().rpartition(":")[2]
    credential = json.loads(host.read("/var/lib/drover/hub.json"))["credential"]
    secrets = [password, token, credential]

    # Nothing but the node's own config marks these as secrets.
    line = f"planted {' '.join(secrets)} {password[:5]}\x1b[0m{password[5:]} {ESCAPES} end\n"
    host.write("/tmp/line", line)
    kubelet_log = "/var/lib/rancher/rke2/agent/logs/kubelet.log"
    host.run(f"cat /tmp/line | tee -a {kubelet_log} /var/log/pods/kube-system_etcd-*/*/*.log")
    host.run("systemd-cat -t drover cat /tmp/line")
    wait_for(lambda: "planted" in host.journal("-at", "drover"), 10, "the line in the journal")

    logs = {log["name"]: log for log in hub("node", "logs", "one", "--lines=5000")["logs"]}
    assert list(logs) == LOGS and all(log["source"] and log["text"] for log in logs.values())
    assert logs["kubelet"]["source"] == kubelet_log
    assert logs["runtime"]["source"] == "the journal of rke2-server.service"
    for name in ("kubelet", "etcd", "drover"):
        assert "planted" + " [redacted]" * 4 in logs[name]["text"]
    printed = hub.run("node", "logs", "one", "-n", "5000").stdout
    assert "planted" in printed and not has_controls(printed)
    heading, *lines = hub.run("node", "logs", "one", "kubelet", "-n3").stdout.splitlines()
    assert heading == f"==> kubelet: {kubelet_log} <==" and len(lines) == 3
    assert lines[0] in host.read(kubelet_log) or "[redacted]" in lines[0]

    file = lab.new_path("bundle.tar.gz")
    file.write_text("an older file")
    file.chmod(0o644)
    assert hub("node", "bundle", "one", "-o", file)["bytes"] == file.stat().st_size
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    members = members_of(file.read_bytes())
    own = members_of(host.run("drover bundle -o -", text=False).stdout)
    assert set(members) == set(own) and "planted" in members[f"drover-bundle/logs{kubelet_log}"]
    for secret in secrets:
        assert secret not in printed + "".join(members.values())

    def same_as_on_the_node(status: int) -> str:
        for flags in (["--json"], ["--all"], []):
            here = hub.run("node", "why", "one", *flags, check=False)
            there = host.run(["drover", "why", *flags], check=False)
            assert (here.returncode, here.stdout) == (status, there.stdout)
            assert there.returncode == status
        return here.stdout

    assert "No fault found" in wait_for(lambda: same_as_on_the_node(0), 60, "the same diagnosis")

    # The kubelet quotes the flag that it does not know, and the finding quotes the kubelet.
    drop_in = "/etc/rancher/rke2/config.yaml.d/99-by-hand.yaml"
    host.write(drop_in, f"kubelet-arg+: [planted-{password}=1]\n")
    host.run("systemctl restart --no-block rke2-server")
    wait_for(lambda: password in kubelet_exit(host, "unknown flag"), 120, "the kubelet to exit")

    def cause() -> str:
        assert "kubelet.bad-flag" in (shown := same_as_on_the_node(1))
        return shown

    shown = wait_for(cause, 120, "the same diagnosis")
    assert "planted-[redacted]" in shown and password not in shown


def test_a_node_under_rancher_is_looked_into_only_while_it_allows_that(
    site, rancher, hub_binary, drover_binary
):
    hub, node = RunningHub(site, hub_binary), Node(site, None, drover_binary)
    node.config_file.unlink()
    report = hub("join-command", "--report-only")["command"].split()
    join = ["join", *rancher.join_flags("worker"), *report, "--node-name=one", "--no-start"]
    assert node.drover(*join, "--remote=all", check=False).returncode == 2
    node.drover(*join)
    node.machine = rancher.machine()
    node.start()
    node.wait(lambda: hub.nodes()["one"]["online"], "the stream")

    def refuses() -> None:
        for command in COMMANDS:
            status, error = hub.refusal("node", command, "one")
            assert (status, error["code"]) == (1, "unauthorized")
            assert "remote: diagnose" in error["remedy"]

    refuses()
    node.drover(*join, "--remote=diagnose")
    node.drover(*join)  # which keeps the setting
    here = hub.run("node", "why", "one", "--json", check=False)
    there = node.drover("why", "--json", check=False)
    assert (here.returncode, here.stdout) == (there.returncode, there.stdout)
    assert [log["name"] for log in hub("node", "logs", "one")["logs"]] == LOGS
    folder = site.new_path("downloads")
    folder.mkdir()
    site.run(["env", "-C", folder, *hub.words("node", "bundle", "one")])
    (file,) = folder.glob("drover-bundle-one-*.tar.gz")
    assert "verdict" in node.drover("why", "--bundle", file, "--json", check=False).stdout

    node.drover("adopt", "--no-start", "--remote=none")
    refuses()
    node.drover("adopt", "--no-start", "--remote=diagnose")
    hub("node", "logs", "one")
    (node.dir / "etc/config.yaml").write_text("remote: diagnose: [")
    refuses()


def test_allowing_diagnosis_allows_nothing_else_and_one_request_at_a_time(idle_node):
    node, hub = idle_node, HubStandIn(idle_node.site)
    for name, content in (
        ("state/hub.json", hub.credential()),
        ("etc/config.yaml", "server_kind: rancher\nremote: diagnose\n"),
    ):
        (node.dir / name).parent.mkdir(mode=0o700)
        node.write_private(node.dir / name, content)
    node.start()
    hub.accept()
    changes = ["approve", "retry", "kubeconfig", "run-action", "prepare", "retire", "drain-node"]
    for method in [*changes, "describe-installation", "read-copy", "list-snapshots"]:
        assert "takes its plans from Rancher" in hub.ask(method)["error"]["message"]
    for path in ("/etc/shadow", "../hub.json", "kubelet/../../x"):
        assert "not one of a node's logs" in hub.ask("logs", logs=[path])["error"]["message"]
    assert "from 1 to 5000" in hub.ask("logs", lines=5001)["error"]["message"]

    # Its own control socket does not answer, so the first request stays open.
    control = node.dir / "run/control.sock"
    os.unlink(control)
    with closing(socket.socket(socket.AF_UNIX)) as silent:
        silent.bind(str(control))
        silent.listen()
        hub.send(type="request", id="first", method="bundle")
        assert "still answering" in hub.ask("logs")["error"]["message"]
    assert wait_for(lambda: hub.ask("logs").get("result"), 30, "the first request to end")["logs"]


def test_nodes_that_cannot_be_asked_get_one_refusal_each(site, hub_binary):
    hub = RunningHub(site, hub_binary)
    old, gone = reporting(hub, "old"), reporting(hub, "gone")
    gone.socket.close()
    wait_for(lambda: not hub.nodes()["gone"]["online"], 10, "a node to be offline")
    for command in COMMANDS:
        for name, expected, words in (
            ("nobody", 2, "no node is named 'nobody'"),
            ("gone", 1, "gone is offline"),
            ("old", 1, "too old"),
        ):
            status, error = hub.refusal("node", command, name)
            assert status == expected and words in error["message"] and error["remedy"]
    assert "request" not in old.settle()
    old.connect(["diagnose"])
    for words in (["/etc/shadow"], ["--lines=0"], ["--lines=5001"]):
        assert hub.refusal("node", "logs", "old", *words)[0] == 2
    assert "request" not in old.settle()


def test_what_a_node_answers_is_shown_as_text(site, hub_binary):
    hub = RunningHub(site, hub_binary)
    node = reporting(hub, "r1").connect(["diagnose"])

    def shown(command: str, *flags, **reply) -> tuple[int, str]:
        asking = site.spawn(hub.words("node", command, "r1", *flags))
        node.send(type="reply", id=node.asked(command)["id"], **reply)
        status, output = asking.wait(), asking.log.read_bytes().decode()
        assert not has_controls(output) and "\\u001b" not in output
        return status, output

    odd = f"odd{ESCAPES}"
    report = {"stage": odd, "doubt": odd, "unchecked": [{"what": odd, "why": odd}]}
    for flags in ([], ["--json"]):
        faulty = report | {"verdict": "faulty", "findings": [BAD_FLAG]}
        status, output = shown("why", *flags, result={"report": faulty})
        assert status == 1 and "kubelet.bad-flag" in output
        healthy = {"report": report | {"verdict": "healthy"}, "detail": odd}
        assert shown("why", *flags, result=healthy)[0] == 0
        logs = [{"name": odd, "source": odd, "text": odd}, {"name": odd}]
        assert "odd" in shown("logs", *flags, result={"logs": logs})[1]
    assert "odd" in shown("why", error={"code": odd, "message": odd, "remedy": odd})[1]
    status, output = shown("why", result={"report": {"stage": "ready"}})
    assert status == 1 and "no verdict" in output
    file = site.new_path("bundle.tar.gz")
    assert shown("bundle", "-o", file, result={"archive": "not base64!"})[0] != 0
    assert not file.exists()
