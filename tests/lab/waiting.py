"""Waiting for a condition with a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_for(condition: Callable[[], T], timeout: float = 60, what: str = "a condition") -> T:
    """Returns the condition's first true value.

    An AssertionError (which a failed command is) or an OSError counts as "not yet", and the
    last one is shown when time runs out.
    """
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        try:
            if value := condition():
                return value
            last = repr(value)
        except (AssertionError, OSError) as error:
            last = f"{type(error).__name__}: {error}"
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}; last saw {last}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)


def holds_for(condition: Callable[[], object], seconds: float, what: str) -> None:
    """Fails as soon as the condition is false. For showing that something does not happen."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"expected for {seconds} s: {what}"
        time.sleep(0.2)
