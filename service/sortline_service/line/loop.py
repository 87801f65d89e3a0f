"""Drives the sorter. The controller's and the camera's threads feed one queue, and this loop empties it."""

import itertools
import logging
import math
import queue
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from sortline_hardware.cameras import Camera
from sortline_hardware.cameras.station import Station
from sortline_hardware.controllers import Controller, Report, Trigger
from sortline_hardware.keeper import Keeper
from sortline_hardware.pictures import Picture
from sortline_service.journal import JournalWriter
from sortline_service.line.messages import ModelStatus, Order, Setup, Snapshot
from sortline_service.line.outbox import Outbox
from sortline_service.line.sorter import Sorter, Surroundings
from sortline_service.line.states import Event
from sortline_service.recipe import Recipe
from sortline_service.records import Reason, Record
from sortline_service.vision import Detector
from sortline_service.vision.detector import size_of

log = logging.getLogger(__name__)

_SNAPSHOT_EVERY_S = 0.2
_MOST_EVENTS, _MOST_PICTURES = 1024, 32
_OPEN_S = 30
_PARTING_S = 0.8  # for a tracking controller to say what became of the parts in flight


class Line:
    def __init__(
        self, setup: Setup, devices: tuple[Controller, Camera], detector: Detector, recipe: Recipe, outbox: Outbox
    ):
        self._controller, camera = devices
        self._detector, self._recipe, self._outbox = detector, recipe, outbox
        self._events: queue.Queue[Callable[[], None]] = queue.Queue(_MOST_EVENTS)
        self._pictures: deque[Picture] = deque()  # that wait for the detector
        self._ids = itertools.count(setup.first_id)
        self._read_id = self._added_id = 0
        self._journal = JournalWriter(setup.journal)
        around = Surroundings(
            self._controller,
            self._journal.append,
            outbox.settle,
            time.perf_counter,
            time.time,
            lambda: self._read_id > self._added_id,
        )
        self._sorter = Sorter(setup.config, recipe, setup.earlier, around)
        self._link = Keeper(self._controller, self._read_news, lambda: self._events.put(self._sorter.on_link_lost))
        self._station = Station(camera, self._deliver)
        self._unpictured: dict[int, Record] = {}
        runtime = detector.runtime
        self._model = ModelStatus(detector.name, detector.manifest.types, runtime.device, runtime.description)
        self._last_order = 0
        self._snapshot_s = self._detecting_s = 0.0
        self._exit_s = math.inf

    def connect(self) -> list[str]:
        """Opens the devices, and names each one that failed."""
        problems = []
        for keeper in (self._station.keeper, self._link):  # the camera first, to be ready for any trigger
            keeper.start()
            problems.append(keeper.first_problem(_OPEN_S))
        return list(filter(None, problems))

    def order(self, order: Order) -> None:
        """May be called from any thread."""
        self._events.put(partial(self._on_order, order))

    def run(self) -> None:
        while time.perf_counter() < self._exit_s:
            due_s = self._sorter.send_due()
            if time.perf_counter() >= self._snapshot_s:
                self._sorter.beat()
                self._report()
            if self._exit_s < math.inf and self._sorter.is_idle and self._events.empty():
                break
            with suppress(queue.Empty):
                self._events.get(timeout=max(min(due_s, self._snapshot_s) - time.perf_counter(), 0))()
        self._link.close()
        while not self._events.empty():  # triggers that were read meanwhile get their rows
            self._events.get()()
            self._sorter.send_due()

    def close(self) -> None:
        self._link.close()
        self._station.keeper.close()
        self._journal.close()
        self._outbox.close()

    def _read_news(self) -> None:
        """On the controller's thread, so that the camera never waits for the loop."""
        for news in self._controller.read():
            if isinstance(news, Trigger):
                part_id = self._read_id = next(self._ids)
                self._events.put(partial(self._on_trigger, part_id, news))
                # Also while stopped, so that the camera's frames and the triggers stay in step.
                if not news.bygone and not self._station.request(part_id, news):
                    reason = Reason.OVERLOAD if self._station.keeper.is_open else Reason.NO_PICTURE
                    self._events.put(partial(self._on_no_picture, part_id, reason))
            elif isinstance(news, Report):
                self._events.put(partial(self._sorter.on_report, news))
            else:
                self._events.put(self._sorter.on_restart)

    def _deliver(self, part_id: int, picture: Picture | None, taken_by_s: float) -> None:
        if picture is not None and len(self._pictures) < _MOST_PICTURES:
            self._pictures.append(picture)
            self._events.put(partial(self._on_picture, part_id, taken_by_s))
        else:
            reason = Reason.NO_PICTURE if picture is None else Reason.OVERLOAD
            self._events.put(partial(self._on_no_picture, part_id, reason))

    def _on_trigger(self, part_id: int, trigger: Trigger) -> None:
        record, self._added_id = self._sorter.on_trigger(part_id, trigger), part_id
        if not trigger.bygone:
            self._unpictured[part_id] = record

    def _on_no_picture(self, part_id: int, reason: Reason) -> None:
        del self._unpictured[part_id]
        self._sorter.give_up(part_id, reason)

    def _on_picture(self, part_id: int, taken_by_s: float) -> None:
        record, picture = self._unpictured.pop(part_id), self._pictures.popleft()
        if self._sorter.wants_picture(part_id, self._detecting_s, others_wait=bool(self._pictures)):
            self._inspect(record, picture, taken_by_s)
        else:
            self._sorter.give_up(part_id, Reason.OVERLOAD)
            self._detecting_s *= 0.9  # or one slow run would turn all away
        self._outbox.offer(record, picture)

    def _inspect(self, record: Record, picture: Picture, taken_by_s: float) -> None:
        started_s = time.perf_counter()
        try:
            found = self._detector.inspect(picture)
        except Exception:
            log.exception("part %d: the detector failed", record.id)
            self._sorter.give_up(record.id, Reason.DETECTOR_FAILED)
            return
        self._detecting_s = time.perf_counter() - started_s
        self._sorter.on_detections(record.id, found, size_of(picture), taken_by_s)
        self._outbox.show(record, picture)

    def _on_order(self, order: Order) -> None:
        if order.action == "exit":
            self._exit_s = min(self._exit_s, time.perf_counter() + _PARTING_S)
        self._sorter.on_event(Event(order.action) if self._exit_s == math.inf else Event.STOP)
        self._last_order, self._snapshot_s = order.number, 0

    def _report(self) -> None:
        self._snapshot_s = time.perf_counter() + _SNAPSHOT_EVERY_S
        devices = {"controller": self._link.health(), "camera": self._station.health()}
        belt = self._controller.belt if devices["controller"].ok else "unknown"
        snapshot = Snapshot(
            state=self._sorter.state,
            last_order=self._last_order,
            model=self._model,
            recipe=self._recipe,
            devices=devices,
            belt=belt,
            troubles=self._sorter.troubles.present(devices, belt),
            skipped_pictures=self._outbox.skipped_pictures,
            dropped_pictures=self._outbox.dropped_pictures,
        )
        self._outbox.tell(snapshot)
