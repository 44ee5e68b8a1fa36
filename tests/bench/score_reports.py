"""How often `drover why --log` puts the right code first on a folder of failure reports.

Usage: score_reports.py [--drover PATH] [--misses] FOLDER
"""

import argparse
import csv
import json
import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RECENT_YEAR = 2025
TIMEOUT_SECONDS = 60
RKE2_ONLY = re.compile(
    r"rke2-server|rke2-agent|/var/lib/rancher/rke2|/etc/rancher/rke2|rke2 server|rke2-[\w-]+\.sh"
)


@dataclass(frozen=True)
class Outcome:
    """A row of index.csv, and what drover made of its file."""

    file: str
    codes: frozenset[str]
    runtime: str
    year: int
    status: int
    first: str | None
    remedy: str
    blocking: bool
    right: bool

    @property
    def healthy(self) -> bool:
        return self.codes == {"none"}

    @property
    def coded(self) -> bool:
        return not self.healthy and self.codes != {"unknown"}


@dataclass(frozen=True)
class Measure:
    """Counts the outcomes that it `holds` for, out of those that it `applies` to."""

    title: str
    applies: Callable[[Outcome], bool]
    holds: Callable[[Outcome], bool]
    wanted: bool = False

    def count(self, outcomes: Sequence[Outcome]) -> tuple[int, int]:
        among = [outcome for outcome in outcomes if self.applies(outcome)]
        return sum(map(self.holds, among)), len(among)

    def missed(self, outcome: Outcome) -> bool:
        return self.applies(outcome) and self.holds(outcome) != self.wanted


MEASURES = {
    "right_first": Measure("right code first", lambda o: o.coded, lambda o: o.right, wanted=True),
    "named_first": Measure(
        "also as a warning", lambda o: o.coded, lambda o: o.first in o.codes, wanted=True
    ),
    "broken_passed": Measure("broken, exited 0", lambda o: not o.healthy, lambda o: o.status == 0),
    "false_alarms": Measure("false alarms", lambda o: o.healthy, lambda o: o.blocking),
    "healthy_failed": Measure(
        "harmless, exited non-zero", lambda o: o.healthy, lambda o: o.status != 0
    ),
    "rke2_remedies": Measure(
        "K3s with an RKE2 remedy",
        lambda o: o.runtime == "k3s",
        lambda o: RKE2_ONLY.search(o.remedy) is not None,
    ),
}
GROUPS: dict[str, Callable[[Outcome], bool]] = {
    "all": lambda o: True,
    "rke2": lambda o: o.runtime == "rke2",
    "k3s": lambda o: o.runtime == "k3s",
    f"{RECENT_YEAR}+": lambda o: o.year >= RECENT_YEAR,
}


@dataclass(frozen=True)
class Score:
    outcomes: tuple[Outcome, ...]

    def count(self, measure: str, group: str = "all") -> tuple[int, int]:
        """A key of MEASURES within a key of GROUPS, as (how many, out of how many)."""
        return MEASURES[measure].count([o for o in self.outcomes if GROUPS[group](o)])


def usual_warnings() -> frozenset[str]:
    """The codes whose usual severity is warning, from the generated list of findings."""
    page = (ROOT / "docs/reference/findings.md").read_text(encoding="utf-8")
    entries = re.findall(r"^### (\S+)\n.*?Severity:\s+(\w+)", page, re.MULTILINE | re.DOTALL)
    return frozenset(code for code, severity in entries if severity == "warning")


def diagnose(drover: Path, folder: Path, row: dict[str, str], warnings: frozenset[str]) -> Outcome:
    """Raises where drover gives no report, so that a crash never counts as a detection."""
    result = subprocess.run(
        [drover, "why", "--log", folder / row["file"], "--json"],
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    try:
        findings = json.loads(result.stdout)["findings"]
    except (json.JSONDecodeError, KeyError):
        raise RuntimeError(f"{row['file']}: no report, exit status {result.returncode}") from None
    codes = frozenset(row["codes"].split())
    first = findings[0] if findings else {}
    code = first.get("code")
    return Outcome(
        file=row["file"],
        codes=codes,
        runtime=row["runtime"],
        year=int(row["year"]),
        status=result.returncode,
        first=code,
        remedy=first.get("remedy") or "",
        blocking=any(finding["severity"] == "blocking" for finding in findings),
        right=code in codes and (first["severity"] == "blocking" or code in warnings),
    )


def score(drover: Path, folder: Path) -> Score:
    """Runs drover on every file that the folder's index.csv lists."""
    warnings = usual_warnings()
    with (folder / "index.csv").open(newline="", encoding="utf-8") as index:
        rows = list(csv.DictReader(index))
    for row in rows:
        if not (folder / row["file"]).is_file():
            raise FileNotFoundError(f"{folder / row['file']} is in the index but does not exist")
    return Score(tuple(diagnose(drover, folder, row, warnings) for row in rows))


def print_table(result: Score) -> None:
    print(f"{len(result.outcomes)} reports".ljust(26) + "".join(f"{g:>10}" for g in GROUPS))
    for name, measure in MEASURES.items():
        counts = (result.count(name, group) for group in GROUPS)
        print(measure.title.ljust(26) + "".join(f"{n}/{total}".rjust(10) for n, total in counts))


def print_misses(result: Score) -> None:
    for measure in MEASURES.values():
        missed = [outcome for outcome in result.outcomes if measure.missed(outcome)]
        if missed:
            print(f"\n{'not ' if measure.wanted else ''}{measure.title}:")
        for outcome in missed:
            print(
                f"  {outcome.file}  labelled {' '.join(sorted(outcome.codes))}, "
                f"found {outcome.first or 'nothing'}, exit status {outcome.status}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--drover", type=Path, default=ROOT / "build/dev/drover", metavar="PATH")
    parser.add_argument("--misses", action="store_true", help="list the files that were missed")
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a folder with an index.csv")
    args = parser.parse_args()
    try:
        result = score(args.drover.absolute(), args.folder)
    except (OSError, RuntimeError, subprocess.TimeoutExpired) as error:
        parser.exit(1, f"{parser.prog}: {error}\n")
    print_table(result)
    if args.misses:
        print_misses(result)


if __name__ == "__main__":
    main()
