"""The live page, in headless Chromium against a real hub, at a phone's width and at a laptop's."""

import os
import signal
from datetime import timedelta
from pathlib import Path

import pytest

from lab import holds_for, release, wait_for
from lab.agent_standin import connected, paper_cluster
from lab.hub_cluster import KUBELET_ARGS, HubCluster, cluster_file
from lab.requiring import require
from lab.running_hub import RunningHub
from lab.scenes.fleet_scene import (
    BAD_FLAG,
    MARKUP,
    bad_flag,
    etcd_of,
    observe,
    observed_cluster,
    reporting,
    stalled_fleet,
    take_out,
    time_in,
    with_pods,
)
from lab.site import Site
from lab.viewing import Browser, Tab, why_no_browser

pytestmark = pytest.mark.slow
NAMES = "#rows b"
PANEL = "#detail-name"
STALLED_FLEET = ["s1", "edge/r1", "edge/gone", "w1", "w2", "edge/r2"]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    require(why_no_browser())
    with Site(tmp_path_factory.mktemp("browser") / "site") as site:
        yield Browser(site)


@pytest.fixture(params=[390, 1280])
def page(browser, request):
    tab = Tab(browser, request.param)
    yield tab
    tab.close()
    assert not tab.errors


@pytest.fixture
def hub(site, hub_binary):
    return RunningHub(site, hub_binary, paper_cluster(site))


@pytest.fixture
def viewer(hub, page):
    """The page is open by this token's link."""
    made = hub("token", "create", "--viewer")
    page.open(made["command"])
    page.wait_for_text("#link", "Live", 60)
    return made


def stall(hub, name: str, finding: dict, cluster: str = "edge"):
    node = reporting(hub, name, cluster)
    node.emit("finding", **finding)
    node.settle()
    return node


def filter_by(page, words: str) -> None:
    page.evaluate("document.getElementById('filter').select()")
    page.call("Input.insertText", text=words)


def choose(page, name: str) -> None:
    page.wait_for_text(NAMES, name)
    page.click(".row", name)
    page.wait_for_texts(PANEL, [name])


