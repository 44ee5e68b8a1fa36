"""Bad networks between nodes and their servers. The stories mostly wait, and all run at once."""

import random
import re
from concurrent.futures import Future
from functools import partial

import pytest

from lab import Host, Proxy, wait_for
from lab.scenes.outages import (
    PATIENCE,
    HostUnderHub,
    HostUnderRancher,
    Scene,
    selected_stories,
    side_by_side,
)
from lab.scenes.trickles import TRICKLES
from lab.slow_network import Dropping, SlowLink

SILENT = "was silent for 30s"


def two_nodes(scene: Scene, env: dict | None = None) -> tuple[HostUnderHub, HostUnderRancher]:
    """The one under Rancher is in the middle of a plan."""
    hub, rancher = scene.hub(with_cluster=True), scene.rancher()
    ranched = HostUnderRancher(scene.host(), rancher, hub, env)
    hubbed = HostUnderHub(scene.host(), hub, env=env)
    ranched.start_gated_plan()
    rancher.wait_for_watch(PATIENCE)
    ranched.wait_online()
    return hubbed, ranched


def prove_nothing_lost(*nodes: HostUnderHub | HostUnderRancher) -> None:
    for node in nodes:
        node.wait_applied()
        node.prove_recovered()


def an_outage(to_host: str | None, from_host: str | None, scene: Scene) -> None:
    hubbed, ranched = nodes = two_nodes(scene)
    faults = [Dropping(node.host, to_host, from_host) for node in nodes]
    ranched.open_gate()
    hubbed.deliver()
    hubbed.wait_finding("net.timeout")
    assert ranched.wait_finding("net.timeout/hub")["severity"] == "warning"
    ranched.wait_finding("net.timeout")
    for node in nodes:
        node.wait_online(False)
        # The end that hears nothing gives up; the other may be told of that first.
        if to_host is not None:
            assert re.search(f"Lost the hub.*{SILENT}", node.host.journal("-t", "drover"))
        if from_host is not None:
            node.hub.process.wait_for_output(f"{node.name} is disconnected: .*{SILENT}")
    # Where packets still leave the node, its result can arrive on the connection that it has kept.
    if from_host is not None:
        assert ranched.machine.text("applied-checksum") == ""
    for fault in faults:
        fault.end()
    ranched.wait_applied()
    ranched.deliver()
    prove_nothing_lost(*nodes)


def forget_connections(host: Host) -> Dropping:
    """As a NAT or a balancer does when it restarts. New connections get through."""
    table = [line.split() for line in host.read("/proc/net/tcp").splitlines()[1:]]
    ports = ", ".join(str(int(row[1].split(":")[1], 16)) for row in table if row[3] == "01")
    return Dropping(host, f"tcp dport {{ {ports} }}", f"tcp sport {{ {ports} }}")


def connections_whose_peer_is_gone_are_replaced(scene: Scene) -> None:
    hubbed, ranched = nodes = two_nodes(scene)
    faults = [forget_connections(node.host) for node in nodes]
    ranched.open_gate()
    ranched.wait_applied()
    for node in nodes:
        node.deliver()
    prove_nothing_lost(*nodes)
    assert all(fault.dropped() for fault in faults)
    assert SILENT in hubbed.host.journal("-t", "drover")


def a_fifth_of_all_packets_is_lost(scene: Scene) -> None:
    _, ranched = nodes = two_nodes(scene)
    fifth = "numgen random mod 5 == 0"
    faults = [Dropping(node.host, fifth, fifth) for node in nodes]
    ranched.open_gate()
    for _ in range(2):
        for node in nodes:
            node.wait_applied()
            node.deliver()
    for node in nodes:
        node.wait_applied()
    assert sum(fault.dropped() for fault in faults) > 5
    for fault in faults:
        fault.end()
    prove_nothing_lost(*nodes)


def a_proxy_cuts_idle_connections(scene: Scene) -> None:
    proxy = Proxy(scene.site, idle_timeout=6)
    hubbed, ranched = nodes = two_nodes(scene, {"HTTPS_PROXY": proxy.url})
    ranched.open_gate()

    def cuts() -> int:
        return hubbed.host.journal("-t", "drover").count("Lost the hub")

    for _ in range(2):
        before = cuts()
        wait_for(lambda before=before: cuts() > before, PATIENCE, "the proxy to cut the stream")
        for node in nodes:
            node.wait_applied()
            node.deliver()
    prove_nothing_lost(*nodes)
    watches = [each for each in ranched.rancher.requests if "watch" in each.query]
    assert len(watches) > 1 and {each.client for each in watches} == {scene.site.address}


def a_plan_that_takes_longer_than_the_silence_limit_arrives(scene: Scene) -> None:
    hub = scene.hub(with_cluster=True)
    link = SlowLink(scene.site, hub.port)
    node = HostUnderHub(scene.host(), hub, link.url)
    link.rate = 4000
    filler = random.Random(0).randbytes(90_000).hex()
    node.deliver(additionalManifest=f"apiVersion: v1\nkind: List\nitems: []\n# {filler}\n")
    prove_nothing_lost(node)
    assert "disconnected" not in hub.process.output()


# Each with the number of hosts that it needs.
STORIES = {
    "a_partition": (partial(an_outage, "", ""), 2),
    "nothing_reaches_the_node": (partial(an_outage, "", None), 2),
    "nothing_reaches_the_server": (partial(an_outage, None, ""), 2),
    **{
        story.__name__: (story, hosts)
        for story, hosts in (
            (connections_whose_peer_is_gone_are_replaced, 2),
            (a_fifth_of_all_packets_is_lost, 2),
            (a_proxy_cuts_idle_connections, 2),
            (a_plan_that_takes_longer_than_the_silence_limit_arrives, 1),
        )
    },
    **{name: (story, 0) for name, story in TRICKLES.items()},
}


@pytest.fixture(scope="module")
def endings(request, module_lab, management, drover_binary, hub_binary):
    chosen = {name: STORIES[name] for name in selected_stories(request)}
    hosts = module_lab.add_hosts(*(f"n{i}" for i in range(sum(n for _, n in chosen.values()))))
    scene = Scene(module_lab, management, drover_binary, hub_binary, hosts)
    yield from side_by_side({name: story for name, (story, _) in chosen.items()}, scene)


@pytest.mark.parametrize("story", STORIES)
def test_that(story: str, endings: dict[str, Future]):
    endings[story].result()
