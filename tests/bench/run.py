"""Runs each bench_*.py beside it.

Its measure(build) gives rows (measuring.row). Where it has measure_peer(binary), that gives
the same rows for another agent, and a row with a peer_budget is then followed by its ratio.
"""

import argparse
import importlib
import json
import os
import sys
from pathlib import Path

import measuring


def measure(name: str, build: Path, peer: Path | None) -> list[dict]:
    bench = importlib.import_module(f"bench_{name}")
    rows = bench.measure(build)
    if peer and hasattr(bench, "measure_peer"):
        theirs = {row["name"]: row["value"] for row in bench.measure_peer(peer)}
        rows = [each for row in rows for each in beside_peer(row, theirs[row["name"]])]
    return [row | {"missed": misses(row)} for row in rows]


def beside_peer(row: dict, theirs: float) -> list[dict]:
    rows = [row | {"peer": theirs}]
    if (budget := row.get("peer_budget")) is not None:
        name = f"{row['name']}, against the peer"
        rows.append(measuring.row(name, row["value"] / theirs, "ratio", budget))
    return rows


def misses(row: dict) -> bool:
    return row.get("budget") is not None and row["value"] > row["budget"]


def to_line(row: dict) -> str:
    budget = row.get("budget")
    verdict = "" if budget is None else f"{'MISSES' if row['missed'] else 'within'} {budget:g}"
    peer = f"peer {row['peer']:.3f}" if "peer" in row else ""
    return f"{row['name']:<84} {row['value']:>10.3f} {row['unit']:<6} {verdict:<12} {peer}".rstrip()


def main() -> int:
    known = sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
    )
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("build", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument("--json", action="store_true")
    parser.add_argument(
        "--peer", type=Path, metavar="BINARY", help="an agent that runs as `BINARY sentinel`"
    )
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no benchmark {', '.join(sorted(unknown))}; there are: {', '.join(known)}")
    peer = options.peer and options.peer.resolve()
    if peer and not (peer.is_file() and os.access(peer, os.X_OK)):
        parser.error(f"--peer: {peer} is not a program")

    missed = False
    for name in options.names or known:
        for row in measure(name, options.build.resolve(), peer):
            missed |= row["missed"]
            print(json.dumps(row) if options.json else to_line(row), flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
