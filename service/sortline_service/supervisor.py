"""Starts the line process, listens to it, and starts it again, stopped, if it dies or hangs."""

import itertools
import logging
import multiprocessing
import threading
import time
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from sortline_hardware.errors import InputError
from sortline_service.line import process
from sortline_service.line.messages import Alarm, Failure, LivePicture, Order, Setup, Snapshot, State
from sortline_service.store import Store

log = logging.getLogger(__name__)

_SYNC_EVERY_S = 0.1
_SILENT_S, _HUNG_S, _STARTING_S = 1.5, 10.0, 120.0
_RESTART_PAUSE_S = 1


class LineUnavailableError(Exception):
    """The line cannot follow an order now. The message says why."""


class Supervisor:
    snapshot: Snapshot

    def __init__(self, setup: Setup, store: Store):
        self.picture: LivePicture | None = None
        self._setup, self._store = setup, store
        self._heard_s = -_STARTING_S
        self._problem: str | None = None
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
        with self._news, suppress(OSError):
            self._pipe.send(Order("exit"))
        for thread in self._threads:
            thread.join()

    @property
    def state(self) -> State:
        return self.snapshot.state if time.monotonic() - self._heard_s < _SILENT_S else State.FAULT

    @property
    def alarms(self) -> list[Alarm]:
        if self.state is State.FAULT:
            cause = f" ({self._problem})" if self._problem else ""
            alarms = [Alarm("line", f"The line is not answering, and is being restarted. Then press Start.{cause}")]
        else:
            alarms = list(self.snapshot.alarms)
            if self._problem:
                alarms.append(Alarm("restarted", f"The line was restarted. Press Start. ({self._problem})"))
        if self._store.problem:
            advice = "The database cannot be written, so the line has stopped. Check the disk, then press Start."
            alarms.append(Alarm("database", f"{advice} ({self._store.problem})"))
        return alarms

    def order(self, action: Literal["start", "stop"]) -> None:
        """Returns once the line has followed it."""
        if action == "start" and (self.state is State.FAULT or self._store.problem):
            raise LineUnavailableError(self.alarms[-1].message)
        with self._news:
            order = Order(action, next(self._orders))
            with suppress(OSError):
                self._pipe.send(order)
            if not self._news.wait_for(lambda: self.snapshot.last_order >= order.number, 2 * _SILENT_S):
                with suppress(OSError):  # a Start that was refused must not take effect later
                    self._pipe.send(Order("stop", next(self._orders)))
                raise LineUnavailableError("The line does not answer.")
        if action == "start":
            if self.snapshot.state is not State.RUNNING:
                raise LineUnavailableError(" ".join(alarm.message for alarm in self.alarms) or "The line was stopped.")
            self._problem = None

    def _launch(self, setup: Setup) -> None:
        setup = replace(setup, first_id=self._store.begin_run())
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=process.run, args=(setup, far_end), name="line")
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
        self._store.end_run()

    def _watch(self) -> None:
        while True:
            while self._receive(_HUNG_S):
                pass
            self._reap(1)
            if self._closing.is_set():
                return
            self._problem = f"its process ended with status {self._process.exitcode}"
            log.error("the line is restarted: %s", self._problem)
            while not self._relaunch():
                if self._closing.wait(_RESTART_PAUSE_S):
                    return

    def _relaunch(self) -> bool:
        try:
            self._launch(replace(self._setup, needs_devices=False))
        except (InputError, OSError) as error:
            self._problem = str(error)
            return False
        if self._closing.is_set():
            with self._news, suppress(OSError):
                self._pipe.send(Order("exit"))
        return True

    def _keep_records(self) -> None:
        while not self._closing.wait(_SYNC_EVERY_S):
            self._store.sync()
            if self._store.problem and self.state is State.RUNNING:
                log.error("the line stops, because the database cannot be written: %s", self._store.problem)
                with suppress(LineUnavailableError):
                    self.order("stop")
