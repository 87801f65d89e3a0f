"""Drives the sorter. The controller's and the camera's threads feed one queue, and this loop empties it."""

import itertools
import logging
import math
import queue
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sortline_hardware.cameras import Camera
from sortline_hardware.cameras.station import Station
from sortline_hardware.controllers import Controller, Report, TestFired, Trigger
from sortline_hardware.keeper import Keeper
from sortline_hardware.levels import Frame, eight_bits, fits
from sortline_hardware.pictures import Picture
from sortline_service.journal import JournalWriter
from sortline_service.line.loading import Loaded
from sortline_service.line.messages import Order, Setup, Snapshot
from sortline_service.line.orders import Orders
from sortline_service.line.outbox import Outbox, Shown
from sortline_service.line.plc import PlcController
from sortline_service.line.riders import Riders
from sortline_service.line.sorter import Sorter, Surroundings
from sortline_service.line.states import State
from sortline_service.records import Reason, Record
from sortline_service.vision import Detection
from sortline_service.vision.detector import size_of
from sortline_service.words import RefusedError

log = logging.getLogger(__name__)

_SNAPSHOT_EVERY_S = 0.2
_MEASURE_EVERY_S = 1  # while sorting, since it takes as long as a decision
_MOST_EVENTS, _MOST_PICTURES = 1024, 32
_OPEN_S = 30


