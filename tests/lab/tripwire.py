"""Killing a program at an exact step, from outside.

A step is one line: `write PATH BYTES`, `sync PATH`, `flush PATH` (its whole file system),
`rename TO FROM`, `remove PATH`, `ask SOCKET`, and over TLS `send BYTES` and `answer STATUS-LINE`.
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

from .host import SHARED
from .process import run
from .site import Site
from .waiting import wait_for

SOURCE = Path(__file__).with_name("tripwire.c")


@dataclass(frozen=True)
class Kill:
    """At the `nth` step that matches an extended regular expression.

    `moment` is "before" it, "after" it, or a verb: after the next such step that follows it.
    """

    step: str
    moment: str = "after"
    nth: int = 1

    def __str__(self) -> str:
        when = self.moment if self.moment in ("before", "after") else f"at the {self.moment} after"
        return f"{when} /{self.step}/ #{self.nth}"


class Tripwire:
    """For one process, which gets `env`. With no `kill` it only takes notes."""

    def __init__(self, site: Site, kill: Kill | None = None, *, on_host: bool = False):
        self.kill = kill
        library = site.dir / "tripwire.so"
        if not library.exists():
            run(["clang-19", "-shared", "-fPIC", "-o", library, SOURCE])
        self._notes = site.new_path("steps")
        self.env = {"LD_PRELOAD": str(library), "TRIPWIRE_NOTES": str(self._notes)}
        if on_host:
            if not (site.shared / library.name).exists():
                shutil.copy(library, site.shared)
            self._notes = site.shared / self._notes.name
            self.env = {name: f"{SHARED}/{Path(path).name}" for name, path in self.env.items()}
        if kill:
            self.env |= {
                "TRIPWIRE_STEP": f"^{kill.step}",
                "TRIPWIRE_MOMENT": kill.moment,
                "TRIPWIRE_NTH": str(kill.nth),
            }

    def steps(self) -> list[str]:
        return self._notes.read_text().splitlines() if self._notes.exists() else []

    @property
    def tripped(self) -> bool:
        return any(step.startswith("KILLED ") for step in self.steps()[-1:])

    def wait(self, timeout: float = 60) -> None:
        wait_for(lambda: self.tripped, timeout, f"the kill {self.kill}")

    def freezing(self) -> dict[str, str]:
        """An `env` with which it stops dead instead, so that nothing else can react to its end."""
        return self.env | {"TRIPWIRE_FREEZE": "1"}


def unsafe_renames(steps: list[str]) -> list[str]:
    """Those without a sync of the file before, and of its folder after.

    ext4 would hide the second, since any sync there commits every name.
    """
    unsafe, synced, owed = [], set(), {}
    for step in steps:
        verb, path, rest = (*step.split(" ", 2), "", "")[:3]
        if verb == "write":
            synced.discard(path)
        elif verb == "sync":
            synced.add(path)
            owed.pop(path, None)
        elif verb == "rename":
            folder = str(Path(path).parent)
            unsafe += [step] * (rest not in synced) + ([owed[folder]] if folder in owed else [])
            synced = synced - {rest} | {path}
            owed[folder] = step
    return unsafe + list(owed.values())
