"""What each caller of a hub can and cannot do."""

import base64
import json
import sqlite3
from contextlib import closing

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from lab import wait_for
from lab.agent_standin import ALL_ROLES, AgentStandIn, Closed, connected, paper_cluster
from lab.running_hub import RunningHub
from lab.scenes.fleet_scene import BAD_FLAG, reporting

SERVER_LABELS = "rke.cattle.io/etcd-role=true,rke.cattle.io/control-plane-role=true"
ODD = "a\"b'); DROP TABLE nodes; --\\<i>"


def for_role(role: str, config: dict) -> dict:
    selector = {"matchLabels": {f"rke.cattle.io/{role}-role": "true"}}
    return {"machineLabelSelector": selector, "config": config}


@pytest.fixture
def hub(site, hub_binary):
    """All that is for servers alone has "servers-only" in it."""
    cloud = {"cloud-provider-name": "external", "cloud-provider-config": "key: servers-only-cloud"}
    cluster = paper_cluster(
        site,
        etcd={"s3": {"bucket": "b", "accessKey": "a", "secretKey": "servers-only-s3"}},
        chartValues={"cloud": {"password": "servers-only-chart"}},
        machineGlobalConfig={"kube-apiserver-arg": ["oidc-client-id=servers-only-argument"]},
        machineSelectorConfig=[
            for_role("control-plane", cloud),
            for_role("etcd", {"etcd-extra-env": ["KEY=servers-only-variable"]}),
        ],
    )
    return RunningHub(site, hub_binary, cluster)


def bearer(secret: str) -> dict:
    return {"Authorization": f"Bearer {secret}"}


def text_of(plan: dict) -> str:
    contents = [base64.b64decode(file.get("content", "")).decode() for file in plan["files"]]
    return "\n".join([json.dumps(plan), *contents])


def test_each_route_opens_only_to_its_own_kind_of_secret(hub):
    server = connected(hub, "s1", ALL_ROLES)
    server_token = server.come_up()["token"]
    made = {kind: hub("token", "create", f"--{kind}") for kind in ("all-roles", "report-only")}
    callers = {kind: each["token"] for kind, each in made.items()}
    callers |= {"viewer": hub("token", "create", "--viewer")["token"], "nobody": ""}
    callers |= {"server": server.credential, "worker": connected(hub, "w1").credential}
    callers |= {"reporter": reporting(hub, "r1").credential}
    nodes = {"server", "worker", "reporter"}
    public = ["/", "/page/page.js", "/cacerts", "/healthz", "/install.sh"]
    public += ["/v1/id", "/bin/SHA256SUMS"]
    routes = {route: set(callers) for route in public}
    routes |= {f"/v1/{name}": {"viewer"} for name in ("nodes", "nodes/s1", "overview", "events")}
    routes |= {"/v1/watch": {"viewer"}, "/metrics": {"viewer"}}
    routes |= {"/v1/stream": nodes, server.plan["downloads"][0]["url"]: nodes}
    routes |= {"/v3/connect/agent": set(made)}
    applying = AgentStandIn(hub, "r2", X_Drover_Report_Only="true").headers
    for route, allowed in routes.items():
        answers = {name: hub.get(route, applying | bearer(each)) for name, each in callers.items()}
        assert {name for name, answer in answers.items() if answer.status != 401} == allowed, route
        assert 404 not in {answer.status for answer in answers.values()}, route
        shown = b"".join(answer.body for answer in answers.values()).decode()
        secrets = [secret.split(".")[1] for secret in callers.values() if secret]
        for secret in [server_token, "servers-only", "PRIVATE KEY", *secrets]:
            assert secret not in shown, route
    for route in ("/hub.db", "/bin/../hub.db", "/page/../hub.db", "/bin/drover-hub"):
        assert hub.get(route, bearer(callers["viewer"])).status in (400, 404), route


