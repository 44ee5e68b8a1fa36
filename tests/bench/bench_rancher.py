"""How quickly drover acts on the plan Secret, behind the Rancher stand-in and a real API server."""

import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path[:0] = [str(Path(__file__).parents[1] / folder) for folder in (".", "e2e")]

from lab import MockServer, Response, Site  # noqa: E402
from lab.rancher_standin import Management, Rancher  # noqa: E402
from rancher_node import Node, probe, sh  # noqa: E402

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
        while not node.machine.decoded("probe-statuses")["up"]["healthy"]:
            assert time.monotonic() - turned < 30, "the probe was never reported as healthy"
            time.sleep(0.01)
        latencies.append(1000 * (time.monotonic() - turned))
    return latencies


def measure(build_dir: os.PathLike | str) -> list[dict]:
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        rancher = Rancher(site, Management(site))
        node = Node(site, rancher, Path(build_dir).resolve() / "drover").start()
        rancher.wait_for_watch()
        plan, healthy = statistics.median(plan_latencies(node)), max(probe_latencies(node))
    figures = [
        ("Rancher: a new plan to its first instruction (median)", plan, 50),
        ("Rancher: a healthy probe to its report (slowest)", healthy, 500),
    ]
    return [{"name": n, "value": round(v, 1), "unit": "ms", "budget": b} for n, v, b in figures]
