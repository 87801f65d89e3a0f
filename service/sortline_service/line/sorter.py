"""All that the line decides, from news and pictures to records and commands.

It has no threads and is handed its clocks and outputs, so the daemon and the simulation run the same code.
"""

import logging
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sortline_hardware.controllers import Commands, Report, Trigger
from sortline_hardware.errors import DeviceError
from sortline_service.config import Config
from sortline_service.line.fates import Fates
from sortline_service.line.states import NEXT, Event, State
from sortline_service.line.tracker import MOST_IN_FLIGHT, Part, Tracker
from sortline_service.line.troubles import Troubles
from sortline_service.recipe import Recipe
from sortline_service.records import Outcome, Reason, Record
from sortline_service.vision import Detection

log = logging.getLogger(__name__)

_NEVER_TOO_SLOW_MS = 40
_MOST_UNRECORDED = 50 * MOST_IN_FLIGHT


@dataclass(frozen=True)
class Surroundings:
    controller: Commands
    append: Callable[[Record], None]  # to the journal; raises OSError
    settled: Callable[[Record], None]  # the part is no longer in flight
    now_s: Callable[[], float]
    wall_s: Callable[[], float]
    trigger_waits: Callable[[], bool] = lambda: False  # one has been read, but not handed over yet


class Sorter:
    def __init__(self, config: Config, recipe: Recipe, earlier: Iterable[Record], around: Surroundings):
        self.state = State.STOPPED
        self.troubles = Troubles()
        self.recipe, self._around = recipe, around  # a part is decided by the recipe of the moment, as a whole
        self._tracker = Tracker(config.gates, config.controller.deadline_ms / 1000)
        self._calibration = config.calibration
        self._fates = Fates(earlier)
        self._too_slow_ms = math.inf  # for a tracking controller's gates, as far as its reports have shown
        self._unrecorded: dict[int, Record] = {}

    @property
    def is_idle(self) -> bool:
        return not (self._tracker or self._fates.riding)

    def on_event(self, event: Event, reason: Reason = Reason.STOPPED) -> None:
        if event in (Event.START, Event.DRY_RUN):
            self._catch_up()
            if self._unrecorded:
                return
            self.troubles.on_start()
        before, self.state = self.state, NEXT.get((self.state, event), self.state)
        if self.state is not before and self.state is not State.RUNNING:
            self._tracker.recheck_all(reason)
        self._around.controller.allow(self.state is State.RUNNING)

    def on_trigger(self, part_id: int, trigger: Trigger) -> Record:
        wall_s = self._around.wall_s() - (self._around.now_s() - trigger.at_s)
        record = self._tracker.add(part_id, trigger, wall_s, running=self.state is not State.STOPPED).record
        record.recipe = self.recipe.id
        self._fates.add(record, trigger.at_s)
        self._record(record)
        return record

    def wants_picture(self, part_id: int, detecting_s: float, *, others_wait: bool) -> bool:
        """While others wait, a picture that would be decided too late gives them its turn."""
        done_s = self._around.now_s() + 2 * detecting_s * others_wait
        part = self._tracker.undecided(part_id, done_s)
        return bool(part and not (others_wait and part.since_trigger_ms(done_s) > self._too_slow_ms))

    def give_up(self, part_id: int, reason: Reason) -> None:
        if part := self._tracker.undecided(part_id, self._around.now_s()):
            part.recheck(reason)

    def on_detections(self, part_id: int, found: Sequence[Detection], size: tuple[int, int], picture_s: float) -> None:
        part = self._tracker.undecided(part_id, picture_s)
        if not part:
            return
        found = self._calibration.applied(found, size) if self._calibration else found
        record, decision = part.record, self.recipe.decide(found, size)
        record.detections, record.model, record.recipe = list(found), self.recipe.model, self.recipe.id
        part.picture_s, record.picture_ms = picture_s, part.since_trigger_ms(picture_s)
        is_odd = decision.reason is Reason.PICTURE_SHAPE
        self.troubles.odd_sizes = [size, self.recipe.manifest.picture_size or size] if is_odd else []
        self._tracker.decide(part, decision, self._around.now_s())
        if record.gate and self.state is State.DRY_RUN:
            part.recheck(Reason.DRY_RUN)
        self.send_due()
        if record.command_ms is None and not part.trigger.by_software:  # it waits for its time
            self._record(record)

    def on_report(self, report: Report) -> None:
        self._too_slow_ms *= 1.005
        if record := self._fates.settle(report, self._around.now_s()):
            if record.reason is Reason.TOO_LATE and record.command_ms:
                self._too_slow_ms = max(0.8 * record.command_ms, _NEVER_TOO_SLOW_MS)
            self._tracker.withdraw(record.id)
            self._record(record)
            self._settle(record)
        if not self._unrecorded:
            self._around.controller.acknowledge(report.key)

    def on_link_lost(self) -> None:
        """A board that comes back may have restarted, and would take old commands for new parts."""
        self._tracker.recheck_all(Reason.LINK_LOST)
        for record in self._fates.lose_all(Reason.LINK_LOST):
            self._record(record)
            self._settle(record)

    def on_restart(self) -> None:
        self.on_link_lost()
        self.troubles.restarted = self.troubles.restarted or self.state is not State.STOPPED
        self.on_event(Event.CONTROLLER_RESTARTED)

    def beat(self) -> None:
        """Call it a few times a second. Without it, a tracking controller fires no gates."""
        self._catch_up()
        self._around.controller.allow(self.state is State.RUNNING)

    def send_due(self) -> float:
        """Gives the time at which it must be called again, if nothing else happens."""
        now_s = self._around.now_s()
        for part in self._tracker.due(now_s, trigger_waits=self._around.trigger_waits()):
            self._send(part)
        return self._tracker.next_due_s(now_s)

    def _send(self, part: Part) -> None:
        """No gate fires for a part whose record would not outlive this process."""
        record, now_s = part.record, self._around.now_s
        if record.gate and self.state is not State.RUNNING:  # the record before this one has failed
            part.recheck(Reason.NOT_RECORDED)
        if part.trigger.by_software:
            self._record(record)
            self._settle(record)
            return
        record.command_ms = part.since_trigger_ms(now_s())
        recorded = self._record(record)
        if record.gate and (not recorded or now_s() > part.latest_s):
            part.recheck(Reason.TOO_LATE if recorded else Reason.NOT_RECORDED)
            self._record(record)
        outcome, reason = Outcome.SORTED, Reason.IDENTIFIED
        try:
            self._around.controller.send(record.id, record.gate or 0, part.trigger, part.picture_s)
        except DeviceError:
            outcome, reason = Outcome.LOST, Reason.LINK_LOST  # some of the command may have left
        if record.gate and record.key:
            self._fates.riding[record.key] = record
            return
        if record.gate:
            record.outcome, record.reason = outcome, reason
            self._record(record)
        self._settle(record)

    def _settle(self, record: Record) -> None:
        self.troubles.count(record)
        self._around.settled(record)

    def _record(self, record: Record) -> bool:
        try:
            self._around.append(record)
        except OSError as error:
            if not self.troubles.journal_problem:
                log.error("the line stops, because parts cannot be recorded: %s", error)
            self.troubles.journal_problem = str(error)
            self.on_event(Event.CANNOT_RECORD, Reason.NOT_RECORDED)
            if len(self._unrecorded) < _MOST_UNRECORDED:
                self._unrecorded[record.id] = record
            return False
        self._unrecorded.pop(record.id, None)
        return True

    def _catch_up(self) -> None:
        """Writes the records that waited in memory for a full disk."""
        while self._unrecorded and self._record(next(iter(self._unrecorded.values()))):
            pass
