"""How soon a fault becomes a finding, and what `drover why` costs."""

import json
import statistics
import subprocess
import tempfile
import time
from datetime import datetime
from pathlib import Path

from measuring import row

from lab import Host, Lab, wait_for
from lab.hub_cluster import HubCluster, events_of

SAMPLES = Path(__file__).resolve().parents[1] / "data/logs"
LOG_BYTES = 500_000_000
ROUNDS = 3
BAD_CONFIG = "/etc/rancher/rke2/config.yaml.d/90-bench.yaml"
KUBELET_LOG = "/var/lib/rancher/rke2/agent/logs/kubelet.log"


def seconds_to_finding(cluster: HubCluster, host: Host) -> float:
    """A ready node's kubelet is restarted with a bad flag. From its log line to the event."""
    seen = len(events_of(host))
    host.write(BAD_CONFIG, "kubelet-arg+: [no-such-flag=1]\n")
    watch = host.spawn(f"tail -Fn0 {KUBELET_LOG} | {{ grep -qm1 no-such-flag; date +at=%s.%N; }}")
    host.run("systemctl restart --no-block rke2-server")
    logged = float(watch.wait_for_output(r"at=([\d.]+)")[1])
    watch.kill()

    def finding() -> dict | None:
        return next(
            (e for e in events_of(host)[seen:] if e.get("code") == "kubelet.bad-flag"), None
        )

    return datetime.fromisoformat(wait_for(finding, 60, "the finding")["time"]).timestamp() - logged


def seconds_for_why(host: Host) -> float:
    started = time.monotonic()
    result = host.run("drover why --json", check=False)
    seconds = time.monotonic() - started
    assert json.loads(result.stdout)["findings"][0]["code"] == "kubelet.bad-flag"
    return seconds


def on_a_node(build: Path) -> list[dict]:
    delays, answers = [], []
    with Lab() as lab:
        host = lab.add_host()
        cluster = HubCluster(lab, build / "drover-hub")
        cluster.join(host, "all-roles")
        for _ in range(ROUNDS):
            cluster.wait_ready(host)
            wait_for(lambda: host.succeeds("drover why"), 120, "a healthy node")
            delays.append(seconds_to_finding(cluster, host))
            host.run("systemctl stop drover")
            answers.append(seconds_for_why(host))
            host.run(f"rm {BAD_CONFIG}; systemctl restart rke2-server drover")
    return [
        row(f"evidence to finding, slowest of {ROUNDS}", max(delays), "s", 5),
        row("drover why on a stalled node, median", statistics.median(answers), "s", 1),
    ]


def on_a_large_log(build: Path) -> list[dict]:
    healthy = (SAMPLES / "healthy.log").read_bytes() * 200
    with tempfile.NamedTemporaryFile() as log:
        while log.tell() < LOG_BYTES:
            log.write(healthy)
        log.write((SAMPLES / "kubelet.bad-flag.log").read_bytes())
        log.flush()
        command = [
            "/usr/bin/time",
            "-qf",
            "%e %M",
            build / "drover",
            "why",
            "--json",
            "--log",
            log.name,
        ]
        result = subprocess.run(command, capture_output=True, text=True)
    assert json.loads(result.stdout)["findings"][0]["code"] == "kubelet.bad-flag"
    seconds, peak = map(float, result.stderr.split()[-2:])
    return [
        row("drover why on a 500 MB log", seconds, "s"),
        row("drover why on a 500 MB log, peak resident", peak / 1024, "MiB", 30),
    ]


def measure(build: Path) -> list[dict]:
    return on_a_node(build) + on_a_large_log(build)
