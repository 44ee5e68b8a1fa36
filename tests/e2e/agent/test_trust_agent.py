"""What servers and local users can and cannot get from a node."""

import hashlib
import json
import os

import pytest
from websockets.frames import Opcode
from websockets.server import ServerConnection

from lab import MockServer, Response, wait_for
from lab.agent_standin import ALL_ROLES, connected, paper_cluster
from lab.requiring import require
from lab.running_hub import RunningHub
from lab.scenes.joining import ENROL, TOKEN, Folders, flags_for, mock_hub
from lab.scenes.rancher_node import Node

# Prints what it can read under the current folder, and each socket there that answers it.
LOOK_AROUND = """
import json, os, socket, stat
for folder, _, names in os.walk("."):
    for path in (os.path.join(folder, name) for name in names):
        try:
            if stat.S_ISSOCK(os.stat(path).st_mode):
                with socket.socket(socket.AF_UNIX) as client:
                    client.settimeout(30)
                    client.connect(path)
                    client.sendall(b'{"method": "none", "params": {}}\\n')
                    if client.recv(1):
                        print("answers:", path)
            else:
                print(path, open(path, errors="replace").read())
        except (PermissionError, ConnectionError, FileNotFoundError):
            pass
"""


def elsewhere(site, kind: str, routes: dict) -> MockServer:
    """A mock on another host, port or scheme than mock_hub's, under the same CA."""
    address = "127.0.0.2" if kind == "host" else site.address
    certificate = None if kind == "scheme" else site.ca.issue(address)
    return MockServer(site, routes, certificate=certificate, address=address)


def redirect_to(url: str) -> Response:
    return Response(307, "", {"Location": url})


def reporting_node(site, rancher, binary, hub_url: str, token=TOKEN, checksum: str = "") -> Node:
    node = Node(site, None, binary)
    node.config_file.unlink()
    report = ["--report-to", hub_url, "--report-token", token]
    report += ["--report-ca-checksum", checksum or site.ca.checksum]
    node.drover("join", *rancher.join_flags("worker"), *report, "--node-name=one", "--no-start")
    node.machine = rancher.machine()
    return node


@pytest.mark.parametrize("kind", ["host", "port", "scheme"])
def test_enrolment_follows_no_redirect(site, drover_binary, kind):
    hub = mock_hub(site)
    other = elsewhere(site, kind, hub.routes)
    hub.routes[ENROL] = redirect_to(other.url + ENROL)
    status, error = Folders(site, drover_binary).refusal(*flags_for(site, hub.url))
    assert status == 1 and f"a redirect to {other.url}" in error["message"]
    assert hub.requests[-1].headers["Authorization"] == f"Bearer {TOKEN}"
    assert other.requests == []


@pytest.mark.parametrize("kind", ["host", "port", "scheme"])
def test_a_download_takes_no_credential_to_another_origin(site, drover_binary, kind):
    hub, node = mock_hub(site), Folders(site, drover_binary)
    node.join(*flags_for(site, hub.url))
    other = elsewhere(site, kind, {"*": Response(body="file")})
    hub.routes |= {"/moved": redirect_to("/away"), "/away": redirect_to(other.url + "/file")}
    roots, _ = site.ca.save(site.new_path("roots"))
    with_login = hub.url.replace("://", "://me:a-password@") + "/moved"

    for url, sent in (("/moved", "Bearer id.secret"), (with_login, "Basic bWU6YS1wYXNzd29yZA==")):
        target, plan = site.new_path("file"), site.new_path("plan.json")
        download = {"url": url, "sha256": hashlib.sha256(b"file").hexdigest(), "path": str(target)}
        plan.write_text(json.dumps({"downloads": [download]}))
        hub.requests.clear()
        env = {"SSL_CERT_FILE": str(roots), "CATTLE_AGENT_CONFIG": str(node.root / "none")}
        result = node.run("apply", plan, env=env, check=False)
        assert [request.headers["Authorization"] for request in hub.requests] == [sent] * 2
        assert target.exists() == (kind != "scheme"), result.stdout + result.stderr
        assert ("not encrypted" in result.stdout + result.stderr) == (kind == "scheme")
    seen = [request.headers["Authorization"] for request in other.requests]
    assert seen == ([] if kind == "scheme" else [None, None])


