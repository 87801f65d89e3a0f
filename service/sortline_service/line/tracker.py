"""Follows each part from its trigger to its command. No I/O and no clock.

A part waits for its decision, then for its time. Whatever goes wrong on the way, it comes out of
`due` exactly once, and with gate 0 unless a gate was chosen and there is still time to use it.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from sortline_hardware.controllers import Trigger
from sortline_service.config import Gate
from sortline_service.recipe import Decision
from sortline_service.records import Reason, Record

MOST_IN_FLIGHT = 2000
_DELAY_TOLERANCE_S = 0.025  # a delayed command that is later than this would miss its part


@dataclass
class Part:
    record: Record
    trigger: Trigger
    latest_s: float  # after this it gets no pulse
    send_s: float = -math.inf
    is_delayed: bool = False  # its command waits for the part to reach the gate
    picture_s: float = math.inf  # its picture was taken by then
    gap_s: float = math.inf  # to the nearer of the triggers before and after
    needed_gap_s: float = 0.0

    def recheck(self, reason: Reason) -> None:
        self.record.recheck(reason)
        self.send_s, self.is_delayed = -math.inf, False

    @property
    def in_turn(self) -> bool:
        """Its command keeps the order of the triggers, for boards that only count."""
        return not (self.trigger.key or self.trigger.by_software or self.is_delayed)

    def since_trigger_ms(self, now_s: float) -> float:
        return round((now_s - self.trigger.at_s) * 1000, 2)


class Tracker:
    def __init__(self, gates: Iterable[Gate], deadline_s: float):
        self._gates = {gate.number: gate for gate in gates}
        self._deadline_s = deadline_s
        self._parts: dict[int, Part] = {}
        self._last: Part | None = None

    def __len__(self) -> int:
        return len(self._parts)

    def add(self, part_id: int, trigger: Trigger, wall_s: float, *, running: bool) -> Part:
        record = Record(part_id, wall_s, trigger.number, controller_boot=trigger.boot, encoder_count=trigger.encoder)
        part = Part(record, trigger, trigger.at_s + self._deadline_s)
        if self._last and not trigger.by_software:
            part.gap_s = trigger.at_s - self._last.trigger.at_s
            self._last.gap_s = min(self._last.gap_s, part.gap_s)
        if not (running or trigger.by_software):
            part.recheck(Reason.STOPPED)
        elif trigger.bygone:
            part.recheck(Reason.LINK_LOST)
        elif len(self._parts) >= MOST_IN_FLIGHT:
            part.recheck(Reason.OVERLOAD)
        self._parts[part_id], self._last = part, self._last if trigger.by_software else part
        return part

    def undecided(self, part_id: int, now_s: float) -> Part | None:
        """The part, if a decision can still be of use to it."""
        part = self._parts.get(part_id)
        return part if part and part.record.gate is None and now_s <= part.latest_s else None

    def decide(self, part: Part, decision: Decision, now_s: float) -> None:
        record, gate = part.record, self._gates.get(decision.gate)
        record.decided_ms, record.planned_gate = part.since_trigger_ms(now_s), decision.gate
        if decision.best:
            record.type, record.score = decision.best.type, decision.best.score
        if part.trigger.by_software:
            part.recheck(Reason.SOFTWARE_TRIGGER)
        elif not gate:
            part.recheck(decision.reason)
        elif now_s > part.latest_s or (gate.delay_ms and not part.trigger.on_time):
            part.recheck(Reason.TOO_LATE)
        else:
            record.gate, record.reason = gate.number, decision.reason
            # A tracking controller checks the spacing itself. Otherwise the command waits to see who follows.
            if gate.spacing_ms and not part.trigger.key:
                part.needed_gap_s = gate.spacing_ms / 1000
                part.send_s = part.trigger.at_s + part.needed_gap_s
            if gate.delay_ms:
                part.send_s, part.is_delayed = part.trigger.at_s + gate.delay_ms / 1000, True
                part.latest_s = part.send_s + _DELAY_TOLERANCE_S

    def withdraw(self, part_id: int) -> None:
        """The controller has settled it, and wants no command."""
        self._parts.pop(part_id, None)

    def recheck_all(self, reason: Reason) -> None:
        for part in self._parts.values():
            if part.record.gate != 0:
                part.recheck(reason)

    def due(self, now_s: float, *, trigger_waits: bool = False) -> list[Part]:
        """Takes out the parts whose command must leave now. A trigger that waits to be added may be too close."""
        due, held_back = [], False
        for part in self._parts.values():
            if part.record.gate != 0 and now_s > part.latest_s:
                part.recheck(Reason.TOO_LATE)
            elif part.record.gate and part.needed_gap_s and part.gap_s < part.needed_gap_s:
                part.recheck(Reason.TOO_CLOSE)
            in_doubt = trigger_waits and part is self._last and part.record.gate and part.needed_gap_s
            if part.record.gate is None or now_s < part.send_s or in_doubt or (held_back and part.in_turn):
                held_back = held_back or part.in_turn
            else:
                due.append(part)
        for part in due:
            del self._parts[part.record.id]
        return due

    def next_due_s(self, now_s: float) -> float:
        """When `due` must be called again, if nothing else happens."""
        times = (part.latest_s if part.record.gate is None else part.send_s for part in self._parts.values())
        return min((at_s for at_s in times if at_s >= now_s), default=math.inf)
