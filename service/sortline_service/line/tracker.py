"""Follows each part from its trigger to its command. No I/O and no clock.

A part waits for its decision, then for its time. Whatever goes wrong on the way, it comes out of
`due` exactly once, and with gate 0 unless a gate was chosen and there is still time to use it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from sortline_hardware.controllers import Trigger
from sortline_service.config import Gate
from sortline_service.records import Outcome, Reason, Record
from sortline_service.vision.verdict import Verdict

MOST_IN_FLIGHT = 2000
_DELAY_TOLERANCE_S = 0.025  # a delayed command that is later than this would miss its part


@dataclass
class Part:
    record: Record
    trigger: Trigger
    latest_s: float  # after this it gets no pulse
    send_s: float = -math.inf

    def recheck(self, reason: Reason) -> None:
        self.record.gate, self.record.outcome, self.record.reason = 0, Outcome.RECHECK, reason
        self.send_s = -math.inf


class Tracker:
    def __init__(self, routes: Mapping[str, Gate], deadline_s: float):
        self._routes = routes
        self._deadline_s = deadline_s
        self._parts: dict[int, Part] = {}

    def add(self, part_id: int, trigger: Trigger, wall_s: float, *, running: bool) -> Part:
        part = Part(Record(part_id, wall_s, trigger.number), trigger, trigger.at_s + self._deadline_s)
        if not running:
            part.recheck(Reason.STOPPED)
        elif len(self._parts) >= MOST_IN_FLIGHT:
            part.recheck(Reason.OVERLOAD)
        self._parts[part_id] = part
        return part

    def undecided(self, part_id: int, now_s: float) -> Part | None:
        """The part, if a decision can still be of use to it."""
        part = self._parts.get(part_id)
        return part if part and part.record.gate is None and now_s <= part.latest_s else None

    def decide(self, part: Part, verdict: Verdict, now_s: float) -> None:
        record = part.record
        record.decided_ms = round((now_s - part.trigger.at_s) * 1000, 2)
        if verdict.best:
            record.type, record.score = verdict.best.type, verdict.best.score
        gate = self._routes.get(verdict.best.type) if verdict.best else None
        if verdict.doubt or not gate:
            part.recheck(Reason(verdict.doubt or Reason.NO_GATE))
        elif now_s > part.latest_s or (gate.delay_ms and not part.trigger.on_time):
            part.recheck(Reason.TOO_LATE)
        else:
            record.gate, record.reason = gate.number, Reason.IDENTIFIED
            if gate.delay_ms:
                part.send_s = part.trigger.at_s + gate.delay_ms / 1000
                part.latest_s = part.send_s + _DELAY_TOLERANCE_S

    def recheck_all(self, reason: Reason) -> None:
        for part in self._parts.values():
            if part.record.gate != 0:
                part.recheck(reason)

    def due(self, now_s: float) -> list[Part]:
        """Takes out the parts whose command must leave now.

        Commands without a delay keep the order of their triggers, for boards that only count.
        """
        due, held_back = [], False
        for part in self._parts.values():
            if part.record.gate != 0 and now_s > part.latest_s:
                part.recheck(Reason.TOO_LATE)
            if part.record.gate is None:
                held_back = True
            elif now_s >= part.send_s and not (held_back and part.send_s == -math.inf):
                due.append(part)
        for part in due:
            del self._parts[part.record.id]
        return due

    def next_due_s(self) -> float:
        """When `due` must be called again, if nothing else happens."""
        times = (part.latest_s if part.record.gate is None else part.send_s for part in self._parts.values())
        return min(filter(math.isfinite, times), default=math.inf)