def test_neither_the_secret_nor_the_stream_follows_a_redirect(site, rancher, drover_binary):
    hub = mock_hub(site)
    node = reporting_node(site, rancher, drover_binary, hub.url)
    other = elsewhere(site, "port", {})
    hub.routes["/v1/stream"] = redirect_to(other.url + "/v1/stream")
    node.machine.deliver(node.plan("first"))
    node.start().machine.wait_applied()
    wait_for(lambda: [r.path for r in hub.requests].count("/v1/stream") > 1, 60, "a second try")
    for kind in ("write", "api"):
        with rancher.inject(lambda sent: redirect_to(other.url + sent.target), on=kind) as fault:
            node.machine.deliver(node.plan(kind))
            rancher.close_watches()
            wait_for(lambda fault=fault: fault.hits > 1, 60, "a second try")
        node.machine.wait_applied()
    assert other.requests == []


def test_a_hub_that_a_node_only_reports_to_cannot_command_it(site, rancher, drover_binary):
    hub = mock_hub(site)
    node = reporting_node(site, rancher, drover_binary, hub.url)
    hub.close()
    listener = site.listen(hub.port)
    listener.settimeout(60)
    node.start()
    stream = site.certificate().server_context().wrap_socket(listener.accept()[0], True)
    stream.settimeout(60)
    site.on_close(stream.close)
    wire = ServerConnection(subprotocols=["drover.v1"])

    def exchange() -> list:
        stream.sendall(b"".join(wire.data_to_send()))
        data = stream.recv(1 << 16)
        assert data, "the node hung up"
        wire.receive_data(data)
        return wire.events_received()

    while not (requests := exchange()):
        pass
    wire.send_response(wire.accept(requests[0]))
    methods = ("kubeconfig", "approve", "retry", "follow-hub")
    offer = {"type": "plan", "plan": json.dumps(node.plan("hub")), "delivery": "1"}
    asked = [{"type": "request", "id": method, "method": method} for method in methods]
    for message in [{"type": "welcome", "seq": 0}, offer, *asked]:
        wire.send_text(json.dumps(message).encode())
    replies = {}
    while len(replies) < len(methods):
        messages = [json.loads(frame.data) for frame in exchange() if frame.opcode is Opcode.TEXT]
        replies |= {each["id"]: each["error"] for each in messages if each["type"] == "reply"}
    assert all("takes its plans from Rancher" in error["message"] for error in replies.values())
    node.apply(node.plan("rancher"))
    assert node.runs() == ["rancher 1"]


def test_a_local_user_reads_no_secret_and_gets_no_answer(site, rancher, drover_binary, hub_binary):
    require(None if os.geteuid() == 0 else "it takes root to become another user")
    hub = RunningHub(site, hub_binary, paper_cluster(site))
    server_token = connected(hub, "s1", ALL_ROLES).come_up()["token"]
    made = hub("token", "create", "--report-only")
    invitation = made["server"], made["token"], made["ca_checksum"]
    node = reporting_node(site, rancher, drover_binary, *invitation)
    node.start().apply(node.plan("first", "echo in-the-plan"))
    credential = json.loads((node.dir / "state/hub.json").read_text())["credential"]
    secrets = ["in-the-plan", credential.split(".")[1], "kubeConfig"]

    def seen_by(user: int, folder) -> str:
        # The folder is entered first, as the test's own folders above it are private.
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
        words = ["env", "-C", folder, *become, "/usr/bin/python3", "-Ic", LOOK_AROUND]
        return site.run(words).stdout

    for folder, socket, kept in (
        (node.dir, node.dir / "run/control.sock", secrets),
        (hub.data_dir, hub.data_dir / "hub.sock", [server_token, "PRIVATE KEY"]),
    ):
        # The service asks who calls, whatever the modes on the way to its socket.
        for path in (folder, socket.parent, socket):
            path.chmod(0o777 if path == socket else 0o755)
        by_root, by_nobody = seen_by(0, folder), seen_by(65534, folder)
        for secret in ["answers:", *kept]:
            assert secret in by_root and secret not in by_nobody, secret
