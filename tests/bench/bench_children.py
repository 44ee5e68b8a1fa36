"""The agent's peak memory while its children misbehave, under the Rancher stand-in."""

import tempfile
import time
from pathlib import Path

from measuring import row, usage_of

from lab import Site
from lab.rancher_standin import Management, Rancher
from lab.scenes.children import GIGABYTE, lines, one_line, peak_mib, plan_for
from lab.scenes.rancher_node import Node

BUDGET_MIB = 30
DAEMON = "timeout 10 yes &"
CHILDREN = [
    ("5 GB of lines, saved", "once-saved", lines(5 * GIGABYTE)),
    ("1 GB of lines, not saved", "once", lines(GIGABYTE)),
    ("one line of 1 GB that is not UTF-8, saved", "once-saved", one_line(GIGABYTE)),
    (
        "periodic, 1 GB on each stream",
        "periodic-saved",
        f"{lines(GIGABYTE)} >&2 & {one_line(GIGABYTE)}; wait",
    ),
    ("500 kB of saved output", "once-saved", "head -c 500000 /dev/urandom"),
    ("4 MiB of saved output, the most that is kept", "once-saved", lines(4 << 20)),
    ("4 MiB of saved output that cannot be packed", "once-saved", "head -c 4M /dev/urandom"),
]


def cpu_seconds(node: Node) -> float:
    return usage_of(Path(f"/proc/{node.process.pid}")).cpu_seconds


def after_plan(site: Site, rancher: Rancher, binary: Path, plan: dict) -> Node:
    node = Node(site, rancher, binary).start()
    node.machine.deliver(plan)
    node.machine.wait_applied(600)
    node.wait_shown("ready")
    return node


def start_again(node: Node) -> None:
    """The Secret still says ready from the last run, so the new process is asked itself."""
    node.start().wait(lambda: node.state().get("stage") == "ready", "the agent to be ready again")
    time.sleep(2)


def measure(build: Path) -> list[dict]:
    rows = []

    def note_peak(name: str, node: Node) -> None:
        rows.append(row(f"peak memory: {name}", peak_mib(node), "MiB", BUDGET_MIB))
        node.process.stop()

    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        rancher = Rancher(site, Management(site))
        for name, way, script in CHILDREN:
            node = after_plan(site, rancher, build / "drover", plan_for(way, script))
            note_peak(name, node)
            if name.startswith("4 MiB"):
                start_again(node)
                note_peak(f"a restart with {name}", node)
        node = after_plan(site, rancher, build / "drover", plan_for("once", DAEMON))
        before = cpu_seconds(node)
        time.sleep(3)
        share = 100 * (cpu_seconds(node) - before) / 3
        note_peak("a daemon that keeps writing", node)
    return [*rows, row("a daemon that keeps writing, share of a core", share, "%")]
