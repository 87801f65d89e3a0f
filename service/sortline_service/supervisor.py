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

from sortline_hardware.controllers.tracking_protocol import REMEMBERED_PARTS
from sortline_hardware.errors import InputError
from sortline_service.alarms import Trouble
from sortline_service.line import process
from sortline_service.line.messages import Failure, KeptPicture, LivePicture, Order, Setup, Snapshot
from sortline_service.line.states import State
from sortline_service.store import Store
from sortline_service.store.pictures import PictureWriter

log = logging.getLogger(__name__)

_SILENT_S, _HUNG_S, _STARTING_S = 1.5, 10.0, 120.0
_RESTART_PAUSE_S = 1
_SILENT = Trouble("line", "The line is not answering. Unless it recovers within seconds, it is restarted, stopped.")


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

    def __init__(self, setup: Setup, store: Store, pictures: PictureWriter):
        self.picture: LivePicture | None = None
        self._setup, self._store, self._pictures = setup, store, pictures
        self._heard_s = -_STARTING_S
        self.interruption: Trouble | None = None  # why the line stopped by itself; it stays until Start
        self._holds_records = False  # in the line's memory, for want of disk space
        self._orders = itertools.count(1)
        self._news = threading.Condition()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="supervisor", daemon=True)

    def start(self) -> None:
        """Returns when the model is warm and the devices are open."""
        self._launch(self._setup)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._tell("exit")
        while self._thread.is_alive():
            self._thread.join(_SILENT_S)
            self.kill_if_hung()

    def kill_if_hung(self) -> None:
        """For another thread to call, since a process that hangs in the middle of a message holds up the reader."""
        if self._heard_s > 0 and time.monotonic() - self._heard_s > _HUNG_S:
            self._process.kill()

    @property
    def state(self) -> State:
        return self.snapshot.state if time.monotonic() - self._heard_s < _SILENT_S else State.FAULT

    @property
    def dropped_pictures(self) -> int:
        return self.snapshot.dropped_pictures + self._pictures.dropped

    @property
    def troubles(self) -> list[Trouble]:
        troubles = [_SILENT] if self.state is State.FAULT else self.snapshot.troubles
        return [*troubles, *filter(None, [self.interruption])]

    def order(self, action: Literal["start", "dry_run", "stop"]) -> None:
        """Returns once the line has followed it."""
        if action != "stop" and self.state is State.FAULT:
            raise LineUnavailableError(_SILENT.message)
        with self._news:
            number = self._tell(action)
            if not self._news.wait_for(lambda: self.snapshot.last_order >= number, 2 * _SILENT_S):
                self._tell("stop")  # a Start that was refused must not take effect later
                raise LineUnavailableError("The line does not answer.")
        if action != "stop":
            if self.snapshot.state is State.STOPPED:
                raise LineUnavailableError(" ".join(one.message for one in self.troubles) or "The line was stopped.")
            self.interruption = None

    def halt(self, cause: str) -> None:
        self._interrupt(cause)
        self._tell("stop")

    def _tell(self, action: Literal["start", "dry_run", "stop", "exit"]) -> int:
        with self._news:
            order = Order(action, next(self._orders))
            with suppress(OSError):  # the process is gone, and comes back stopped
                self._pipe.send(order)
        return order.number

    def _launch(self, setup: Setup) -> None:
        setup = replace(setup, first_id=self._store.begin_run())
        if setup.config.controller.kind == "tracking":
            setup = replace(setup, earlier=self._store.history().newest(REMEMBERED_PARTS)[::-1])
        context = multiprocessing.get_context("spawn")
        self._holds_records = False
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=process.run, args=(setup, far_end), name="line")
        with _signals_held():
            self._process.start()
        far_end.close()
        try:
            first = self._receive(_STARTING_S)
            if not isinstance(first, Snapshot):
                raise InputError(first.message if isinstance(first, Failure) else "the line process did not start")
            self._store.save_recipe(first.recipe)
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
        elif isinstance(message, KeptPicture):
            self._pictures.keep(message.part, message.jpeg, routine=message.routine)
        elif isinstance(message, Snapshot):
            with self._news:
                self.snapshot, self._heard_s = message, time.monotonic()
                self._news.notify_all()
            self._holds_records = any(trouble.code == "journal" for trouble in message.troubles)
        return message

    def _reap(self, grace_s: float) -> None:
        self._heard_s = -_STARTING_S
        self._process.join(grace_s)
        self._process.kill()
        self._process.join()
        with self._news:
            self._pipe.close()
        with suppress(InputError):  # the journal keeps the entries for the next start
            self._store.end_run(whole=not self._holds_records)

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
        trouble = Trouble("interrupted", f"The line stopped by itself. Press Start to go on. ({cause})")
        if trouble != self.interruption:
            log.error("the line has stopped: %s", cause)
        self.interruption = trouble