def test_a_workers_token_gets_no_server_secret_whatever_it_claims(hub):
    server = connected(hub, "s1", ALL_ROLES)
    server_token = server.come_up()["token"]
    for kind in ("s3", "chart", "argument", "cloud", "variable"):
        assert f"servers-only-{kind}" in text_of(server.plan)

    token = hub("token", "create", "--worker")["token"]
    labelled = AgentStandIn(hub, "w1", X_Cattle_Labels=SERVER_LABELS).enrol(token).connect()
    for role in ("Etcd", "Control_Plane"):
        for asking in (labelled, AgentStandIn(hub, "new")):
            answer = asking.ask_to_enrol(token, **{f"X_Cattle_Role_{role}": "true"})
            assert answer.refusal() == (401, "enroll.token-rejected")
    for claim in ({"X_Drover_Hostname": "s1"}, {"X_Cattle_Id": server.headers["X-Cattle-Id"]}):
        assert AgentStandIn(hub, "new").ask_to_enrol(token, **claim).status == 409

    # A host that only reports may name any roles, and cannot keep them when it asks for a plan.
    turncoat = AgentStandIn(hub, "w2", ALL_ROLES, X_Drover_Report_Only="true").enrol(token)
    del turncoat.headers["X-Drover-Report-Only"]
    assert turncoat.ask_to_enrol(token).refusal() == (401, "enroll.token-rejected")
    turncoat.headers |= {"X-Cattle-Role-Etcd": "false", "X-Cattle-Role-Control-Plane": "false"}
    for worker in (labelled, turncoat.enrol(token).connect()):
        worker.take_plan()
        assert worker.plan["runtime"]["type"] == "agent"
        assert "servers-only" not in text_of(worker.plan)
        assert server_token not in text_of(worker.plan)


def test_a_node_neither_reads_anothers_plan_nor_posts_as_it(hub):
    server = connected(hub, "s1", ALL_ROLES)
    server.come_up()
    server.emit("stage", stage="ready")
    server.settle()
    before = hub("node", "show", "s1"), hub.events("s1")

    worker = AgentStandIn(hub, "w1").enrol(hub("token", "create", "--worker")["token"])
    own = worker.credential
    worker.credential = f"{server.credential.split('.')[0]}.{own.split('.')[1]}"
    with pytest.raises(Closed, match="401"):
        worker.open()

    # With its own credential it says all that the server would, in the server's name and epoch.
    worker.credential, worker.name, worker.epoch = own, "s1", server.epoch
    worker.state = server.state | {"node": "s1"}
    worker.connect().take_plan()
    assert worker.plan["runtime"]["type"] == "agent"
    delivery = {"plan": server.state["plan"], "delivery": server.offer["delivery"]}
    worker.send(type="result", outcome="failed", **delivery)
    worker.send(type="plan", plan="{}", delivery="another")
    worker.send(type="request", id="1", method="kubeconfig", params={})
    worker.emit("finding", **BAD_FLAG)
    assert not {"reply", "plan"} & set(worker.settle())
    assert {event["node"] for event in hub.events("w1")} == {"w1"}
    assert hub.nodes()["w1"]["root_cause"] == "kubelet.bad-flag"
    assert hub("node", "show", "w1")["result"]["outcome"] == "running"
    after = hub("node", "show", "s1")
    for key in ("online", "stage", "root_cause", "result", "delivery"):
        assert after[key] == before[0][key], key
    assert hub.events("s1") == before[1]
    assert "plan" not in server.settle()


def test_only_the_server_that_was_asked_can_answer_for_the_cluster(site, hub):
    claims = {"X_Drover_Report_Only": "true"}
    others = [connected(hub, "r1", ALL_ROLES, **claims)]
    server = connected(hub, "s1", ALL_ROLES)
    server.come_up()
    others.append(connected(hub, "w1", X_Cattle_Labels=SERVER_LABELS))
    others[1].come_up()
    asking = site.spawn(hub.words("kubeconfig"))
    request = server.expect("request", lambda request: request["method"] == "kubeconfig")
    for other in others:
        other.send(type="reply", id=request["id"], result={"kubeconfig": "from: another"})
        assert "request" not in other.settle()
    server.send(type="reply", id=request["id"], result={"kubeconfig": "from: the server"})
    assert asking.wait() == 0
    assert "from: the server" in asking.output() and "another" not in asking.output()


@pytest.mark.parametrize("command", ["token revoke w1", "node remove w1 --force"])
def test_a_node_that_is_cut_off_loses_its_stream_and_the_files(hub, command):
    server = connected(hub, "s1", ALL_ROLES)
    server.come_up()
    worker = connected(hub, "w1")
    worker.take_plan()
    file = worker.plan["downloads"][0]["url"]
    assert hub.get(file, bearer(worker.credential)).status == 200
    server.socket.close()
    wait_for(lambda: not hub.nodes()["s1"]["online"], 30, "no server to ask for a drain")
    hub(*command.split())
    with pytest.raises(Closed, match="revoked|removed"):
        worker.expect("plan")
    assert hub.get(file, bearer(worker.credential)).status == 401
    with pytest.raises(Closed, match="401"):
        worker.open()


