"""How quickly drover acts on the plan Secret, behind the Rancher stand-in and a real API server."""

import random
import statistics
import tempfile
import time
from pathlib import Path

from measuring import row

from lab import MockServer, Response, Site
from lab.rancher_standin import Management, Rancher
from lab.scenes.rancher_node import Node, probe, sh

PLANS = 21
PROBES = 7


def plan_latencies(node: Node) -> list[float]:
    """From the API server's answer to Rancher's write, until the instruction runs, in ms."""
    latencies = []
    for number in range(PLANS):
        clock = {"name": "clock", "command": "date", "args": ["+%s.%N"], "saveOutput": True}
        node.machine.deliver({"instructions": [clock, sh("number", f": {number}")]})
        delivered = time.time()
        # The stand-in shares this process, so polling now would slow what is being measured.
        time.sleep(0.3)
        node.machine.wait_applied()
        latencies.append(1000 * (float(node.machine.output()["clock"]) - delivered))
    return latencies


def probe_latencies(node: Node) -> list[float]:
    """From an endpoint's turning healthy, until the Secret says so, in ms."""
    server = MockServer(node.site)
    latencies = []
    for number in range(PROBES):
        node.apply({"probes": {"up": probe(f"{server.url}/{number}")}})
        time.sleep(random.uniform(0.5, 1.5))
        server.routes[f"/{number}"] = Response(200)
        turned = time.monotonic()
        while not node.machine.decoded("probe-statuses")["up"].get("healthy"):
            assert time.monotonic() - turned < 30, "the probe was never reported as healthy"
            time.sleep(0.01)
        latencies.append(1000 * (time.monotonic() - turned))
    return latencies


def measure_peer(binary: Path) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        rancher = Rancher(site, Management(site))
        node = Node(site, rancher, binary).start()
        rancher.wait_for_watch()
        plan, healthy = statistics.median(plan_latencies(node)), max(probe_latencies(node))
    return [
        row(
            "Rancher: a new plan to its first instruction (median)", plan, "ms", 50, peer_budget=1.2
        ),
        row("Rancher: a healthy probe to its report (slowest)", healthy, "ms", 500),
    ]


def measure(build: Path) -> list[dict]:
    return measure_peer(build / "drover")
