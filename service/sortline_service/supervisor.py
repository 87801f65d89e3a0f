"""Starts the line process, listens to it, and starts it again, stopped, if it dies or hangs."""

import itertools
import logging
import multiprocessing
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from multiprocessing import resource_tracker
from typing import Literal

from sortline_hardware.errors import InputError
from sortline_service.line import process
from sortline_service.line.messages import Alarm, Failure, LivePicture, Order, Setup, Snapshot, State
from sortline_service.store import Store

log = logging.getLogger(__name__)

_SYNC_EVERY_S = 0.1
_SILENT_S, _HUNG_S, _STARTING_S = 1.5, 10.0, 120.0
_RESTART_PAUSE_S = 1
_UNWRITTEN_S = 5  # the journal bridges a shorter lock


class LineUnavailableError(Exception):
    """The line cannot follow an order now. The message says why."""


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


class Supervisor:
    snapshot: Snapshot

    def __init__(self, setup: Setup, store: Store):
        self.picture: LivePicture | None = None
        self._setup, self._store = setup, store
        self._heard_s = -_STARTING_S
        self.interruption: Alarm | None = None  # why the line stopped by itself; it stays until Start
        self._orders = itertools.count(1)
        self._news = threading.Condition()
        self._closing = threading.Event()
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._watch, self._keep_records)]

    def start(self) -> None:
        """Returns when the model is warm and the devices are open."""
        self._launch(self._setup)
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._closing.set()
        self._tell("exit")
        for thread in self._threads:
            thread.join()

    @property
    def state(self) -> State:
        return self.snapshot.state if time.monotonic() - self._heard_s < _SILENT_S else State.FAULT

    @property
    def alarms(self) -> list[Alarm]:
        if self.state is State.FAULT:
            alarms = [Alarm("line", "The line is not answering, and is being restarted.")]
        else:
            alarms = list(self.snapshot.alarms)
        if self.interruption:
            alarms.append(self.interruption)
        if self._store.problem:
            alarms.append(Alarm("database", f"The database cannot be written. Check the disk. ({self._store.problem})"))
        return alarms

    def order(self, action: Literal["start", "stop"]) -> None:
        """Returns once the line has followed it."""
        if action == "start" and (self.state is State.FAULT or self._store.problem):
            raise LineUnavailableError(self.alarms[-1].message)
        with self._news:
            number = self._tell(action)
            if not self._news.wait_for(lambda: self.snapshot.last_order >= number, 2 * _SILENT_S):
                self._tell("stop")  # a Start that was refused must not take effect later
                raise LineUnavailableError("The line does not answer.")
        if action == "start":
            if self.snapshot.state is not State.RUNNING:
                raise LineUnavailableError(" ".join(alarm.message for alarm in self.alarms) or "The line was stopped.")
            self.interruption = None

    def _tell(self, action: Literal["start", "stop", "exit"]) -> int:
        with self._news:
            order = Order(action, next(self._orders))
            with suppress(OSError):  # the process is gone, and comes back stopped
                self._pipe.send(order)
        return order.number

    def _launch(self, setup: Setup) -> None:
        setup = replace(setup, first_id=self._store.begin_run())
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=process.run, args=(setup, far_end), name="line")
        with _signals_held():
            self._process.start()
        far_end.close()
        try:
            first = self._receive(_STARTING_S)
            if not isinstance(first, Snapshot):
                raise InputError(first.message if isinstance(first, Failure) else "the line process did not start")
        except BaseException:
            self._reap(0)
            raise

    def _receive(self, timeout_s: float) -> object:
        """The next message, or None if the process has ended or hangs."""
        try:
            message = self._pipe.recv() if self._pipe.poll(timeout_s) else None
        except (EOFError, OSError):
            return None
        if isinstance(message, LivePicture):
            self.picture = message
        elif isinstance(message, Snapshot):
            with self._news:
                self.snapshot, self._heard_s = message, time.monotonic()
                self._news.notify_all()
        return message

    def _reap(self, grace_s: float) -> None:
        self._heard_s = -_STARTING_S
        self._process.join(grace_s)
        self._process.kill()
        self._process.join()
        with self._news:
            self._pipe.close()
        with suppress(InputError):  # the journal keeps the entries for the next start
            self._store.end_run()

    def _watch(self) -> None:
        while True:
            while self._receive(_HUNG_S):
                pass
            self._reap(1)
            if self._closing.is_set():
                return
            self._interrupt(f"its process ended with status {self._process.exitcode}")
            while not self._relaunch():
                if self._closing.wait(_RESTART_PAUSE_S):
                    return

    def _relaunch(self) -> bool:
        try:
            self._launch(replace(self._setup, needs_devices=False))
        except (InputError, OSError) as error:
            self._interrupt(str(error))
            return False
        if self._closing.is_set():
            self._tell("exit")
        return True

    def _interrupt(self, cause: str) -> None:
        alarm = Alarm("interrupted", f"The line stopped by itself. Press Start to go on. ({cause})")
        if alarm != self.interruption:
            log.error("the line has stopped: %s", cause)
        self.interruption = alarm

    def _keep_records(self) -> None:
        written_s = time.monotonic()
        while not self._closing.wait(_SYNC_EVERY_S):
            self._store.sync()
            if not (problem := self._store.problem):
                written_s = time.monotonic()
            elif time.monotonic() - written_s > _UNWRITTEN_S and self.state is State.RUNNING:
                self._interrupt(f"the database could not be written: {problem}")
                self._tell("stop")