class Line:
    def __init__(self, setup: Setup, devices: tuple[Controller, Camera], loaded: Loaded, outbox: Outbox):
        self._controller, camera = devices
        self._loaded, self._outbox = loaded, outbox
        self._events: queue.Queue[Callable[[], None]] = queue.Queue(_MOST_EVENTS)
        self._pictures: deque[Frame] = deque()  # that wait for the detector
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
        self._sorter = Sorter(setup.config, loaded.recipe, setup.earlier, around)
        self._orders = Orders(setup.config, self._sorter, self._controller, self._report_now)
        self._riders = Riders(setup.config)
        self._link = Keeper(self._controller, self._read_news, lambda: self._events.put(self._sorter.on_link_lost))
        self._station = Station(camera, self._deliver)
        self._unpictured: dict[int, Record] = {}
        self._snapshot_s = self._detecting_s = self._measured_s = 0.0

    def connect(self) -> list[str]:
        """Opens the devices, and names each one that failed."""
        problems = []
        for keeper in (self._station.keeper, self._link):  # the camera first, to be ready for any trigger
            keeper.start()
            problems.append(keeper.first_problem(_OPEN_S))
        if isinstance(self._controller, PlcController):  # it calls us, and can do so only once we run
            problems.pop()
        return list(filter(None, problems))

    def order(self, order: Order) -> None:
        """May be called from any thread."""
        self._events.put(partial(self._orders.follow, order))

    def change_recipe(self, order: Order, loaded: Loaded | RefusedError) -> None:
        """May be called from any thread. It takes effect between two decisions."""
        self._events.put(partial(self._on_recipe, order, loaded))

    def run(self) -> None:
        while time.perf_counter() < self._orders.exit_s:
            due_s = self._sorter.send_due()
            if time.perf_counter() >= self._snapshot_s:
                self._sorter.beat()
                self._report()
            if self._orders.exit_s < math.inf and self._sorter.is_idle and self._events.empty():
                break
            with suppress(queue.Empty):
                self._events.get(timeout=max(min(due_s, self._snapshot_s) - time.perf_counter(), 0))()
        self._link.close()
        while not self._events.empty():  # triggers that were read meanwhile get their rows
            self._events.get()()
            self._sorter.send_due()

    def close(self) -> None:
        self._link.close()  # also if it never ran
        self._station.keeper.close()
        self._journal.close()
        self._outbox.close()

    def _read_news(self) -> None:
        """On the controller's thread, so that the camera never waits for the loop."""
        for news in self._controller.read():
            if isinstance(news, Trigger):
                self._number(news)
            elif isinstance(news, Report):
                self._events.put(partial(self._sorter.on_report, news))
            elif isinstance(news, TestFired):
                self._events.put(partial(self._orders.on_test_fired, news))
            else:
                self._events.put(self._sorter.on_restart)
        while self._orders.software_triggers:
            if not (order := self._orders.software_triggers.popleft()).is_overdue:
                part_id = self._number(Trigger(time.perf_counter(), by_software=True))
                self._events.put(partial(self._orders.answer, order, part_id))

    def _number(self, trigger: Trigger) -> int:
        part_id = self._read_id = next(self._ids)
        self._events.put(partial(self._on_trigger, part_id, trigger))
        # Also while stopped, so that the camera's frames and the triggers stay in step.
        if not trigger.bygone and not self._station.request(part_id, trigger):
            reason = Reason.OVERLOAD if self._station.keeper.is_open else Reason.NO_PICTURE
            self._events.put(partial(self._on_no_picture, part_id, reason))
        return part_id

    def _deliver(self, part_id: int, picture: Frame | None, taken_by_s: float) -> None:
        if picture is not None and len(self._pictures) < _MOST_PICTURES:
            self._pictures.append(picture)
            self._events.put(partial(self._on_picture, part_id, taken_by_s))
        else:
            reason = Reason.NO_PICTURE if picture is None else Reason.OVERLOAD
            self._events.put(partial(self._on_no_picture, part_id, reason))

    def _on_trigger(self, part_id: int, trigger: Trigger) -> None:
        record, self._added_id = self._sorter.on_trigger(part_id, trigger), part_id
        if isinstance(self._controller, PlcController):
            self._controller.accept(record)
        if not trigger.bygone:
            self._unpictured[part_id] = record
        if not (trigger.bygone or trigger.by_software):
            self._riders.add(record, trigger.at_s, self._controller.inputs)

    def _on_no_picture(self, part_id: int, reason: Reason) -> None:
        del self._unpictured[part_id]
        self._sorter.give_up(part_id, reason)

    def _on_picture(self, part_id: int, taken_by_s: float) -> None:
        record, frame = self._unpictured.pop(part_id), self._pictures.popleft()
        levels = self._loaded.detector.manifest.levels
        picture, self._sorter.troubles.shallow = eight_bits(frame, levels), not fits(frame, levels)
        if self._sorter.troubles.shallow:
            self._sorter.give_up(part_id, Reason.PICTURE_DEPTH)
            self._show(record, [], picture)
        elif self._sorter.wants_picture(part_id, self._detecting_s, others_wait=bool(self._pictures)):
            self._inspect(record, picture, taken_by_s)
        else:
            self._sorter.give_up(part_id, Reason.OVERLOAD)
            self._detecting_s *= 0.9  # or one slow run would turn all away
            if record.reason is Reason.STOPPED and not self._pictures:
                self._on_look(picture, record)
        self._outbox.offer(record, picture)

    def _inspect(self, record: Record, picture: Picture, taken_by_s: float) -> None:
        started_s = time.perf_counter()
        try:
            found = self._loaded.detector.inspect(picture)
        except Exception:
            log.exception("part %d: the detector failed", record.id, extra={"facts": {"part": record.id}})
            self._sorter.give_up(record.id, Reason.DETECTOR_FAILED)
            return
        self._detecting_s = time.perf_counter() - started_s
        self._sorter.on_detections(record.id, found, size_of(picture), taken_by_s)
        self._show(record, found, picture)

    def _on_look(self, frame: Frame, record: Record | None = None) -> None:
        """For a picture that decides nothing."""
        picture = eight_bits(frame, self._loaded.detector.manifest.levels)
        found: list[Detection] = []
        if self._orders.is_watched and self._sorter.state is State.STOPPED:
            with suppress(Exception):  # a part's picture would say why
                found = self._loaded.detector.detect(picture)
        self._show(record, found, picture)

    def _show(self, record: Record | None, found: list[Detection], picture: Picture) -> None:
        side, now_s = None, time.perf_counter()
        if self._orders.is_watched and (
            self._sorter.state is State.STOPPED or now_s > self._measured_s + _MEASURE_EVERY_S
        ):
            side, self._measured_s = max(self._loaded.detector.manifest.input_size), now_s
        self._outbox.show(Shown(record and replace(record), found, picture, side))

    def _on_recipe(self, order: Order, loaded: Loaded | RefusedError) -> None:
        if isinstance(loaded, Loaded):
            self._loaded, self._sorter.recipe = loaded, loaded.recipe
        self._orders.answer(order, None if isinstance(loaded, Loaded) else loaded)

    def _report_now(self) -> None:
        self._snapshot_s = 0

    def _report(self) -> None:
        self._snapshot_s = time.perf_counter() + _SNAPSHOT_EVERY_S
        if self._orders.is_watched and self._sorter.state is State.STOPPED:
            self._station.look(lambda frame: self._events.put(partial(self._on_look, frame)))
        devices = {"controller": self._link.health(), "camera": self._station.health()}
        belt, inputs = (
            (self._controller.belt, self._controller.inputs) if devices["controller"].ok else ("unknown", None)
        )
        snapshot = Snapshot(
            state=self._sorter.state,
            answers=dict(self._orders.answers),
            model=self._loaded.status,
            recipe=self._loaded.recipe,
            devices=devices,
            belt=belt,
            belt_view=self._riders.view(time.perf_counter(), inputs),
            inputs=inputs,
            troubles=self._sorter.troubles.present(devices, belt),
            skipped_pictures=self._outbox.skipped_pictures,
            dropped_pictures=self._outbox.dropped_pictures,
        )
        self._outbox.tell(snapshot)
