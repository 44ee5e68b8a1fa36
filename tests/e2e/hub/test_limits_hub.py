"""Each limit of a hub in docs/reference/limits.md, at it and past it, with capped resources."""

import contextlib
import http.client
import json
import resource
import socket
import sqlite3
import time

import pytest

from lab import wait_for
from lab.agent_standin import AgentStandIn, Closed, connected, paper_cluster
from lab.running_hub import RunningHub
from lab.sized import CAPS, KIB, MIB, padded
from lab.viewing import watch


class CappedHub(RunningHub):
    caps = CAPS

    def words(self, *arguments) -> list:
        return ["prlimit", *self.caps, *super().words(*arguments)]

    def query(self, sql: str, *values) -> list:
        with contextlib.closing(sqlite3.connect(self.data_dir / "hub.db")) as database, database:
            return database.execute(sql, values).fetchall()

    def restart(self, *caps: str) -> None:
        self.process.stop()
        self.caps = [*CAPS, *caps]
        self.start()


@pytest.fixture
def hub(site, hub_binary) -> CappedHub:
    return CappedHub(site, hub_binary, paper_cluster(site))


def test_headers_and_bodies(hub):
    def ask(header_bytes: int, body_bytes: int) -> tuple[int, str]:
        client = http.client.HTTPSConnection(hub.site.address, hub.port, context=hub.context())
        with contextlib.closing(client):
            client.request("GET", "/healthz", b"b" * body_bytes, {"X-Long": "h" * header_bytes})
            response = client.getresponse()
            return response.status, response.read().decode()

    assert ask(32 * KIB - 200, 64 * KIB) == (200, "ok")
    for sizes, named in ((32 * KIB, 0), "limit of 32.0 KiB"), ((1, 64 * KIB + 1), "64.0 KiB"):
        status, said = ask(*sizes)
        assert status == 413 and named in said


def hello(node: AgentStandIn, **fields) -> str:
    return json.dumps({"type": "hello", "epoch": node.epoch} | fields)


def result(probes: list[str]) -> str:
    return json.dumps(
        {"type": "result", "outcome": "running", "probes": dict.fromkeys(probes, True)}
    )


def later(values: str) -> str:
    return f'{{"type":"later","x":{values}}}'


HELLOS = {
    "bytes": (2 * MIB, lambda node, n: padded(hello(node), n), "limit is 2.0 MiB"),
    "epoch": (128, lambda node, n: hello(node, epoch="e" * n), "128 bytes"),
    "capabilities": (256, lambda node, n: hello(node, capabilities=["c"] * n), "limit is 256"),
}
MESSAGES = {
    "values": (100_000, lambda n: later(f"[{','.join('0' * (n - 2))}]"), "limit of 100000 values"),
    "depth": (64, lambda n: later("[" * (n - 1) + "]" * (n - 1)), "limit of 64 levels"),
    "probes": (256, lambda n: result([f"p{k}" for k in range(n)]), "limit of 256 probes"),
    "probe-name": (KIB, lambda n: result(["p" * n]), "1.0 KiB for a probe's name"),
}


def test_hellos(hub):
    node = AgentStandIn(hub, "w1").enrol()
    for figure, make, named in HELLOS.values():
        node.open()
        node.send_text(make(node, figure))
        node.expect("welcome")
        node.open()
        node.send_text(make(node, figure + 1))
        with pytest.raises(Closed, match=named):
            node.expect("welcome")


def test_messages(hub):
    node = AgentStandIn(hub, "w1").enrol()
    for figure, make, named in MESSAGES.values():
        node.connect().send_text(make(figure))
        node.settle()
        node.send_text(make(figure + 1))
        with pytest.raises(Closed, match=named):
            node.expect("ack")
    assert [event["seq"] for event in hub.events("w1")] == [1, 2, 3, 4]


def test_the_largest_message(hub):
    node = connected(hub, "w1")
    node.socket.settimeout(120)
    node.send_text(padded(later("0"), 20 * MIB))
    node.settle()
    # Seven million findings, if it were decoded.
    node.send_text(f'{{"type":"notice","findings":[{"{}," * 6_900_000}{{}}]}}')
    with pytest.raises(Closed, match="limit of 100000 values"):
        node.expect("ack")
    node.connect()
    with contextlib.suppress(OSError):
        node.send_text(padded(later("0"), 20 * MIB + 1))
    hub.process.wait_for_output("w1 is disconnected: .* larger than the limit of 20.0 MiB")
    assert node.connect().welcome == 1


