"""Every step at which the agent is killed, or loses power. lab/tripwire.py explains the steps.

test_kills_steps.py runs the phases that need no systemd, and test_kills_host.py the others. Both
check that a clean run replaces no file that is missing here.
"""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from lab.tripwire import Kill, unsafe_renames

HUB, RANCHER = ("hub",), ("rancher",)
BOTH = HUB + RANCHER


@dataclass(frozen=True)
class Row:
    phase: str
    step: str
    servers: tuple[str, ...] = BOTH
    times: int = 1
    moments: tuple[str, ...] = ("after",)


def saves(phase: str, file: str, servers=BOTH, times: int = 1) -> Row:
    """With the file written aside, and with it in place."""
    return Row(phase, f"rename [^ ]*/{file} ", servers, times, ("before", "after"))


def places(phase: str, file: str, servers=BOTH) -> Row:
    """Only with it in place, for a row that takes seconds and a file that nothing reads before."""
    return Row(phase, f"rename [^ ]*/{file} ", servers)


def spools(event: str) -> Row:
    return Row("apply", f"write [^ ]*/spool/.*{event}")


TABLE = [
    saves("enrol", "cattle-id", RANCHER),
    saves("enrol", "identity.json"),
    Row("enrol", "send GET /v3/connect/agent", HUB, moments=("answer",)),
    Row("enrol", "send GET /v3/connect/agent", RANCHER, 2, ("answer",)),
    saves("enrol", "rancher2_connection_info.json", RANCHER),
    saves("enrol", "hub.json"),
    saves("enrol", "config.yaml", HUB),
    saves("enrol", "config.yaml", RANCHER, 2),
    saves("enrol", "installed.json"),
    #
    saves("install", "bin/drover"),
    places("install", "installed.json", RANCHER),
    places("install", "drover/environment", HUB),
    places("install", "drover.service", HUB),
    places("install", "rancher-system-agent.env", RANCHER),
    places("install", "rancher-system-agent.service", RANCHER),
    places("install", "drover.conf", RANCHER),
    Row("install", "sync [^ ]*/multi-user.target.wants"),
    places("install", "drover.catalog"),
    #
    saves("apply", "hub-copy.json"),
    saves("apply", "owner.json"),
    saves("apply", "complete"),
    saves("apply", "spool.json"),
    saves("apply", "checkpoint.json"),
    saves("apply", "rancher-connection.json", RANCHER),
    saves("apply", "rancher-delivery.json", RANCHER),
    saves("apply", "server.staged"),
    saves("apply", "server.plan"),
    saves("apply", "server.json", times=3),  # started, ended, probed
    spools('"stage":"applying"'),
    Row("apply", "write [^ ]*[.]part "),
    saves("apply", "download"),
    saves("apply", "[0-9-]+applied.plan", RANCHER),
    saves("apply", "planned/file"),
    spools('"step":"instruction","state":"running"'),
    spools('"text":"a"'),
    spools('"step":"instruction","state":"done"'),
    Row("apply", "flush "),
    spools('"stage":"starting"'),
    spools('"stage":"ready"'),
    #
    saves("runtime", "rke2-agent.service", HUB),
    saves("runtime", "bin/rke2", HUB),
    saves("runtime", "runtime.json", HUB, 2),  # its restart is queued, and is over
    #
    Row("report", 'send .*"type":"hello"'),
    Row("report", "sync [^ ]*[.]events"),
    Row("report", 'send .*"type":"output"'),
    Row("report", 'send .*"outcome":"running"', HUB),
    Row("report", 'send .*"outcome":"succeeded"', HUB, moments=("before", "after")),
    Row("report", "send PUT ", RANCHER, 2, ("before", "after", "answer")),  # the claim, the result
    #
    places("upgrade", "drover.new"),
    places("upgrade", "drover-upgrade-guard.service"),
    saves("upgrade", "drover.previous"),
    saves("upgrade", "bin/drover"),
    Row("upgrade", "remove [^ ]*/drover.previous", moments=("before", "after")),
    Row("upgrade", "remove [^ ]*/drover-upgrade-guard.service"),
    #
    # An upgrade to a binary that hangs: in place, started, and taken back.
    Row("bad upgrade", "rename [^ ]*/bin/drover [^ ]*new"),
    Row("bad upgrade", "rename [^ ]*/bin/drover [^ ]*previous", moments=("before", "after")),
]


def rows(server: str, *phases: str) -> list[Row]:
    return [row for row in TABLE if row.phase in phases and server in row.servers]


def kills(server: str, phase: str, *, power: bool = False) -> list[Kill]:
    """With `power`, only the last moment of each step: where there is most to lose."""
    found = []
    for row in rows(server, phase):
        last = "sync" if row.step.startswith("rename") else row.moments[-1]
        moments = [last] if power else row.moments
        found += [Kill(row.step, m, nth + 1) for nth in range(row.times) for m in moments]
    return found


def assert_covered(steps: list[str], server: str, *phases: str) -> None:
    """That the table has each file that these steps replace, and that each is replaced safely."""
    left = [step for step in steps if step.startswith("rename ")]
    assert left and not unsafe_renames(steps)
    for row in rows(server, *phases):
        for step in [step for step in left if re.match(row.step, step)][: row.times]:
            left.remove(step)
    assert not left, "the table lacks these"


@contextlib.contextmanager
def naming(kill: object) -> Iterator[None]:
    """Says in a failure's report which row it was."""
    try:
        yield
    except Exception as error:
        error.add_note(f"killed {kill}")
        raise