def test_names_labels_and_taints_are_refused_unless_kubernetes_takes_them(hub):
    connected(hub, "s1", ALL_ROLES)
    token = hub("token", "create", "--worker")["token"]
    for value in (ODD, "a\r\n b: c", "a\x9b2J"):
        for header, form in [
            ("X_Cattle_Node_Name", "{}"),
            ("X_Drover_Hostname", "{}"),
            ("X_Cattle_Labels", "a={}"),
            ("X_Cattle_Labels", "{}=a"),
            ("X_Cattle_Taints", "a={}:NoSchedule"),
        ]:
            answer = AgentStandIn(hub, "w1").ask_to_enrol(token, **{header: form.format(value)})
            assert answer.status == 400, (header, value)
    for value in (ODD, "a\ntoken: b", "a\x1b]0;title\x07"):
        for words in (["label", "s1", f"a={value}"], ["taint", "s1", f"a={value}:NoSchedule"]):
            result = hub.run("node", *words, check=False)
            assert result.returncode == 2 and not {"\x1b", "\x07"} & set(result.stderr)
    assert list(hub.nodes()) == ["s1"]
    shown = hub("node", "show", "s1")
    assert "a" not in shown["labels"] and not any("a=" in str(each) for each in shown["taints"])


def test_what_yaml_would_read_as_another_type_stays_text_in_a_plan(hub):
    odd = 'root-dir=/a "b"\ntoken: c # d'
    config = {"kubelet-arg": {"root-dir": odd.split("=")[1]}, "resolv-conf": "'\n- *a: &b"}
    hub.apply(paper_cluster(hub.site, machineGlobalConfig=config))
    node = connected(hub, "s1", ALL_ROLES, X_Cattle_Node_Name="1e3", X_Cattle_Labels="no=null")
    written = node.take_plan()
    assert (written["node-name"], written["node-label"]) == ("1e3", ["no=null"])
    assert (written["kubelet-arg"], written["resolv-conf"]) == ([odd], config["resolv-conf"])
    # Go's parser, unlike Python's, takes a plain 1e3 for a number.
    tree = yaml.compose(base64.b64decode(node.plan["files"][0]["content"]))
    assert {value.style for key, value in tree.value if key.value == "node-name"} == {'"'}


def test_free_text_stays_text_in_sql_metrics_the_log_and_the_terminal(hub):
    lines = f"{ODD}\r\nforged 1\n\x1b]0;title\x07\x9b"
    token = hub("token", "create", "--report-only", "--description", lines)["token"]
    claims = {"X_Drover_Report_Only": "true", "X_Drover_Cluster": ODD, "X_Cattle_Id": ODD}
    node = AgentStandIn(hub, "r1", **claims).enrol(token)
    node.epoch = lines
    node.connect().emit("stage", stage=lines, detail=lines, plan=lines)
    node.emit("step", step=lines, name=lines, state=lines, detail=lines)
    node.emit("probe", probe=lines, healthy=False, detail=lines)
    node.emit("output", name=lines, stream=lines, text=lines)
    node.emit("finding", **BAD_FLAG | {"code": lines, "subject": lines, "remedy": lines})
    node.settle()

    viewer = bearer(hub("token", "create", "--viewer")["token"])
    families = text_string_to_metric_families(hub.get("/metrics", viewer).body.decode())
    samples = [sample for family in families for sample in family.samples]
    assert all(sample.name.startswith("drover_") for sample in samples)
    [stalled] = [sample.labels for sample in samples if sample.name == "drover_node_stalled"]
    assert stalled["cluster"] == ODD and stalled["code"].startswith(f"{ODD} forged 1")

    watching = hub.site.spawn(hub.words("nodes", "--watch"))
    watching.wait_for_output("forged")
    commands = ("nodes", "node show r1", "events", "token list", "wait --timeout=0")
    shown = {words: hub.run(*words.split(), check=False, text=False) for words in commands}
    shown = {words: (each.stdout + each.stderr).decode() for words, each in shown.items()}
    for words, text in (shown | {"watch": watching.output(), "log": hub.process.output()}).items():
        assert not set("\x1b\x07\x9b\r") & set(text), words
    assert len(shown["nodes"].splitlines()) == 3 and ODD in shown["nodes"]
    assert "\nforged" not in shown["token list"] + hub.process.output()

    hub.crash_and_restart()
    assert (hub.nodes()["r1"]["cluster"], node.connect().welcome) == (ODD, node.seq)
    assert hub.events(f"{ODD}/r1")[0]["stage"] == lines
    with closing(sqlite3.connect(hub.data_dir / "hub.db")) as database:
        assert database.execute("SELECT count(*) FROM nodes").fetchone() == (1,)
