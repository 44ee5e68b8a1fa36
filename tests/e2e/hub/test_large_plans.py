"""Plans whose large files the hub holds once, and joins with each node's own part as it sends."""

import base64
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from lab.agent_standin import paper_cluster
from lab.certs import Authority
from lab.running_hub import RunningHub
from lab.scenes.fleet_scene import build


def with_bundle(site, bundle: str) -> dict:
    registries = {"configs": {"registry.example.com": {"caBundle": bundle}}}
    return paper_cluster(site, registries=registries, upgradeStrategy={"workerConcurrency": "0"})


def bundle_in(plan: dict) -> str:
    (file,) = [each for each in plan["files"] if each["path"].endswith("-ca.pem")]
    return base64.b64decode(file["content"]).decode()


def test_each_node_gets_its_whole_plan_from_one_stored_copy_and_after_a_restore(site, hub_binary):
    hub = RunningHub(site, hub_binary, paper_cluster(site))
    nodes = build(hub, 1, 2)
    bundle = Authority.create().pem * 150
    hub.apply(with_bundle(site, bundle))
    for node in nodes:
        assert node.come_up()["node-ip"] == [node.address]
        assert bundle_in(node.plan) == bundle
        assert hub("node", "show", node.name)["given_plan"] == node.state["plan"]
    hub.operation(1, "succeeded")

    backup = site.new_path("backup.db")
    hub("backup", backup)
    with closing(sqlite3.connect(backup)) as database:
        assert database.execute("SELECT count(*) FROM shared_files").fetchone() == (1,)
        (longest,) = database.execute("SELECT max(length(plan)) FROM deliveries").fetchone()
    assert longest < len(bundle) / 10
    hub.process.kill()
    shutil.rmtree(hub.data_dir)
    hub("restore", backup)
    hub.start()
    hub("resume")
    for node in nodes:
        before = node.offer
        node.connect().take_plan()
        assert node.offer == before


def test_a_dry_run_shows_a_node_the_whole_plan_that_it_later_gets(site, hub_binary):
    hub = RunningHub(site, hub_binary, paper_cluster(site))
    (server,) = build(hub, 1)
    server.connect(("downloads", "runtime", "prepare")).come_up()
    cluster = with_bundle(site, Authority.create().pem * 150)
    dry_run = site.spawn(hub.words("apply", "--dry-run", "-f", hub.write(cluster)))
    shown = server.serve("prepare", findings=[])["plan"]
    assert dry_run.wait() == 0
    hub.apply(cluster)
    server.take_plan()
    assert server.offer["plan"] == shown and bundle_in(json.loads(shown))


@pytest.mark.slow
def test_nodes_that_do_not_read_their_plans_hold_up_no_other(site, hub_binary):
    hub = RunningHub(site, hub_binary, paper_cluster(site))
    server, *deaf, last = build(hub, 1, 7)
    # More than the sockets' buffers take.
    pem = Authority.create().pem
    bundle = pem * (3_500_000 // len(pem))
    for node in (server, *deaf, last):
        node.socket.settimeout(60)
        node.wire.max_size = None
        node.settle()
    hub.apply(with_bundle(site, bundle))
    server.come_up()
    last.come_up()
    assert bundle_in(last.plan) == bundle
    assert all(node["online"] for node in hub.nodes().values())
    for node in deaf:
        node.come_up()
        assert bundle_in(node.plan) == bundle
    hub.operation(1, "succeeded")
