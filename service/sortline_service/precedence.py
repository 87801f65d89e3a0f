"""Who gets the CPU first. On Linux a priority holds for the calling thread, and for those that it starts later."""

import os
import subprocess
import sys
from contextlib import suppress

_AHEAD, _BEHIND, _LAST = -10, 10, 19  # niceness
LAST_ON_WINDOWS: int = getattr(subprocess, "IDLE_PRIORITY_CLASS", 0)  # a creation flag, in place of `go_last`


def go_first() -> None:
    """For the line. It needs a nice limit of 30, which the compose file and the systemd unit give."""
    if sys.platform != "win32":
        with suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, 0, min(os.nice(0), _AHEAD))


def give_way() -> None:
    """For work that someone waits for."""
    if sys.platform != "win32":
        os.nice(_BEHIND)


def go_last(process: int) -> None:
    """For a training that has just been started."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, process, _LAST)
