"""What the benchmarks share: a row of results, and what a process has used."""

import re
from dataclasses import dataclass
from pathlib import Path


def row(
    name: str,
    value: float,
    unit: str,
    budget: float | None = None,
    *,
    peer_budget: float | None = None,
) -> dict:
    """`peer_budget` is the most that the value may be as a multiple of the peer's."""
    return {
        "name": name,
        "value": value,
        "unit": unit,
        "budget": budget,
        "peer_budget": peer_budget,
    }


@dataclass
class Usage:
    anonymous_mib: float
    resident_mib: float
    cpu_seconds: float
    written_bytes: int
    descriptors: int
    threads: int


def usage_of(folder: Path) -> Usage:
    """`folder` is the process's own under /proc."""
    text = (folder / "status").read_text() + (folder / "io").read_text()
    found = {key: int(value) for key, value in re.findall(r"(\w+):\s+(\d+)", text)}
    # In nanoseconds, where stat counts in ticks of 10 ms.
    running = sum(int(path.read_text().split()[0]) for path in folder.glob("task/*/schedstat"))
    return Usage(
        anonymous_mib=found["RssAnon"] / 1024,
        resident_mib=found["VmRSS"] / 1024,
        cpu_seconds=running / 1e9,
        written_bytes=found["write_bytes"],
        descriptors=len(list((folder / "fd").iterdir())),
        threads=found["Threads"],
    )
