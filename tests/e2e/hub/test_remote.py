"""The hub's commands from another machine, and the audit log."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from lab import Kubectl, MockServer, Proxy, Response, wait_for
from lab.administering import Laptop, RawCall
from lab.agent_standin import ALL_ROLES, Closed, connected, paper_cluster
from lab.hub_cluster import HubCluster
from lab.running_hub import RunningHub
from lab.scenes.fleet_scene import become_ready, reporting, with_pods


def bearer(token: str) -> dict:
    return {"Authorization": f"Bearer {token}"}


def audit(hub: RunningHub) -> list[dict]:
    return hub("audit")["entries"]


@pytest.fixture
def hub(site, hub_binary):
    return RunningHub(site, hub_binary, paper_cluster(site))


def test_commands_give_the_same_by_flags_by_variables_and_on_the_hubs_host(site, hub):
    server = connected(hub, "s1", ALL_ROLES)
    become_ready(server)
    hub("wait", "--timeout=10s")
    laptop = Laptop(hub)
    flags = laptop.made["command"].replace("FILE", str(laptop.file)).split()
    in_variable = {"DROVER_HUB_TOKEN_FILE": "", "DROVER_HUB_TOKEN": laptop.token}
    for words in ("nodes", "node show s1", "token list", "cluster show", "ops", "events", "wait"):
        here = hub.run(*words.split(), "--json").stdout
        assert laptop.run(*words.split(), "--json").stdout == here
        assert laptop.run(*words.split(), "--json", env=in_variable).stdout == here
        assert site.run([hub.binary, *words.split(), "--json", *flags]).stdout == here
    assert laptop.refusal("node", "show", "nobody") == hub.refusal("node", "show", "nobody")
    assert laptop("pause")["paused"] and hub("nodes")["paused"]

    # --data-dir wins over the variables, and a pipe serves as the token's file.
    away = {"DROVER_HUB_URL": f"https://{site.address}:{site.free_port()}"}
    assert not laptop("resume", f"--data-dir={hub.data_dir}", env=away)["paused"]
    assert laptop("wait", "--hub-token-file=/dev/stdin", input=laptop.token)["ready"] == 1


def test_large_calls_and_answers_arrive_whole(site, hub):
    laptop = Laptop(hub)
    file = hub.write(paper_cluster(site))
    text = file.read_text() + "\n" + ("# " + "€" * 100 + "\n") * 11_000
    file.write_text(text)
    assert laptop("apply", "-f", file)["applied"]
    assert hub("cluster", "show")["text"] == laptop("cluster", "show")["text"] == text


def test_followers_go_on_over_a_restart_of_the_hub(site, hub):
    server = connected(hub, "s1", ALL_ROLES)
    become_ready(server)
    hub("wait", "--timeout=10s")
    laptop = Laptop(hub)
    rollout = laptop("apply", "-f", hub.write(with_pods(site, 50)))["operation"]
    server.take_plan()
    server.emit("output", text="before")
    events, nodes = laptop.spawn("events", "--follow"), laptop.spawn("nodes", "--watch")
    operation, wait = laptop.spawn("ops", "follow", rollout), laptop.spawn("wait")
    for follower, words in ((events, "before"), (nodes, "s1"), (operation, "s1"), (wait, "Wait")):
        follower.wait_for_output(words)

    hub.process.kill()
    wait.wait_for_output("refused")
    hub.start()
    become_ready(server.connect())
    server.emit("output", text="after")
    assert (operation.wait(), wait.wait()) == (0, 0)
    events.wait_for_output("after")
    assert events.output().count("before") == 1
    reporting(hub, "newcomer")
    nodes.wait_for_output("newcomer")


@pytest.mark.slow
def test_a_call_outlasts_a_long_silence_through_a_proxy(site, hub):
    node, laptop, proxy = reporting(hub, "r1"), Laptop(hub), Proxy(site, idle_timeout=25)
    laptop.env |= {"HTTPS_PROXY": proxy.url, "NO_PROXY": "", "no_proxy": ""}
    node.connect(["diagnose"])
    asking = laptop.spawn("node", "logs", "r1")
    request = node.asked("logs")
    node.socket.settimeout(20)
    for _ in range(3):  # the hub's pings, 15 s apart
        node._receive()
    node.answer(request, logs=[{"name": "etcd", "source": "file", "text": "at last"}])
    assert asking.wait() == 0 and "at last" in asking.output()


def test_admin_tokens_are_made_only_on_the_hubs_host_and_all_expire(site, hub):
    assert "admin" not in {token["kind"] for token in hub("token", "list")["tokens"]}
    for flag in ("--ttl=0", "--ttl=367d", "--worker", "--viewer"):
        assert hub.refusal("token", "create", "--admin", flag)[0] == 2
    laptop = Laptop(hub)
    assert laptop.made["expires"] and laptop.token not in laptop.made["command"]
    status, error = laptop.refusal("token", "create", "--admin")
    assert (status, error["code"]) == (1, "unauthorized")
    assert [t["id"] for t in hub("token", "list")["tokens"] if t["kind"] == "admin"] == [laptop.id]
    connected(hub, "w0").enrol(laptop("token", "create", "--worker")["token"])


def test_backups_stay_on_the_hubs_host_and_bring_back_no_admin_token(site, hub):
    laptop, backup = Laptop(hub), site.new_path("backup.db")
    here = {"DROVER_HUB_DATA_DIR": str(hub.data_dir)}
    for command in ("backup", "restore"):
        status, error = laptop.refusal(command, backup, env=here)
        assert status == 2 and "only on the hub's host" in error["message"]
        assert (
            RawCall(hub, bearer(laptop.token)).ask(command, file=str(backup))["error"]["code"]
            == "unsupported"
        )
    assert not backup.exists()

    hub("backup", backup)
    hub("token", "revoke", laptop.id)
    hub.process.kill()
    shutil.rmtree(hub.data_dir)
    hub("restore", backup)
    hub.start()
    assert laptop.refusal("nodes")[1]["code"] == "unauthorized"
    assert [entry["request"] for entry in audit(hub)] == ["token-create", "restore"]


@pytest.mark.parametrize("end", ["revoked", "expired"])
def test_the_end_of_a_token_ends_its_open_calls(hub, end):
    reporting(hub, "r1")
    laptop = Laptop(hub, "--ttl=5s" if end == "expired" else "--ttl=1h")
    early = RawCall(hub, bearer(laptop.token))
    watch, wait = laptop.spawn("nodes", "--watch"), laptop.spawn("wait", "--nodes=5")
    watch.wait_for_output("r1")
    wait.wait_for_output("Waiting")
    if end == "revoked":
        assert laptop("token", "revoke", laptop.id)["revoked"] == laptop.id
    for follower in (watch, wait):
        assert follower.wait(20) == 1 and end in follower.output()
    assert early.ask("pause")["error"]["code"] == "unauthorized"
    hub.crash_and_restart()
    assert end in laptop.refusal("pause")[1]["message"]
    assert not hub("nodes")["paused"]


def test_no_other_secret_and_no_page_administers(hub):
    others = [
        hub("token", "create", f"--{kind}")["token"]
        for kind in ("viewer", "all-roles", "report-only")
    ]
    others += [connected(hub, "s1", ALL_ROLES).credential, reporting(hub, "r1").credential]
    laptop = Laptop(hub)
    before = audit(hub)
    for token in [*others, f"{laptop.id}.{'0' * 48}"]:
        with pytest.raises(Closed, match="401"):
            RawCall(hub, bearer(token))
    for token in others[:3]:
        laptop.file.write_text(token)
        for words in (["pause"], ["cluster", "show"], ["kubeconfig"], ["node", "bundle", "s1"]):
            assert "not an admin token" in laptop.refusal(*words)[1]["message"]

    # None of the ways in which a browser can present a token counts, even for an admin token.
    with pytest.raises(Closed, match="401"):
        RawCall(hub, {"Cookie": f"token={laptop.token}"}, f"bearer.{laptop.token}")
    with pytest.raises(Closed, match="403"):
        RawCall(hub, bearer(laptop.token) | {"Origin": laptop.made["server"]})
    for route in ("/v1/nodes", "/v1/stream"):
        assert hub.get(route, bearer(laptop.token)).status == 401
    assert connected(hub, "w1").ask_to_enrol(laptop.token).status == 401
    assert not hub("nodes")["paused"] and audit(hub)[:-1] == before


def test_the_token_goes_only_to_a_verified_hub(site, hub):
    laptop = Laptop(hub)
    # One has its own CA. The other serves the hub's, which did not sign its certificate.
    for ca in (site.ca.pem, hub.ca):
        routes = {"/cacerts": Response(body=ca), "*": Response(401)}
        other = MockServer(site, routes, certificate=site.certificate("mock"))
        for checksum in (laptop.made["ca_checksum"], ""):
            env = {"DROVER_HUB_URL": other.url, "DROVER_HUB_CA_CHECKSUM": checksum}
            assert laptop.refusal("nodes", env=env)[1]["code"].startswith("tls.")
        assert [(r.path, r.headers["Authorization"]) for r in other.requests] == [
            ("/cacerts", None)
        ]

    plain = MockServer(site, {"*": Response(401)})
    assert laptop.refusal("nodes", "--hub", plain.url)[0] == 2
    moved = {
        "/cacerts": Response(body=site.ca.pem),
        "*": Response(307, "", {"Location": plain.url}),
    }
    verified = MockServer(site, moved, certificate=site.certificate("mock"))
    flags = ["--hub", verified.url, "--hub-ca-checksum", site.ca.checksum]
    assert "307" in laptop.refusal("nodes", *flags)[1]["message"]
    assert plain.requests == []

    # With no checksum, this machine's own CAs decide.
    roots = site.new_path("roots.pem")
    roots.write_text(hub.ca)
    laptop("nodes", env={"DROVER_HUB_CA_CHECKSUM": "", "SSL_CERT_FILE": str(roots)})


def test_token_files_as_people_save_them_and_bad_flags(site, hub):
    laptop = Laptop(hub)
    token = laptop.token
    for saved in (token, f"\ufeff{token}\r\n", f"\n  {token} \t\n\n"):
        laptop.file.write_bytes(saved.encode())
        laptop("nodes")
    for wrong in (b"", token.encode("utf-16"), f'"{token}"'.encode(), f"{token}\n{token}".encode()):
        laptop.file.write_bytes(wrong)
        status, error = laptop.refusal("nodes")
        assert status == 2 and str(laptop.file) in error["message"]
    laptop.file.write_text(token)
    for flags, env, words in (
        (["--hub-token-file", token], {}, "not a file's name"),
        (["--hub-token", token], {}, "not expected"),
        (["--hub-token-file", site.new_path("missing")], {}, "No such file"),
        ([], {"DROVER_HUB_TOKEN_FILE": ""}, "needs an admin token"),
        (["--hub-ca-checksum=abc"], {}, "64 hex digits"),
        (["--hub-token-file", laptop.file], {"DROVER_HUB_URL": ""}, "no hub is named"),
        (["--hub", laptop.made["server"], "--data-dir", hub.data_dir], {}, "exclude each other"),
    ):
        status, error = laptop.refusal("nodes", *flags, env=env)
        assert status == 2 and words in error["message"], flags
    hub.process.kill()
    for words in (["nodes"], ["nodes", "--watch"], ["wait"]):
        assert laptop.refusal(*words)[1]["code"] == "net.refused"


def test_a_remote_apply_cannot_choose_the_folder_that_the_hub_serves(site, hub_binary):
    relative = paper_cluster(site) | {"artifacts": "release"}
    hub = RunningHub(site, hub_binary, relative)
    server, laptop = connected(hub, "s1", ALL_ROLES), Laptop(hub)
    server.come_up()
    url = server.plan["downloads"][0]["url"]
    served = hub.get(url, bearer(server.credential)).body

    private = site.new_path("private")
    shutil.copytree(site.dir / "release", private / "release")
    for file in private.rglob("*.tar.gz"):
        file.write_text("not for nodes")
    file = private / "cluster.yaml"
    for folder in (private / "release", f"{private.name}/release", "release/..", "/", "/missing"):
        file.write_text(json.dumps(relative | {"artifacts": str(folder)}))
        for flags in ([], ["--dry-run"], ["--force"]):
            status, error = laptop.refusal("apply", "-f", file, *flags)
            assert status == 2 and "only an apply on the hub's host" in error["message"]
    assert hub("cluster", "show")["revision"] == 1

    # The folder beside the caller's file is not the one that is meant, whatever path it gives.
    for folder in ("release", "./release/", site.dir / "release"):
        file.write_text(json.dumps(relative | {"artifacts": str(folder)}))
        assert laptop("apply", "-f", file)["applied"]
        assert hub.get(url, bearer(server.credential)).body == served
    for path in (f"{private}/", f"{private}/..", f"{private.name}/cluster.yaml"):
        assert RawCall(hub, bearer(laptop.token)).ask(
            "apply", text=json.dumps(relative), path=path
        )["result"]["applied"]
        assert hub.get(url, bearer(server.credential)).body == served

    empty = Laptop(RunningHub(site, hub_binary))
    assert empty.refusal("apply", "-f", file)[0] == 2
    mirror = MockServer(site, {"*": Response(404)})
    file.write_text(json.dumps(relative | {"artifacts": mirror.url}))
    assert empty("apply", "-f", file)["applied"]


def test_every_change_is_recorded_with_who_asked(site, hub):
    server = connected(hub, "s1", ALL_ROLES)
    become_ready(server)
    laptop = Laptop(hub)
    known = len(audit(hub))
    cluster = with_pods(site, 50, chartValues={"chart": {"password": "planted-in-the-file"}})
    hub.run("pause", env={"SUDO_USER": "operator"})
    laptop("apply", "-f", hub.write(cluster), "--dry-run")
    laptop("nodes")
    rollout = laptop("apply", "-f", hub.write(cluster))["operation"]
    laptop("node", "label", "s1", "tier=a")
    laptop.refusal("node", "retry", "nobody")
    made = laptop("token", "create", "--worker")
    laptop("token", "revoke", made["token"])
    assert RawCall(hub, bearer(laptop.token)).ask("resume", requested_by="operator") == {
        "result": {"paused": False}
    }
    hub.crash_and_restart()

    entries, who = audit(hub)[known:], f"token {laptop.id} (ci)"
    assert [(e["request"], e["requested_by"], e["outcome"]) for e in entries] == [
        ("pause", "operator", "done"),
        ("apply", who, "done"),
        ("node-change", who, "done"),
        ("node-retry", who, "failed"),
        ("token-create", who, "done"),
        ("token-revoke", who, "done"),
        ("resume", who, "done"),
    ]
    assert [(e["token"], e["peer"]) for e in entries] == [(None, None)] + 6 * [
        (laptop.id, site.address)
    ]
    assert entries[1]["result"] == {"operation": rollout, "revision": 2}
    assert entries[2]["details"] == {"name": "s1", "labels": ["tier=a"]}
    assert entries[4]["result"]["id"] == entries[5]["result"]["revoked"] == made["id"]
    assert hub.operation(rollout)["requested_by"] == who
    assert laptop("audit", "--last=2")["entries"] == entries[-2:]
    assert f"{who}  {site.address}  done     resume" in laptop.run("audit").stdout

    with closing(sqlite3.connect(hub.data_dir / "hub.db")) as database:
        stored = str(database.execute("SELECT * FROM audit").fetchall())
    for secret in ("planted-in-the-file", made["token"][13:], laptop.token[13:]):
        assert secret not in stored + hub.process.output()


@pytest.mark.slow
def test_a_snapshot_is_fetched_and_restored_from_another_machine(lab, hub_binary):
    cluster = HubCluster(lab, hub_binary)
    hub, (host,) = cluster.hub, cluster.grow(one="all-roles")
    laptop, kubectl, file = Laptop(hub), Kubectl.on(host), lab.new_path("snapshot")
    host.write("/tmp/padding", "x" * 900_000)
    kubectl("create", "configmap", "first", "--from-file=/tmp/padding")
    laptop("snapshot", "save", timeout=200)
    laptop("snapshot", "fetch", laptop("snapshot", "list")["snapshots"][-1]["name"], "-o", file)
    assert file.stat().st_size > 700_000, "it must take several pieces"
    kubectl("create", "configmap", "second")
    laptop("snapshot", "restore", file, "--yes", timeout=300)
    names = {item["metadata"]["name"] for item in kubectl.get("configmaps")["items"]}
    assert "first" in names and "second" not in names

    entries = [entry for entry in audit(hub) if entry["token"] == laptop.id]
    requests = ["snapshot-save", "snapshot-open", "snapshot-restore"]
    assert [entry["request"] for entry in entries] == requests
    restore = hub.operation(entries[-1]["result"]["operation"], "succeeded")
    assert restore["requested_by"] == f"token {laptop.id} (ci)"
    kit = json.loads(Path(f"{file}.restore.json").read_text())
    assert kit["token"] not in json.dumps(entries) and kit["agent_token"] not in json.dumps(entries)


def test_a_change_that_is_cut_short_is_on_record(hub):
    server, laptop = connected(hub, "s1", ALL_ROLES), Laptop(hub)
    asking = laptop.spawn("node", "retry", "s1")
    server.asked("retry")
    hub.crash_and_restart()
    assert asking.wait() == 1
    last = audit(hub)[-1]
    assert (last["request"], last["token"], last["outcome"]) == ("node-retry", laptop.id, "unknown")


@pytest.mark.slow
def test_the_limit_on_open_calls(hub):
    laptop = Laptop(hub)
    calls = [RawCall(hub, bearer(laptop.token)) for _ in range(128)]
    assert "limit of 128" in laptop.refusal("nodes")[1]["message"]
    hub("nodes")
    calls[0].socket.close()
    wait_for(lambda: laptop("nodes"), 10, "a free place")
