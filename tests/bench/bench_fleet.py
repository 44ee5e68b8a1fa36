"""One hub with a cluster of 5,000 simulated nodes on loopback: memory, events, and a restart.

One viewer reads along, and another never reads. To try another size:
    /usr/bin/python3 tests/bench/bench_fleet.py build/dev NODES EVENTS_A_SECOND
"""

import contextlib
import json
import re
import sqlite3
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from lab import Process, Site  # noqa: E402
from lab.agent_standin import paper_cluster  # noqa: E402
from lab.running_hub import RunningHub  # noqa: E402

SECONDS = 10
# Events offered at just the rate to be shown could never all be committed within their time.
HEADROOM = 1.05


def peak_mib(hub: RunningHub) -> float:
    status = Path(f"/proc/{hub.process.pid}/status").read_text()
    assert "drover-hub" in status, status
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) / 1024


def phase(load: Process, name: str) -> dict:
    line = load.wait_for_output(rf'(\{{"phase":"{name}".*|fleet-load failed.*)\n', 115)[1]
    assert line.startswith("{"), line
    return json.loads(line)


def stored_events(hub: RunningHub) -> tuple[int, int]:
    """All of them, and the different ones."""
    query = "SELECT count(*), count(DISTINCT node || seq) FROM events WHERE type = 'step'"
    with contextlib.closing(sqlite3.connect(hub.data_dir / "hub.db")) as database:
        return database.execute(query).fetchone()


def measure(build_dir: Path, nodes: int = 5000, rate: int = 10_000) -> list[dict]:
    events = rate * SECONDS
    # Not in /tmp, which may be memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Site(Path(folder)) as site:
        hub = RunningHub(site, Path(build_dir) / "drover-hub", paper_cluster(site))
        tokens = [hub("token", "create", kind)["token"] for kind in ("--all-roles", "--viewer")]
        program = Path(build_dir) / "tests/bench/fleet-load"
        load = site.spawn([program, hub.port, *tokens, nodes, events, int(rate * HEADROOM)])
        streamed = phase(load, "streamed")
        memory = peak_mib(hub)
        # Not hub.start(), whose own request would wait behind every node's handshake.
        hub.process.kill()
        hub.process = site.spawn(hub.words("serve", f"--listen={site.address}:{hub.port}"))
        back = phase(load, "back")
        memory = max(memory, peak_mib(hub))
        stored, different = stored_events(hub)
    wrong = abs(back["events"] - different) + stored - different
    rows = [
        (f"hub: peak memory with {nodes:,} nodes", memory, "MiB", 500),
        (f"hub: {events:,} events committed", streamed["seconds"], "s", SECONDS),
        ("hub: from an event to the live view meanwhile, p99", streamed["p99_ms"], "ms", 250),
        (f"hub: {nodes:,} nodes back after SIGKILL and a restart", back["seconds"], "s", 60),
        ("hub: events lost or stored twice", wrong, "events", 0),
    ]
    return [dict(zip(("name", "value", "unit", "budget"), row, strict=True)) for row in rows]


if __name__ == "__main__":
    for row in measure(Path(sys.argv[1]).resolve(), *map(int, sys.argv[2:])):
        print(json.dumps(row))
