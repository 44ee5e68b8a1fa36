"""The fleet's views for people and programs: causes, the API, the live socket, metrics and wait."""

import json
import re
import shlex

import pytest
from prometheus_client.parser import text_string_to_metric_families

from lab import wait_for
from lab.agent_standin import ALL_ROLES, AgentStandIn, Closed, connected, paper_cluster
from lab.running_hub import RunningHub
from lab.scenes.fleet_scene import (
    BAD_FLAG,
    bad_flag,
    become_ready,
    build,
    observe,
    observed_cluster,
    reporting,
    stalled_fleet,
    with_pods,
)
from lab.viewing import watch

ROUTES = ["/v1/nodes", "/v1/nodes/w1", "/v1/overview", "/v1/events", "/metrics"]


@pytest.fixture
def hub(site, hub_binary):
    return RunningHub(site, hub_binary, paper_cluster(site))


@pytest.fixture
def token(hub):
    return hub("token", "create", "--viewer")["token"]


def bearer(token: str) -> dict:
    return {"Authorization": f"Bearer {token}"}


def test_only_a_valid_viewer_token_from_the_hubs_own_origin_reads(hub, token):
    node = connected(hub, "w1")
    revoked = hub("token", "create", "--viewer")["token"]
    open_view = watch(hub, revoked)
    assert open_view.receive()["nodes"][0]["name"] == "w1"
    hub("token", "revoke", revoked)
    expired = hub("token", "create", "--viewer", "--ttl=1ms")["token"]
    joins = hub("token", "create", "--worker")["token"]
    for wrong in ("", revoked, expired, joins, node.credential, token[:-1]):
        for route in ROUTES:
            assert hub.get(route, bearer(wrong)).refusal() == (401, "unauthorized"), route
        with pytest.raises(Closed, match="401"):
            watch(hub, wrong)
    own = f"https://127.0.0.1:{hub.port}"
    for route in ["/", *ROUTES]:
        assert hub.get(route, bearer(token) | {"Origin": own}).status == 200
        for origin in ("https://elsewhere.test", "null", own + "0"):
            assert hub.get(route, bearer(token) | {"Origin": origin}).status == 403
    with pytest.raises(Closed, match="403"):
        watch(hub, token, "https://elsewhere.test")
    with pytest.raises(Closed, match="no longer valid"):
        for _ in range(5):
            open_view.receive()
    for only_reports in ("true", "false"):
        answer = AgentStandIn(hub, "w2").ask_to_enrol(token, X_Drover_Report_Only=only_reports)
        assert answer.refusal() == (401, "enroll.token-rejected")


def test_the_api_groups_causes_and_follows_chains(hub, token):
    stalled_fleet(hub)

    def get(path: str):
        return hub.get(path, bearer(token))

    overview = get("/v1/overview").json()
    counts = {"stalled": 2, "offline": 1, "waiting": 2, "working": 1, "ready": 0}
    assert overview["standings"] == counts
    assert [(c["id"], c["nodes"], c["waiting"]) for c in overview["causes"]] == [
        ("kubelet.bad-flag", ["s1", "edge/r1"], ["w1", "w2"]),
        ("offline", ["edge/gone"], []),
    ]
    assert get("/v1/nodes").json() == hub("nodes")
    assert get("/v1/nodes/edge%2Fr1").json()["root_cause"] == "kubelet.bad-flag"
    assert get("/v1/nodes/s1").json()["output"][0]["text"].startswith("printed")
    assert (get("/v1/nodes/nobody").status, get("/v1/events?after=x").status) == (404, 400)
    page = get("/v1/events?node=s1").json()
    assert page["events"] == hub.events("s1")
    assert get(f"/v1/events?node=s1&after={page['next']}").json()["events"] == []


def test_metrics_parse(hub, token):
    nodes = stalled_fleet(hub)
    nodes["r2"].emit("stage", stage='odd "stage" \\\n')
    nodes["r2"].settle()
    text = hub.get("/metrics", bearer(token)).body.decode()
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
    stalled = {s.labels["node"]: s.labels["code"] for s in samples if s.name.endswith("_stalled")}
    assert stalled == {"s1": "kubelet.bad-flag", "r1": "kubelet.bad-flag"}
    assert sum(s.value for s in samples if s.name == "drover_nodes") == len(nodes)
    assert 'odd "stage" \\' in {s.labels.get("stage") for s in samples}
    values = {s.name: s.value for s in samples}
    assert values["drover_hub_events_total"] == len(hub.events())
    # The released counts have the released labels, so their series are not split.
    assert {frozenset(s.labels) for s in samples if s.name == "drover_nodes"} == {
        frozenset({"cluster", "stage", "standing"})
    }


