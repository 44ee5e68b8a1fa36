"""Runs each bench_*.py beside it. Its measure(build) gives {name, value, unit, budget} rows."""

import argparse
import importlib
import json
import sys
from pathlib import Path


def main() -> int:
    known = sorted(
        path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
    )
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("build", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(known))
    parser.add_argument("--json", action="store_true")
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"no benchmark {', '.join(sorted(unknown))}; there are: {', '.join(known)}")

    misses = 0
    for name in options.names or known:
        for row in importlib.import_module(f"bench_{name}").measure(options.build.resolve()):
            budget = row.get("budget")
            missed = budget is not None and row["value"] > budget
            misses += missed
            if options.json:
                print(json.dumps(row | {"missed": missed}), flush=True)
                continue
            verdict = "" if budget is None else f"{'MISSES' if missed else 'within'} {budget:g}"
            print(f"{row['name']:<68} {row['value']:>9.2f} {row['unit']:<6} {verdict}", flush=True)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
