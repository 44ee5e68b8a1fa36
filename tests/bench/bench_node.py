"""The agent on a ready lab node under the hub: what it costs while idle, and how fast it tells."""

import json
import re
import statistics
import time
from datetime import datetime
from pathlib import Path

from lab import Host, Lab, release
from lab.hub_cluster import HubCluster, cluster_file

IDLE_SECONDS = 45


def counters(host: Host) -> dict[str, int]:
    pid = host.unit("drover")["MainPID"]
    text = host.read(f"/proc/{pid}/status") + host.read(f"/proc/{pid}/io")
    found = {key: int(value) for key, value in re.findall(r"(\w+):\s+(\d+)", text)}
    threads = host.run(f"cat /proc/{pid}/task/*/schedstat").stdout.splitlines()
    return found | {"cpu_ns": sum(int(line.split()[0]) for line in threads)}


def idle_cost(host: Host) -> list[dict]:
    time.sleep(5)
    before = counters(host)
    time.sleep(IDLE_SECONDS)
    after = counters(host)
    cpu = (after["cpu_ns"] - before["cpu_ns"]) / IDLE_SECONDS / 1e7
    written = after["write_bytes"] - before["write_bytes"]
    probes = len(json.loads(host.run("drover status --json").stdout)["probes"])
    return [
        row("idle agent, anonymous memory", after["RssAnon"] / 1024, "MiB", 4),
        row("idle agent, resident memory", after["VmRSS"] / 1024, "MiB", 20),
        row(f"idle agent with {probes} probes, share of a core", cpu, "%"),
        row(f"idle agent, written to disk in {IDLE_SECONDS} s", written, "B"),
    ]


def event_delay(cluster: HubCluster) -> dict:
    """From an event's own time to its receipt, over the whole join. Both ends share a clock."""
    events = cluster.hub.events()
    delays = [
        (datetime.fromisoformat(e["received"]) - datetime.fromisoformat(e["time"])).total_seconds()
        for e in events
    ]
    name = f"event to the hub, median of {len(delays)}"
    return row(name, statistics.median(delays) * 1000, "ms", 50)


def row(name: str, value: float, unit: str, budget: float | None = None) -> dict:
    return {"name": name, "value": value, "unit": unit, "budget": budget}


def measure(build: Path) -> list[dict]:
    with Lab() as lab:
        host = lab.add_host()
        cluster = HubCluster(lab, build / "drover-hub", cluster_file(release(), cni="calico"))
        cluster.join(host, "all-roles")
        cluster.wait_ready(host)
        return [event_delay(cluster), *idle_cost(host)]