def test_the_largest_event(hub):
    node = connected(hub, "w1")
    for node.seq in 1, 2:
        event = {"type": "output", "v": 1, "epoch": node.epoch, "seq": node.seq, "text": "whole"}
        node.send_text(padded(json.dumps(event), 256 * KIB + node.seq - 1))
    node.settle()
    assert [event["type"] for event in hub.events("w1")] == ["output", "gap", "output"]
    assert "w1: an event over the limit of 256.0 KiB is stored as a gap" in hub.process.output()


def test_a_nodes_state(hub):
    node = connected(hub, "w1")
    node.socket.settimeout(120)
    fits = {"code": "c" * KIB, "subject": "s" * KIB, "summary": "w" * 8 * KIB}
    over = {key: text + "!" for key, text in fits.items()}
    node.emit("finding", **fits)
    node.emit("finding", **over)
    node.settle()

    def findings() -> list[dict]:
        return [each for each in hub("node", "show", "w1")["findings"] if each["subject"]]

    whole, cut = findings()
    assert fits.items() <= whole.items()
    assert all(cut[key] == fits[key][:-3] + "…" for key in fits)
    node.emit("resolved", id=f"{over['code']}/{over['subject']}")
    node.settle()
    assert findings() == [whole] and "over the limit" not in hub.process.output()

    text = "t" * 12 * KIB
    for number in range(40):
        node.emit("step", step="instruction", name=f"{number}", state="done", detail=text)
        node.emit("probe", probe=f"{number}", healthy=False, detail=text)
    for number in range(12):
        node.emit("finding", code="c", subject=f"{number}", evidence=[{"text": text}] * 8)
    node.emit("finding", code="cause", subject="s", severity="blocking", summary=text)
    node.settle()
    [(stored,)] = hub.query("SELECT state FROM states")
    state = json.loads(stored)
    assert all(
        200 * KIB < len(json.dumps(state[k])) < 260 * KIB for k in ("steps", "probes", "findings")
    )
    assert state["steps"][-1]["name"] == "39" and state["findings"][0]["code"] == "cause"
    assert hub.process.output().count("findings are over the limit of 256.0 KiB") == 1
    assert hub.events("w1")[-2]["summary"] == text

    node.state = {
        "detail": text,
        "findings": [{"code": f"{n}", "summary": text} for n in range(99)],
    }
    node.connect().settle()
    assert hub.query("SELECT length(state) FROM states")[0][0] < 280 * KIB


def test_a_nodes_epochs(hub):
    node = connected(hub, "w1")
    node.settle()
    hub.process.stop()
    hub.query(
        "WITH RECURSIVE n(i) AS (VALUES (1) UNION SELECT i + 1 FROM n WHERE i < 998) "
        "INSERT INTO epochs SELECT node, i, 1 FROM epochs, n"
    )
    hub.start()
    for node.epoch, kept in ("next", 1000), ("last", 2):
        node.seq = 0
        node.connect().settle()
        assert hub.query("SELECT count(*) FROM epochs") == [(kept,)]


def is_dropped(client: socket.socket) -> bool:
    client.setblocking(False)
    with contextlib.suppress(BlockingIOError):
        return client.recv(1) == b""
    return False


