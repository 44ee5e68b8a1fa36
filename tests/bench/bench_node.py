"""The agent on a ready lab node under the hub: what it holds while idle, and how fast it tells."""

import statistics
import time
from datetime import datetime
from pathlib import Path

from measuring import row, usage_of

from lab import Host, Lab, release
from lab.hub_cluster import HubCluster, cluster_file

IDLE_SECONDS = 20


def idle_memory(host: Host) -> list[dict]:
    time.sleep(IDLE_SECONDS)
    usage = usage_of(host.process_folder("drover"))
    return [
        row("idle under the hub, anonymous memory", usage.anonymous_mib, "MiB", 4),
        row("idle under the hub, resident memory", usage.resident_mib, "MiB", 20),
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


def measure(build: Path) -> list[dict]:
    with Lab() as lab:
        host = lab.add_host()
        cluster = HubCluster(lab, build / "drover-hub", cluster_file(release(), cni="calico"))
        cluster.join(host, "all-roles")
        cluster.wait_ready(host)
        return [event_delay(cluster), *idle_memory(host)]