def test_the_terminal_shows_causes_first_and_only_text(site, hub):
    nodes = stalled_fleet(hub)
    names = [line.split()[1] for line in hub.run("nodes").stdout.splitlines()[1:]]
    assert names == ["s1", "edge/r1", "edge/gone", "w1", "w2", "edge/r2"]
    shown = hub.run("node", "show", "s1").stdout
    assert re.search(r"Take it out.*download rke2.*refused.*Recent output.*printed", shown, re.S)
    assert "\x1b" not in shown

    command = "stty cols 120 rows 30; " + shlex.join(map(str, hub.words("nodes", "--watch")))
    screen = site.spawn(["script", "-qfc", command, "/dev/null"], env={"TERM": "xterm"})
    screen.wait_for_output(
        r"(?s)Cluster edge:.*2 stalled.*Holds up: w1, w2.*Take it out.*r2[^\n]*█████·····"
    )
    nodes["r2"].emit("stage", stage="ready")
    screen.wait_for_output("1 ready")
    assert "\x1b]" not in screen.output() and "\x07" not in screen.output()


def test_the_table_leads_with_the_standing(hub):
    *_, third, worker = observed_cluster(hub)
    observe(worker, cordoned=True, runtime_version="v1.33.5+rke2r1")
    third.socket.close()
    wait_for(lambda: not hub.nodes()["s3"]["online"], 10, "a node to be offline")
    header, dead, first, _, cordoned = hub.run("nodes").stdout.splitlines()
    assert header.split() == ["STANDING", "NAME", "ROLES", "VERSION", "STAGE", "FOR", "STATUS"]
    assert re.fullmatch(r"offline +s3 .* offline for \d+m?s", dead) and "ready" not in dead
    assert re.match(r"ready +s1 +etcd,controlplane +v1.34.3\+rke2r1 ", first)
    assert re.fullmatch(r"ready +w1 +worker +v1.33.5\+rke2r1 .* cordoned", cordoned)


def test_nodes_share_a_cause_only_where_they_share_its_remedy(hub, token):
    findings = {"a": bad_flag("a", "max-pod"), "b": bad_flag("b", "evict")}
    findings |= {"c": bad_flag("c", "evict"), "d": bad_flag("d", "evict", "k3s.service")}
    findings |= {"old": BAD_FLAG, "older": BAD_FLAG | {"remedy": "Take another out."}}
    for name, finding in findings.items():
        node = reporting(hub, name)
        node.emit("finding", **finding)
        node.settle()
    causes = hub.get("/v1/overview", bearer(token)).json()["causes"]
    grouped = [[name.removeprefix("edge/") for name in cause["nodes"]] for cause in causes]
    assert grouped == [["b", "c"], ["a"], ["d"], ["old"], ["older"]]
    rows = [line.split()[1] for line in hub.run("nodes").stdout.splitlines()[1:]]
    assert rows == [name for cause in causes for name in cause["nodes"]]
    assert "Remedy for edge/b: Drain" in hub.run("wait", "--timeout=0", check=False).stdout


def test_the_watch_says_each_thing_once(site, hub):
    log = site.spawn(hub.words("nodes", "--watch"))
    first = connected(hub, "s1", "etcd controlplane")
    log.wait_for_output("s1 waiting-for-plan")
    first.take_plan()
    second = connected(hub, "s2", "etcd controlplane")
    log.wait_for_output("s2 .*Waiting for s1")
    first.emit("stage", stage="starting")
    for probe in ("etcd", "kubelet", "kube-apiserver"):
        first.emit("probe", probe=probe, healthy=False)
    for restarts in range(3):
        shifted = {"summary": f"It exits, {restarts} times.", "evidence": [{"text": str(restarts)}]}
        first.emit("finding", **BAD_FLAG | shifted)
    first.emit("resolved", id=BAD_FLAG["code"])
    first.report()
    second.take_plan()
    hub.finding("s2", "cluster.no-workers")
    connected(hub, "w1")
    log.wait_for_output("Resolved cluster.no-workers")
    log.wait_for_output("Cluster: API servers 1/1")
    said = log.output()
    for words in ("s1 starting", "It exits", "Resolved kubelet", "No worker", "Resolved cluster"):
        assert said.count(words) == 1, (words, said)
    for words in ("waiting-turn", "waiting for probes", "offline", "enrolling", "unknown;"):
        assert words not in said, said


