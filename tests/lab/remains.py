"""Finding and removing all that a lab puts on this machine, from its name alone.

Run as a program with a lab's name, this is that lab's janitor: it waits for its standard input to
close, which happens however the lab's owner ends, and then removes the lab.
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

LABS = Path("/var/tmp/drover-lab")
NAMESPACES = Path("/run/netns")
KEEP = "keep"


def cgroup_roots() -> list[Path]:
    """The hierarchies in which systemd tracks its units."""
    top = Path("/sys/fs/cgroup")
    return [path for path in (top, top / "systemd", top / "unified") if _is_cgroup(path)]


def _is_cgroup(path: Path) -> bool:
    return (path / "cgroup.procs").exists()


def remove_cgroup(path: Path) -> None:
    """Kills what runs in and below it first."""
    deadline = time.monotonic() + 30
    while path.exists() and time.monotonic() < deadline:
        for folder, _, _ in os.walk(path, topdown=False):
            with contextlib.suppress(OSError):
                _kill(Path(folder, "cgroup.procs").read_text())
                os.rmdir(folder)
        time.sleep(0.01)


def _kill(pids: str) -> None:
    for pid in map(int, pids.split()):
        with contextlib.suppress(ProcessLookupError):
            if pid > 0:
                os.kill(pid, signal.SIGKILL)


def remove(name: str) -> None:
    for root in cgroup_roots():
        for cgroup in [*root.glob(f"{name}-*"), *root.glob(f"system.slice/{name}-*.scope")]:
            remove_cgroup(cgroup)
    for namespace in NAMESPACES.glob(f"{name}*"):
        listed = subprocess.run(["ip", "netns", "pids", namespace.name], capture_output=True)
        _kill(listed.stdout.decode())
        subprocess.run(["ip", "netns", "delete", namespace.name], capture_output=True)
    if (LABS / name).is_mount():
        subprocess.run(["umount", "--lazy", LABS / name], check=False)
    subprocess.run(["rm", "-rf", "--one-file-system", LABS / name], check=False)


def sweep() -> None:
    """Removes the labs whose owner and janitor are both gone. Those hold the lab's lock."""
    for lock_path in LABS.glob("*/lock"):
        with contextlib.suppress(BlockingIOError, FileNotFoundError), open(lock_path) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not (lock_path.parent / KEEP).exists():
                remove(lock_path.parent.name)


if __name__ == "__main__":
    sys.stdin.read()
    if not (LABS / sys.argv[1] / KEEP).exists():
        remove(sys.argv[1])