def test_strangers_give_way_to_a_node(hub):
    _, allowed = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, allowed))
    figure = min(4096, allowed // 8)
    early, late = connected(hub, "early"), AgentStandIn(hub, "late").enrol()
    with contextlib.ExitStack() as stack:
        idle = [
            stack.enter_context(hub.site.connect(hub.site.address, hub.port, timeout=60))
            for _ in range(figure - 1)
        ]
        late.connect()
        assert not any(map(is_dropped, idle))
        idle.append(stack.enter_context(hub.site.connect(hub.site.address, hub.port)))
        late.connect()
        assert [number for number, each in enumerate(idle) if is_dropped(each)] == [0]
        assert f"limit of {figure} connections without a credential" in hub.process.output()
        early.settle()


def test_a_crowd_does_not_push_out_its_own_handshakes(hub):
    hub.restart("--nofile=64")
    began = time.monotonic()
    crowd = [hub.site.connect(hub.site.address, hub.port, timeout=60) for _ in range(64 // 8 + 1)]
    assert crowd[0].recv(1) == b"" and time.monotonic() - began >= 3
    for each in crowd:
        each.close()


def test_connections_in_all(hub):
    # An eighth of the open files is for strangers, and 32 are the hub's own.
    hub.restart("--nofile=64")
    token = hub("token", "create", "--all-roles")["token"]
    nodes = [AgentStandIn(hub, f"w{n}").enrol(token).connect() for n in range(64 - 8 - 32)]
    late = AgentStandIn(hub, "late").enrol(token)
    with pytest.raises(Closed, match="503"):
        late.connect()
    answer = hub.get("/v1/artifacts/any", {"Authorization": f"Bearer {late.credential}"})
    assert answer.status == 503 and "limit of 24 connections" in answer.json()["error"]["message"]
    assert hub.get("/healthz").status == 200
    nodes[0].settle()
    nodes[1].socket.close()
    wait_for(lambda: not hub.nodes()["w1"]["online"], 60, "the hub to see a node go")
    late.connect()


def test_viewers(hub):
    token = hub("token", "create", "--viewer")["token"]
    for _ in range(64):
        watch(hub, token).receive()
    with pytest.raises(Closed, match="503"):
        watch(hub, token)
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket"}
    answer = hub.get(
        "/v1/watch", upgrade | {"Sec-WebSocket-Protocol": f"drover.view.v1, bearer.{token}"}
    )
    assert "64 viewers are watching already, which is the limit" in answer.body.decode()


def call(hub: RunningHub, line: str) -> socket.socket:
    client = socket.socket(socket.AF_UNIX)
    hub.site.on_close(client.close)
    client.settimeout(120)
    client.connect(str(next(hub.data_dir.glob("*.sock"))))
    client.sendall(line.encode())
    return client


def test_a_call_on_the_control_socket(hub):
    asked = '{"method":"nodes"}'
    for size, expected in (32 * MIB, '"result"'), (32 * MIB + 1, "limit of 32.0 MiB"):
        with call(hub, padded(asked, size) + "\n") as client, client.makefile() as lines:
            assert expected in lines.readline()


def test_clients_of_the_control_socket(hub):
    # The refusal comes first, since an answered client counts until the hub has seen it go.
    silent = [call(hub, "") for _ in range(128)]
    status, error = hub.refusal("nodes")
    assert status == 1 and "limit of 128 clients" in error["message"]
    silent.pop().close()
    wait_for(lambda: hub("nodes"), 60, "room for the 128th client")


def test_refused_enrolments_never_hold_up_a_good_one(hub):
    node = AgentStandIn(hub, "w1")
    client = http.client.HTTPSConnection(hub.site.address, hub.port, context=hub.context())
    with contextlib.closing(client):
        for _ in range(600):
            client.request("GET", "/v3/connect/agent")
            with client.getresponse() as response:
                assert response.status == 401 and response.read()
    for _ in range(2):
        answer = node.ask_to_enrol("wrong.token")
        assert answer.refusal() == (429, "enroll.token-rejected") and answer.headers["Retry-After"]
        assert "limit of 600 refused enrolments a minute" in answer.json()["error"]["message"]
    node.enrol().connect()
    logged = hub.process.output()
    assert logged.count("was refused") == 600 and logged.count("are not logged") == 1


@pytest.mark.slow
def test_nodes_enrolled(hub):
    token = hub("token", "create", "--all-roles")["token"]
    first = AgentStandIn(hub, "first", X_Drover_Report_Only="true").enrol(token)
    hub.process.stop()
    hub.query(
        "WITH RECURSIVE n(i) AS (VALUES (2) UNION SELECT i + 1 FROM n WHERE i < 99999) "
        "INSERT INTO nodes SELECT i, json_set(json_remove(record, '$.sum'), '$.id', '' || i, "
        "'$.number', i, '$.machine_id', '' || i) FROM nodes, n"
    )
    hub.caps = [f"--data={1024 * MIB}", "--cpu=120"]
    hub.start()
    AgentStandIn(hub, "last").enrol(token)
    answer = AgentStandIn(hub, "one-more").ask_to_enrol(token)
    assert answer.status == 409 and "limit of 100000 enrolled nodes" in answer.body.decode()
    first.enrol(token)