def test_the_page_by_keyboard(hub, page):
    viewer = hub("token", "create", "--viewer")
    page.open(viewer["server"])
    page.wait_for_text("#gate", "needs a viewer token", 60)
    nodes = stalled_fleet(hub)
    for token in (nodes["s1"].credential, viewer["token"]):
        assert not page.texts("#fleet")
        page.call("Input.insertText", text=token)
        page.press("Enter")
        page.wait_for_text("#refusal, #link", "Live" if token == viewer["token"] else "Refused")

    page.wait_for_text(".cause", MARKUP)
    page.wait_for_texts(NAMES, STALLED_FLEET)
    page.press("/")
    page.call("Input.insertText", text="etcd stalled")
    assert page.texts(NAMES) == ["s1"]
    page.press("Tab")
    page.press("ArrowDown")
    page.wait_for_text("#output", f"printed {MARKUP}")
    assert "download rke2" in page.texts(".step")[0]
    assert page.evaluate("document.querySelectorAll('img').length") == 0
    page.press("Escape")
    assert not page.texts("#detail")

    backgrounds = set()
    for scheme in ("light", "dark"):
        page.prefer(scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2

    hub.process.kill()
    page.wait_for_text("#link", "No connection")
    hub.start()
    nodes["s1"].connect().emit("stage", stage="linking")
    page.wait_for_text("#rows .row", "linking")
    connected(hub, "r3", "etcd", X_Drover_Report_Only="true", X_Drover_Cluster=MARKUP)
    filter_by(page, "r3")
    page.wait_for_text(NAMES, f"{MARKUP}/r3")
    page.wait_for_text("#health", MARKUP)
    assert page.evaluate("document.querySelectorAll('img').length") == 0
    hub("token", "revoke", viewer["id"])
    page.wait_for_text("#refusal", "revoked")
    assert "s1" not in page.evaluate("document.body.textContent")
    assert all(url.startswith((viewer["server"], "data:")) for url in page.requests)


def test_a_node_has_an_address_that_back_and_a_reload_keep(hub, page, viewer):
    _nodes = stalled_fleet(hub)
    filter_by(page, "edge")
    choose(page, "edge/r1")
    link = page.evaluate("location.href")
    assert link == f"{viewer['server']}/#filter=edge&node=edge/r1"
    page.evaluate("history.back()")
    page.wait_for_texts(PANEL, [])
    assert sorted(page.texts(NAMES)) == ["edge/gone", "edge/r1", "edge/r2"]
    page.evaluate("history.forward()")
    page.wait_for_texts(PANEL, ["edge/r1"])
    page.evaluate("window.loaded = true")
    page.call("Page.reload")
    wait_for(lambda: not page.evaluate("window.loaded"), 20, "the reload")
    page.wait_for_text("#findings", "Take it out.")
    assert page.texts("#shown") == ["3 of 6"]

    page.evaluate("sessionStorage.clear()")
    page.open(link)
    page.wait_for_text("#gate", "needs a viewer token")
    page.call("Input.insertText", text=viewer["token"])
    page.press("Enter")
    page.wait_for_text("#findings", "Take it out.")
    page.evaluate("location.hash = 'node=nobody'")
    page.wait_for_text("#detail-note", "no such node")
    assert not page.texts(".finding")


def test_a_remedy_is_its_steps_and_copy_gives_a_command(site, hub, page, viewer):
    finding = bad_flag("r1", "max-pod")
    finding["steps"][2]["command"] = "printf '%s\\n' 'a <b> (c)'"
    _node = stall(hub, "r1", finding)
    for place in (".cause", "#findings"):
        page.wait_for_text(f"{place} li", "Drain the node.")
        steps = page.texts(f"{place} li p")
        assert len(steps) == 3 and "with kubectl" in steps[0] and "disruptive" in steps[2]
        assert len(page.texts(f"{place} .command")) == 2
        page.evaluate("navigator.clipboard.writeText('')")
        page.click(f"{place} li:last-child button")
        page.wait_for_text(place, "Copied")
        copied = page.evaluate("navigator.clipboard.readText()")
        assert site.run(["sh", "-c", copied]).stdout == "a <b> (c)\n"
        if place == ".cause":
            choose(page, "edge/r1")


def test_cards_are_the_hubs_causes_in_the_order_of_the_rows(hub, page, viewer):
    flags = {"a": "max-pod", "b": "evict", "c": "evict"}
    _nodes = [stall(hub, name, bad_flag(name, flag)) for name, flag in flags.items()]
    _other = stall(hub, "d", BAD_FLAG | {"code": "etcd.no-space"})
    in_order = ["edge/b", "edge/c", "edge/a", "edge/d"]
    page.wait_for_texts(".cause .names button", in_order)
    assert page.texts(NAMES) == in_order
    shared, single, _ = page.texts(".cause")
    assert "Take evict out" in shared and "These steps are for edge/b" in shared
    assert "Take max-pod out" in single and "These steps" not in single
    page.click(".cause button", "edge/c")
    page.wait_for_text("#findings", "kubectl drain c")


def test_the_panel_never_shows_the_previous_node(hub, page, viewer):
    first = stall(hub, "a", bad_flag("a", "max-pod"))
    for line in range(20):
        first.emit("output", name="install", text=f"line {line} " + "long " * 60)
    second = stall(hub, "b", bad_flag("b", "evict") | {"evidence": [{"text": "e " * 400}] * 8})
    second.emit("stage", stage="starting")
    choose(page, "edge/a")
    page.wait_for_text("#output", "line 19")
    page.wait_for_text(".row", "starting")
    assert page.evaluate(
        "(d => (d.scrollTop = 100, d.scrollTop))(document.getElementById('detail'))"
    )

    hub.process.signal(signal.SIGSTOP)
    try:
        page.evaluate("location.hash = 'node=edge/b'")
        page.wait_for_texts(PANEL, ["edge/b"])
        [panel] = page.texts("#detail")
        assert "Take evict out" in panel and "Stage starting" in panel and "Loading" in panel
        assert "max-pod" not in panel and "line 19" not in panel
        assert page.evaluate("document.getElementById('detail').scrollTop") == 0
    finally:
        hub.process.kill()
    page.click("#close")
    choose(page, "edge/a")
    page.wait_for_text("#detail-note", "The hub does not answer")
    assert "evict" not in page.texts("#detail")[0]


def test_names_are_whole_and_a_chosen_node_is_on_screen(hub, page, viewer):
    names = [f"prod-eu-workers-7c9d8f6b5d-x2k4{letter}" for letter in "pqr"]
    _nodes = [stall(hub, name, bad_flag(name, "evict"), "prod-eu") for name in names]
    choose(page, f"prod-eu/{names[2]}")
    whole = "e => e.scrollWidth <= e.clientWidth && e.getBoundingClientRect().right <= innerWidth"
    assert page.evaluate(f"[...document.querySelectorAll('{NAMES}')].map({whole})") == [True] * 3
    assert page.evaluate("document.documentElement.scrollWidth") <= page.width
    for part in (PANEL, "#close", ".finding code"):
        box = page.box(part)
        assert 0 <= box["top"] < box["bottom"] <= page.height, part
        assert 0 <= box["left"] < box["right"] <= page.width, part


def test_a_swipe_scrolls_and_opens_nothing(hub, page, viewer):
    _nodes = [reporting(hub, f"r{number}") for number in range(20)]
    page.wait_for_text("#shown", "20 of 20")
    page.call("Emulation.setTouchEmulationEnabled", enabled=True)
    start = page.middle(".row", "edge/r5")
    page.touch(*(start | {"y": start["y"] - 30 * step} for step in range(5)))
    wait_for(lambda: page.evaluate("document.getElementById('list').scrollTop"), 10, "a scroll")
    holds_for(lambda: not page.texts("#detail"), 0.5, "no panel")


@pytest.mark.parametrize("held_by", ["pointer", "keyboard"])
def test_rows_stay_where_they_are_while_the_list_is_in_use(hub, page, viewer, held_by):
    nodes = {name: reporting(hub, name) for name in "abc"}
    page.wait_for_texts(NAMES, ["edge/a", "edge/b", "edge/c"])
    if held_by == "pointer":
        page.point_at(page.middle(".row", "edge/b"))
    else:
        for key in ("/", "Tab"):
            page.press(key)
    before = page.box(".row", "edge/b")

    nodes["c"].emit("finding", **bad_flag("c", "evict"))
    hub("node", "remove", "a")
    _late = stall(hub, "d", BAD_FLAG, "other")
    page.wait_for_text(".cause", "other/d")
    page.wait_for_texts(".row .chip", ["removed", "working", "stalled", "stalled"])
    assert page.box(".row", "edge/b") == before
    assert page.texts("#sort")

    page.point_at({"x": 1, "y": 1})
    page.press("/")
    page.wait_for_texts(NAMES, ["edge/c", "other/d", "edge/b"])


def test_the_filter_finds_every_word_of_a_row(hub, page, viewer):
    nodes = stalled_fleet(hub)
    observe(nodes["r2"], cordoned=True, runtime_version="v1.33.5+k3s1")
    page.wait_for_text(".row", "cordoned")
    page.wait_for_texts(".cause .names button", ["s1", "edge/r1", "w1", "w2", "edge/gone"])
    for words, names in {
        "offline": ["edge/gone"],
        "Stalled": ["s1", "edge/r1"],
        "cp": ["s1"],
        "controlplane": ["s1"],
        f"{nodes['w2'].address} w2": ["w2"],
        "cordoned k3s1": ["edge/r2"],
        "nothing": [],
    }.items():
        filter_by(page, words)
        assert page.texts(NAMES) == names, words
    assert page.texts("#unmatched")


def test_an_empty_hub_gives_the_next_step(hub, page, viewer):
    page.wait_for_text("#empty", "No node has enrolled yet")
    commands = page.texts("#empty pre")
    assert len(commands) == 3
    for command in commands:
        assert hub(*command.removeprefix("sudo drover-hub ").split())["token"]
    _node = reporting(hub, "r1")
    page.wait_for_texts("#empty", [])


def test_the_token_link_does_not_sign_in_again_after_sign_out(hub, page, viewer):
    entries = page.call("Page.getNavigationHistory")["entries"]
    assert not any(viewer["token"] in entry["url"] for entry in entries)
    page.click("#leave")
    page.wait_for_text("#gate", "needs a viewer token")
    page.open(viewer["command"])
    page.wait_for_text("#refusal", "signed out of this link")
    assert not page.texts("#fleet") and viewer["token"] not in page.evaluate("location.href")
    stored = page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert viewer["token"].split(".")[1] not in stored
    page.call("Input.insertText", text=viewer["token"])
    page.press("Enter")
    page.wait_for_text("#link", "Live")


def test_health_and_operations(site, hub, page, viewer):
    first, second, third, worker = observed_cluster(hub)
    page.wait_for_text("#health", "snapshot 2h 00m old")
    assert page.texts("#health .chip")[:2] == ["API servers 3/3", "etcd 3/3"]

    hub.apply(with_pods(site, 50))
    first.take_plan()
    page.wait_for_text(".operation", "0 of 4 nodes done")
    assert page.texts(".operation .chip") == ["running"]
    first.emit("finding", **BAD_FLAG)
    observe(second, etcd=etcd_of([first, second, third], silent=["s1"]))
    observe(worker, certificates_expire=time_in(timedelta(days=3, minutes=30)))
    page.wait_for_text(".operation", "At s1: kubelet.bad-flag: It exits")
    for words in ("rollout halted", "etcd 2/3, no member to spare", "w1 expires in 3d"):
        page.wait_for_text("#health", words)
    assert page.evaluate("document.querySelectorAll('img').length") == 0


def test_a_wait_is_not_drawn_as_a_warning(hub, page, viewer):
    _nodes = stalled_fleet(hub)
    page.wait_for_texts(NAMES, STALLED_FLEET)
    choose(page, "w1")
    page.wait_for_text(".finding", "no fault here")
    style = "getComputedStyle(document.querySelector('.finding'))"
    tone, warning, stalled = (
        page.evaluate(f"{style}.getPropertyValue('--{name}')")
        for name in ("tone", "warning", "stalled")
    )
    assert tone and warning and tone not in (warning, stalled)


def test_a_node_in_maintenance_is_counted_apart(hub, page, viewer):
    first, *_servers, worker = observed_cluster(hub)
    take_out(hub, worker, first)
    observe(worker, cordoned=True, reboot_required=True)
    page.wait_for_text(".row.maintenance", "cordoned; reboot required")
    worker.socket.close()
    page.wait_for_text(".row.maintenance", "offline for")
    assert page.texts("#standings b") == ["0", "0", "0", "0", "3", "1"]
    # The cards follow the rows after a moment, so one from before the worker connected can remain.
    page.wait_for_texts(".cause", [])
    holds_for(lambda: not page.texts(".cause"), 1, "no card")


def test_the_page_names_the_lab_host_to_fix(lab, hub_binary):
    """DROVER_SCREENSHOT=docs/fleet.png keeps the picture."""
    require(why_no_browser())
    before = cluster_file(release(), kubelet_arg=KUBELET_ARGS)
    cluster = HubCluster(lab, hub_binary, before)
    hub = cluster.hub
    page = Tab(Browser(hub.site), 1280, 700)
    page.open(hub("token", "create", "--viewer")["command"])
    page.wait_for_text("#link", "Live", 60)
    server, *workers = lab.add_hosts("server-1", "worker-1", "worker-2")
    for worker in workers:
        cluster.join(worker, "worker", flags="--label tier=latency")
    page.wait_for_text(".cause", "cluster.role-missing", 60)
    cluster.join(server, "all-roles")
    cluster.wait_ready(server, *workers)
    for words in ("API servers 1/1", "etcd 1/1", "no snapshot", "certificates last"):
        page.wait_for_text("#health", words, 60)

    pinned = {
        "machineLabelSelector": {"matchLabels": {"tier": "latency"}},
        "config": {"kubelet-arg": [*KUBELET_ARGS, "cpu-manager-policy=static"]},
    }
    hub.apply(before | {"machineSelectorConfig": [pinned]})
    page.wait_for_text(".cause", "kubelet.cpu-checkpoint", 120)
    page.wait_for_text(".operation", "At worker-1: kubelet.cpu-checkpoint")
    page.wait_for_texts(".cause .names button", ["worker-1", "worker-2"])
    assert page.texts(NAMES) == ["worker-1", "worker-2", "server-1"]
    page.wait_for_text("#rows", "The rollout has halted")
    assert "disruptive" in page.texts(".cause .chip.warning")
    if keep := os.environ.get("DROVER_SCREENSHOT"):
        page.screenshot(Path(keep))
    choose(page, "worker-1")
    page.wait_for_text(".step", "start")
    page.click("#findings .command:has(pre) button")
    page.wait_for_text("#findings", "Copied")
    assert page.evaluate("navigator.clipboard.readText()").startswith("kubectl drain worker-1 ")
    assert not page.errors
