"""A process that the daemon talks to through a pipe. It imports what it needs by itself."""

import multiprocessing
import pkgutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection


class Child:
    """`function` is "module:name". It gets its end of the pipe, and must return when the other end closes."""

    def __init__(self, function: str, *arguments: object):
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_run, args=(function, far_end, *arguments))
        with _signals_held():
            self.process.start()
        far_end.close()

    def end(self, grace_s: float = 0) -> None:
        self.process.join(grace_s)
        self.process.kill()
        self.process.join()


def _run(function: str, pipe: Connection, *arguments: object) -> None:
    # Ctrl-C and a service manager signal every process. This one waits for the daemon's order.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    pkgutil.resolve_name(function)(pipe, *arguments)


@contextmanager
def _signals_held() -> Iterator[None]:
    """A child inherits the mask, so Ctrl-C cannot break into its imports."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # its own start would clear the mask
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
