"""A small disk that can be made full or read-only, and ways to damage a file."""

import contextlib
import errno
import itertools
import re
import shutil
import subprocess
from pathlib import Path

from .process import run
from .site import Site
from .waiting import wait_for

FAULTS = {"bytes": "host.disk-full", "inodes": "host.disk-full", "read-only": "host.read-only"}


class SmallDisk:
    """A tmpfs at `path`, until the site closes or the tests die. It needs root."""

    def __init__(self, site: Site):
        self.path = site.new_path("disk").resolve()
        self._filler = self.path / "filler"
        self.path.mkdir()
        script = 'read -r _; ! mountpoint -q "$0" || umount --lazy "$0"'
        janitor = subprocess.Popen(
            ["sh", "-c", script, self.path], stdin=subprocess.PIPE, start_new_session=True
        )
        site.on_close(janitor.communicate)
        run(["mount", "-t", "tmpfs", "-o", "size=16m,nr_inodes=400", "tmpfs", self.path])

    def strike(self, fault: str) -> None:
        """One of FAULTS."""
        if fault == "read-only":
            # The kernel refuses while a file is open for writing.
            wait_for(lambda: self._remount("ro"), 30, "the disk to be read-only")
            return
        self._filler.mkdir(exist_ok=True)
        try:
            for number in itertools.count():
                (self._filler / str(number)).write_bytes(bytes(1 << 20 if fault == "bytes" else 0))
        except OSError as error:
            assert error.errno == errno.ENOSPC

    def mend(self) -> None:
        self._remount("rw")
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self._filler)

    def _remount(self, option: str):
        return run(["mount", "-o", f"remount,{option}", self.path])


def flip(content: bytes, after: bytes = rb"[0-9a-f]{12}") -> bytes:
    """Changes the byte after the pattern. By default that is in an id, so JSON stays valid."""
    found = re.search(after, content)
    at = found.end() if found else len(content) // 2
    return content[:at] + (b"1" if content[at : at + 1] == b"0" else b"0") + content[at + 1 :]


def _replace_with_folder(file: Path) -> None:
    file.unlink()
    (file / "found").mkdir(parents=True)


DAMAGES = {
    "truncated": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
    "emptied": lambda file: file.write_bytes(b""),
    "zeroed": lambda file: file.write_bytes(bytes(file.stat().st_size)),
    "flipped": lambda file: file.write_bytes(flip(file.read_bytes())),
    "folder": _replace_with_folder,
}
