"""The daemon's end of the line process: talks to it, and starts it again, stopped, if it dies or hangs."""

import itertools
import logging
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace

from sortline_hardware.controllers.tracking_protocol import REMEMBERED_PARTS
from sortline_hardware.errors import InputError
from sortline_service.alarms import Trouble
from sortline_service.child import Child
from sortline_service.config import Config
from sortline_service.line import spawn_line
from sortline_service.line.messages import Failure, KeptPicture, LivePicture, Order, Setup, Snapshot
from sortline_service.line.states import State
from sortline_service.store import Store
from sortline_service.store.pictures import PictureWriter
from sortline_service.words import RefusedError

log = logging.getLogger(__name__)

_SILENT_S, _HUNG_S, _STARTING_S = 1.5, 10.0, 120.0
_ANSWER_S, _RESTART_PAUSE_S = 3, 1


class LineProcess:
    snapshot: Snapshot

    def __init__(self, setup: Setup, source: str, store: Store, pictures: PictureWriter):
        self.picture: LivePicture | None = None  # the last part's
        self.view: LivePicture | None = None  # the last with meters
        self.viewed_at = 0.0
        self._setup, self._source, self._store, self._pictures = setup, source, store, pictures
        self._heard_s = -_STARTING_S
        self.interruption: Trouble | None = None  # why the line stopped by itself; it stays until Start
        self._holds_records = False  # in the line's memory, for want of disk space
        self._restart: tuple[Setup, Future[None]] | None = None
        self._proposed: tuple[int, Config] | None = None  # by this order; a later process gets it only if this one did
        self._orders = itertools.count(1)
        self._news = threading.Condition()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="supervisor", daemon=True)

    def start(self, child: Child) -> None:
        """Returns when the model is warm and the devices are open."""
        self._launch(self._setup, child)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._tell(Order("exit"))
        while self._thread.is_alive():
            self._thread.join(_SILENT_S)
            self.kill_if_hung()

    def kill_if_hung(self) -> None:
        """For another thread to call, since a process that hangs in the middle of a message holds up the reader."""
        if self._heard_s > 0 and time.monotonic() - self._heard_s > _HUNG_S:
            self._child.process.kill()

    @property
    def state(self) -> State:
        if self._restart:
            return State.STOPPED
        return self.snapshot.state if time.monotonic() - self._heard_s < _SILENT_S else State.FAULT

    @property
    def dropped_pictures(self) -> int:
        return self.snapshot.dropped_pictures + self._pictures.dropped

    @property
    def troubles(self) -> list[Trouble]:
        troubles = [Trouble("line")] if self.state is State.FAULT else self.snapshot.troubles
        return [*troubles, *filter(None, [self.interruption])]

    def restart(self, config: Config) -> None:
        """With other settings. If a device that works now refuses them, the line comes back with the old ones."""
        done: Future[None] = Future()
        with self._news:
            if self.state is not State.STOPPED:
                raise RefusedError("not_stopped")
            all_well = all(health.ok for health in self.snapshot.devices.values())
            self._restart = (replace(self._setup, config=config, needs_devices=all_well), done)
            self._tell(Order("exit"))
        done.result()

    def change_recipe(self, config: Config) -> None:
        """The line keeps sorting while it loads the model."""
        try:
            self._ask(Order("change_recipe", config=config))
        except RefusedError:
            if self._proposed:  # unanswered, and it must not sort by a recipe that was refused
                self._proposed = None
                self._child.process.kill()
            raise
        with suppress(InputError):  # the next start saves it
            self._store.save_recipe(self.snapshot.recipe)

    def _ask(self, order: Order) -> int | None:
        timeout_s = _STARTING_S if order.config else _ANSWER_S
        with self._news:
            if self._restart or (order.action != "stop" and self.state is State.FAULT):
                raise RefusedError("busy" if self._restart else "line_down")
            child, number = self._child, self._tell(order)
            if order.config:
                self._proposed = (number, order.config)
            self._news.wait_for(lambda: number in self.snapshot.answers or child.pipe.closed, timeout_s)
            answer = self.snapshot.answers.get(number, RefusedError("no_answer"))
        if isinstance(answer, RefusedError):
            raise answer
        return answer

    def _tell(self, order: Order) -> int:
        with self._news:
            order = replace(order, number=next(self._orders))
            with suppress(OSError):  # the process is gone, and comes back stopped
                self._child.pipe.send(order)
        return order.number

    def _launch(self, setup: Setup, child: Child) -> None:
        try:
            setup = replace(setup, first_id=self._store.begin_run())
            if setup.config.controller.kind == "tracking":
                setup = replace(setup, earlier=self._store.history().newest(REMEMBERED_PARTS)[::-1])
            child.pipe.send(setup)
        except BaseException:
            child.end()
            raise
        self._child, self._holds_records = child, False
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
            message = self._child.pipe.recv() if self._child.pipe.poll(timeout_s) else None
        except (EOFError, OSError):
            return None
        if isinstance(message, LivePicture):
            if message.record:
                self.picture = message
            if message.meters:
                self.view, self.viewed_at = message, time.time()
        elif isinstance(message, KeptPicture):
            self._pictures.keep(message.part, message.jpeg, routine=message.routine)
        elif isinstance(message, Snapshot):
            with self._news:
                self.snapshot, self._heard_s = message, time.monotonic()
                if self._proposed and self._proposed[0] in message.answers:
                    (number, config), self._proposed = self._proposed, None
                    self._setup = self._setup if message.answers[number] else replace(self._setup, config=config)
                self._news.notify_all()
            self._holds_records = any(trouble.code == "journal" for trouble in message.troubles)
        return message

    def _reap(self, grace_s: float) -> None:
        self._heard_s = -_STARTING_S
        self._child.end(grace_s)
        with self._news:
            self._child.pipe.close()
            self._news.notify_all()
        with suppress(InputError):  # the journal keeps the entries for the next start
            self._store.end_run(whole=not self._holds_records)

    def _watch(self) -> None:
        while True:
            while self._receive(_HUNG_S):
                pass
            self._reap(1)
            if self._restart and self._restart_as_asked(*self._restart):
                continue
            if self._closing.is_set():
                return
            self._interrupt(f"its process ended with status {self._child.process.exitcode}")
            while problem := self._relaunch(replace(self._setup, needs_devices=False)):
                self._interrupt(problem)
                if self._closing.wait(_RESTART_PAUSE_S):
                    return

    def _restart_as_asked(self, setup: Setup, done: Future[None]) -> bool:
        """Gives whether there is a line process now."""
        if not (problem := self._relaunch(setup, as_asked=True)):
            self._setup, self._restart = setup, None
            done.set_result(None)
            return True
        is_back = not self._relaunch(replace(self._setup, needs_devices=False), as_asked=True)
        self._restart = None
        done.set_exception(RefusedError("settings_refused", problem.removeprefix(f"{self._source}: ")))
        return is_back

    def _relaunch(self, setup: Setup, *, as_asked: bool = False) -> str | None:
        """Gives the problem, if there is one."""
        try:
            self._launch(setup, spawn_line(setup.config, self._source))
        except (InputError, OSError) as error:
            return str(error)
        if self._closing.is_set() or (self._restart and not as_asked):
            self._tell(Order("exit"))  # its predecessor got that order
        return None

    def _interrupt(self, cause: str) -> None:
        if (trouble := Trouble("interrupted", cause)) != self.interruption:
            log.error("the line has stopped: %s", cause)
        self.interruption = trouble
