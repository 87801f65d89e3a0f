"""Drives the tracker. The controller's and the camera's threads feed one queue, and this loop empties it."""

import itertools
import logging
import queue
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from sortline_hardware.cameras import Camera
from sortline_hardware.cameras.station import Station
from sortline_hardware.controllers import Controller, Trigger
from sortline_hardware.errors import DeviceError
from sortline_hardware.keeper import Keeper
from sortline_hardware.pictures import Picture
from sortline_service.config import Gate
from sortline_service.journal import JournalWriter
from sortline_service.line.alarms import Alarms
from sortline_service.line.messages import ModelStatus, Order, Setup, Snapshot, State
from sortline_service.line.outbox import Outbox
from sortline_service.line.tracker import MOST_IN_FLIGHT, Part, Tracker
from sortline_service.records import Outcome, Reason, Record
from sortline_service.vision import Detector
from sortline_service.vision.detector import size_of
from sortline_service.vision.verdict import judge

log = logging.getLogger(__name__)

_SNAPSHOT_EVERY_S = 0.2
_MOST_EVENTS = 64  # each may hold a frame
_OPEN_S = 30


class Line:
    def __init__(
        self,
        setup: Setup,
        devices: tuple[Controller, Camera],
        detector: Detector,
        routes: Mapping[str, Gate],
        outbox: Outbox,
    ):
        self._controller, camera = devices
        self._detector, self._outbox = detector, outbox
        self._events: queue.Queue[Callable[[], None]] = queue.Queue(_MOST_EVENTS)
        self._link = Keeper(self._controller, self._read_triggers, lambda: self._events.put(self._on_link_lost))
        self._station = Station(camera, self._deliver)
        self._tracker = Tracker(routes, setup.config.controller.deadline_ms / 1000)
        self._ids = itertools.count(setup.first_id)
        self._journal = JournalWriter(setup.journal)
        self._unrecorded: dict[int, Record] = {}
        self._alarms = Alarms(detector.manifest.picture_size)
        runtime = detector.runtime
        self._model = ModelStatus(detector.name, detector.manifest.types, runtime.device, runtime.description)
        self._gates = {gate.number: [t for t in routes if routes[t] is gate] for gate in setup.config.gates}
        self._running = self._exiting = False
        self._last_order = 0
        self._snapshot_s = 0.0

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
        while not (self._exiting and self._events.empty()):
            wait_s = min(self._tracker.next_due_s(), self._snapshot_s) - time.perf_counter()
            with suppress(queue.Empty):
                self._events.get(timeout=max(wait_s, 0))()
            self._send_due()
            if time.perf_counter() >= self._snapshot_s:
                self._catch_up()
                self._report()

    def close(self) -> None:
        self._link.close()
        self._station.keeper.close()
        self._journal.close()

    def _read_triggers(self) -> None:
        """On the controller's thread, so that the camera never waits for the loop."""
        for trigger in self._controller.read():
            part_id = next(self._ids)
            self._events.put(partial(self._on_trigger, part_id, trigger))
            # Also while stopped, so that the camera's frames and the triggers stay in step.
            if not self._station.request(part_id, trigger):
                self._deliver(part_id, None)

    def _deliver(self, part_id: int, picture: Picture | None) -> None:
        self._events.put(partial(self._on_picture, part_id, picture))

    def _on_trigger(self, part_id: int, trigger: Trigger) -> None:
        wall_s = time.time() - (time.perf_counter() - trigger.at_s)
        self._record(self._tracker.add(part_id, trigger, wall_s, running=self._running).record)

    def _on_picture(self, part_id: int, picture: Picture | None) -> None:
        part = self._tracker.undecided(part_id, time.perf_counter())
        if not part:
            return
        if picture is None:
            part.recheck(Reason.NO_PICTURE)
            return
        try:
            found = self._detector.inspect(picture)
        except Exception:
            log.exception("part %d: the detector failed", part_id)
            part.recheck(Reason.DETECTOR_FAILED)
            return
        manifest, size = self._detector.manifest, size_of(picture)
        suits = manifest.suits(size)
        self._alarms.odd_size = None if suits else size
        part.record.detections, part.record.model = found, self._detector.name
        self._tracker.decide(part, judge(found, size, manifest.thresholds), time.perf_counter())
        if not suits:
            part.recheck(Reason.PICTURE_SHAPE)
        self._send_due()
        if part.record.outcome is Outcome.IN_FLIGHT:  # it waits for its gate's delay
            self._record(part.record)
        self._outbox.show(part.record, picture)

    def _on_link_lost(self) -> None:
        """A board that comes back may have restarted, and would take old commands for new parts."""
        self._tracker.recheck_all(Reason.LINK_LOST)

    def _on_order(self, order: Order) -> None:
        self._catch_up()
        self._exiting = self._exiting or order.action == "exit"
        self._running = order.action == "start" and not self._exiting and not self._unrecorded
        if self._running:
            self._alarms.journal_problem = None
        else:
            self._tracker.recheck_all(Reason.STOPPED)
        if self._exiting:
            self._send_due()
            self._link.stop()
        self._last_order, self._snapshot_s = order.number, 0

    def _send_due(self) -> None:
        for part in self._tracker.due(time.perf_counter()):
            self._send(part)
            self._alarms.count(part.record)

    def _send(self, part: Part) -> None:
        """No gate fires for a part whose record would not outlive this process."""
        record = part.record
        recorded = self._record(record)
        if record.gate and (not recorded or time.perf_counter() > part.latest_s):
            part.recheck(Reason.TOO_LATE if recorded else Reason.NOT_RECORDED)
            self._record(record)
        outcome, reason = Outcome.SORTED, Reason.IDENTIFIED
        try:
            self._controller.send(record.id, record.gate or 0, part.trigger)
        except DeviceError:
            outcome, reason = Outcome.LOST, Reason.LINK_LOST  # some of the command may have left
        if record.gate:
            record.outcome, record.reason = outcome, reason
            self._record(record)

    def _record(self, record: Record) -> bool:
        try:
            self._journal.append(record)
        except OSError as error:
            if not self._alarms.journal_problem:
                log.error("the line stops, because parts cannot be recorded: %s", error)
            self._alarms.journal_problem, self._running = str(error), False
            self._tracker.recheck_all(Reason.NOT_RECORDED)
            if len(self._unrecorded) < 50 * MOST_IN_FLIGHT:
                self._unrecorded[record.id] = record
            return False
        self._unrecorded.pop(record.id, None)
        return True

    def _catch_up(self) -> None:
        """Writes the records that waited in memory for a full disk."""
        while self._unrecorded and self._record(next(iter(self._unrecorded.values()))):
            pass

    def _report(self) -> None:
        self._snapshot_s = time.perf_counter() + _SNAPSHOT_EVERY_S
        devices = {"controller": self._link.health(), "camera": self._station.health()}
        state = State.RUNNING if self._running else State.STOPPED
        alarms, skipped = self._alarms.active(devices), self._outbox.skipped_pictures
        self._outbox.tell(Snapshot(state, self._last_order, self._model, self._gates, devices, alarms, skipped))
