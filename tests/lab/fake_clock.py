"""A wall clock that a test can set, for chosen processes only. Their steady clock stays real."""

from pathlib import Path

from .running_hub import RunningHub
from .site import Site

HOUR = 3600
YEAR = 365 * 24 * HOUR

# libfaketime takes every absolute timer for one on the wall clock, and moves it. Asio's are on the
# steady clock, and one that is due at once would come years late. This goes in front of it.
REAL_TIMERS = """
#include <sys/syscall.h>
#include <unistd.h>
int timerfd_settime(int timer, int flags, const void* wanted, void* before) {
  return syscall(SYS_timerfd_settime, timer, flags, wanted, before);
}
"""


def _remove_shared_memory(site: Site) -> None:
    """libfaketime leaves these behind in a process that is killed."""
    for pid in site.process_ids():
        for name in (f"faketime_shm_{pid}", f"sem.faketime_sem_{pid}"):
            Path("/dev/shm", name).unlink(missing_ok=True)


class FakeClock:
    """Start a process with `env` to put it on this clock."""

    def __init__(self, site: Site, offset: int = 0):
        self._file = site.new_path("clock")
        self.set(offset)
        site.on_close(lambda: _remove_shared_memory(site))
        libraries = sorted(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
        assert libraries, "libfaketime is missing; run: sudo scripts/setup lab"
        timers = site.new_path("real-timers.so")
        site.run(["clang-19", "-shared", "-fPIC", "-xc", "-", "-o", timers], input=REAL_TIMERS)
        self.env = {
            "LD_PRELOAD": f"{timers}:{libraries[0]}",
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
            "NO_FAKE_STAT": "1",
        }

    def set(self, offset: int) -> None:
        """Seconds ahead of the real time."""
        aside = self._file.with_suffix(".new")
        aside.write_text(f"{offset:+d}\n")
        aside.rename(self._file)


class HubOnClock(RunningHub):
    def __init__(self, clock: FakeClock, *arguments):
        self.clock = clock
        super().__init__(*arguments)

    def words(self, *arguments) -> list:
        settings = [f"{name}={value}" for name, value in self.clock.env.items()]
        return (["env", *settings] if arguments[0] == "serve" else []) + super().words(*arguments)