def test_the_watch_names_only_slow_steps_and_a_halt_once(site, hub):
    server, worker = build(hub, 1, 1)
    log = site.spawn(hub.words("nodes", "--watch"))
    log.wait_for_output("Cluster: API servers 1/1")
    hub.apply(with_pods(site, 50))
    server.take_plan()
    server.emit("stage", stage="applying", detail="attempt 1")
    server.emit("step", step="files", state="running")
    server.emit("step", step="files", state="done")
    server.emit("step", step="download", name="rke2", state="running", done=6, total=10)
    log.wait_for_output("s1 applying: download rke2 50%")
    probe = {"code": "probe.failing", "severity": "blocking", "remedy": "Read its log."}
    server.emit("finding", **BAD_FLAG)
    server.emit("finding", caused_by=BAD_FLAG["code"], **probe)
    log.wait_for_output("Attention: .* at s1: kubelet.bad-flag")
    server.emit("finding", **BAD_FLAG | {"summary": "It exits again."})
    log.wait_for_output("w1 .*halted")

    # A symptom that outlasts its cause is a cause, whose remedy has not been shown yet.
    server.emit("finding", **probe)
    server.emit("resolved", id=BAD_FLAG["code"])
    log.wait_for_output("Blocked by probe.failing.*\n  Remedy: Read its log.")
    server.emit("resolved", id="probe.failing")
    server.report()
    worker.come_up()
    log.wait_for_output(r"operation \d+ has ended")
    for told in (log.output(), hub.run("events").stdout):
        assert told.count("Symptom of kubelet.bad-flag: probe.failing") == 1, told
    said = log.output()
    assert said.count("at s1: kubelet.bad-flag") == 1, said
    assert not re.search("attempt 1|files|exits again", said), said


def test_stored_events_repeat_no_finding_but_in_json(hub):
    node = reporting(hub, "r1")
    for count in range(3):
        node.emit("finding", **BAD_FLAG | {"evidence": [{"text": f"line {count}"}]})
    node.settle()
    assert hub.run("events").stdout.count("Blocked by") == 1
    assert [event["type"] for event in hub.events()].count("finding") == 3


def test_a_wait_is_shown_as_no_fault(hub):
    _nodes = connected(hub, "s1", ALL_ROLES), connected(hub, "w1")
    hub.finding("w1", "cluster.waiting-turn")
    assert re.search(r"(?m)^waiting +w1 .*  Waiting for s1", hub.run("nodes").stdout)
    assert "\nNote cluster.waiting-turn: Waiting for s1" in hub.run("node", "show", "w1").stdout


def test_wait_ends_when_nodes_are_ready_or_says_why_not(site, hub):
    assert hub.run("wait", "--timeout=0", check=False).returncode == 3
    waiting = site.spawn(hub.words("wait", "--timeout=60s"))
    waiting.wait_for_output("0 enrolled")
    hub.process.kill()
    waiting.wait_for_output("no hub is serving")
    hub.start()
    server, worker = connected(hub, "s1", ALL_ROLES), connected(hub, "w1")
    server.emit("finding", **BAD_FLAG)
    hub.finding("w1", "cluster.waiting-turn", "kubelet.bad-flag")
    late = hub.run("wait", "--timeout=100ms", check=False)
    assert late.returncode == 3
    assert re.search(r"kubelet.bad-flag: s1\n.*\n.*Holds up: w1\n.*Take it out", late.stdout)
    late = json.loads(hub.run("wait", "--timeout=0", "--json", check=False).stdout)
    assert (late["ready"], late["needed"], late["causes"][0]["waiting"]) == (0, 2, ["w1"])

    server.emit("resolved", id="kubelet.bad-flag")
    become_ready(server)
    assert hub("wait", "--nodes=1", "--timeout=10s")["ready"] == 1
    waiting.wait_for_output("1 ready, 2 needed")
    become_ready(worker)
    assert waiting.wait() == 0
    hub.apply(paper_cluster(site, machineGlobalConfig={"kubelet-arg": ["max-pods=99"]}))
    assert hub.run("wait", "--timeout=0", check=False).returncode == 3


def test_a_slow_viewer_and_a_flooding_node_hold_up_nobody(hub, token):
    flooding, quiet = reporting(hub, "loud"), reporting(hub, "quiet")
    slow, quick = watch(hub, token), watch(hub, token)

    def read_until(view, words: str) -> None:
        while words not in json.dumps(view.receive()):
            pass

    # Far more than the sockets hold of what the slow viewer does not read.
    flooding.emit("finding", **BAD_FLAG | {"remedy": "x" * 200_000})
    for number in range(30):
        flooding.emit("step", step="image", name=f"round {number}.", state="running")
        read_until(quick, f"round {number}.")
    flooding.emit("resolved", id=BAD_FLAG["code"])
    for _ in range(3000):
        flooding.emit("probe", probe="p", healthy=False)
    quiet.emit("stage", stage="ready")
    quiet.settle()
    read_until(quick, '"stage": "ready"')
    assert hub.nodes()["loud"]["online"]
    assert len(hub.events("loud")) < flooding.seq, "the quiet node waited for the whole flood"
    hub("node", "remove", "loud")
    read_until(slow, '"removed": true')


@pytest.mark.slow
def test_a_node_that_goes_silent_is_offline_within_45_seconds(hub):
    node = reporting(hub, "r1")
    node.emit("finding", **BAD_FLAG)
    node.settle()
    wait_for(lambda: not hub.nodes()["r1"]["online"], 45, "the node to be offline")
    assert re.search(r"offline for \d+s; kubelet.bad-flag", hub.run("nodes").stdout)
