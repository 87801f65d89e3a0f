"""The PC's end of the tracking controller's protocol. It is handed its clock and its way to write.

Lines may be lost, doubled, damaged or late. Each trigger comes out of `feed` once, with the time at
which it happened. Reports come out until they are acknowledged.
"""

import math
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sortline_firmware.wire import FROM_CONTROLLER, Reader, diff, encode
from sortline_hardware.controllers import Inputs, Key, News, Report, Restart, TestFired, Trigger
from sortline_hardware.controllers.settings import GateSettings, TrackingSettings
from sortline_hardware.controllers.tracking_setup import setup_lines

REMEMBERED_PARTS = 4096
_PING_EVERY_S, _SETUP_EVERY_S, _SILENT_S, _ALLOWED_S = 0.1, 0.3, 1.2, 1.0
_DRIFT = 2e-4  # of one crystal against another
_SURE_S = 0.025  # the widest bounds on a trigger's time that still allow a picture
_SEQUENCE_LEAP = 10_000  # past all that an earlier process may still have on the way
_MOST_AT_ONCE = 10  # of the parts that one report stands for
_REMEMBERED_BOOTS = 4


class _Boot:
    """What is known of one life of the controller."""

    def __init__(self, number: int, clock: int):
        self.number, self.clock = number, clock
        self.sent = self.sequence = 0  # of the last line in each direction
        self.highest = 0  # trigger that came in time
        self.seen_at: tuple[int, int] | None = None  # its clock and the belt's position, at the last look
        self.pings: deque[tuple[int, float]] = deque(maxlen=20)
        self._anchor = (clock, -math.inf, math.inf)  # a reading of its clock, and our earliest and latest time for it

    def when(self, clock: int) -> tuple[float, float]:
        anchor, earliest_s, latest_s = self._anchor
        since_s = diff(clock, anchor) / 1e6
        return earliest_s + since_s - _DRIFT * abs(since_s), latest_s + since_s + _DRIFT * abs(since_s)

    def align(self, clock: int, asked_s: float, answered_s: float) -> None:
        """Its clock showed this at some time between a ping and the answer."""
        earliest_s, latest_s = self.when(clock)
        earliest_s, latest_s = max(earliest_s, asked_s), min(latest_s, answered_s)
        self._anchor = (clock, earliest_s, latest_s) if earliest_s <= latest_s else (clock, asked_s, answered_s)


class Link:
    """`known` are the parts that an earlier process has recorded."""

    def __init__(
        self,
        settings: TrackingSettings,
        gates: Sequence[GateSettings],
        known: Iterable[Key],
        write: Callable[[bytes], None],
        now_s: Callable[[], float],
    ):
        self.belt = "unknown"
        self.inputs: Inputs | None = None
        self._settings, self._gates, self._write, self._now_s = settings, gates, write, now_s
        self._setup_id, self._setup = setup_lines(settings, gates)
        self._reader = Reader()
        self._boots: dict[int, _Boot] = {}
        self._boot: _Boot | None = None
        self._answers: OrderedDict[Key, tuple[int, int] | None] = OrderedDict.fromkeys(known)
        self._lost_lines = 0
        self._misfit: str | None = None
        self._answered_s = self._pinged_s = self._setup_s = self._allowed_s = -math.inf

    @property
    def counts(self) -> dict[str, int]:
        return {"damaged_lines": self._reader.damaged, "lost_lines": self._lost_lines}

    def problem(self) -> str | None:
        if self._now_s() - self._answered_s > _SILENT_S:
            return "does not answer; check that it runs sortline's firmware"
        return self._misfit

    def feed(self, data: bytes) -> list[News]:
        """Call it at least every few tens of milliseconds, also with no data."""
        news: list[News] = []
        for word, number, sequence, clock, *fields in self._reader.feed(data):
            if word in FROM_CONTROLLER:  # a port may echo our own lines
                news += self._hear(word, self._boot_of(number, clock), sequence, clock, fields)
        if self._now_s() - self._pinged_s >= _PING_EVERY_S:
            self._ping()
            if self._boot and not self.problem():
                self._tell(self._boot.number, "LOOK")
        return news

    def send(self, part: int, gate: int, trigger: Trigger, picture_s: float) -> None:  # noqa: ARG002
        assert trigger.key
        answer = self._answers[trigger.key] = (gate, math.ceil(max(picture_s - trigger.at_s, 0) * 1e6) if gate else 0)
        self._tell(trigger.key[0], "SORT", trigger.key[1], *answer)

    def allow(self, running: bool) -> None:
        changes = running != (self._now_s() < self._allowed_s)
        self._allowed_s = self._now_s() + _ALLOWED_S if running else -math.inf
        if changes:
            self._ping()

    def acknowledge(self, key: Key) -> None:
        self._tell(key[0], "ACK", key[1])

    def test_fire(self, gate: int) -> None:
        if self._boot:
            self._tell(self._boot.number, "FIRE", gate)

    def _boot_of(self, number: int, clock: int) -> _Boot:
        if number not in self._boots:
            self._boots[number] = _Boot(number, clock)
            if len(self._boots) > _REMEMBERED_BOOTS:
                del self._boots[next(iter(self._boots))]
        return self._boots[number]

    def _hear(self, word: str, boot: _Boot, sequence: int, clock: int, fields: list[Any]) -> list[News]:
        if is_newest := sequence > boot.sequence:
            self._lost_lines += sequence - boot.sequence - 1 if boot.sequence else 0
            boot.sequence, boot.clock = sequence, clock
        if word == "TRIG":
            return self._on_trigger(boot, fields[0], clock - fields[1], *fields[2:])
        if word == "DONE":
            return self._on_done(boot, *fields)
        if word == "FIRED":
            return [TestFired(*fields)]
        if not is_newest:
            return []
        if word == "PINS":
            self._on_pins(boot, clock, *fields)
            return []
        before, self._boot = self._boot, boot
        self._on_beat(boot, clock, *fields)
        return [Restart()] if before and before is not boot else []

    def _on_beat(self, boot: _Boot, clock: int, heard: int, setup: int, belt: str, gates: int, sensors: int) -> None:
        now_s = self._now_s()
        if heard > boot.sent or not boot.sent:
            boot.sent = heard + _SEQUENCE_LEAP
            boot.pings.clear()
        if asked := [sent_s for sequence, sent_s in boot.pings if sequence <= heard]:
            boot.align(clock, asked[-1], now_s)
            self._answered_s = asked[-1]
        self.belt, self._misfit = belt, None
        for gate in self._gates:
            if gate.number > gates or (gate.confirm_ms and gate.number > sensors):
                self._misfit = f"has outputs for {gates} gates and inputs for {sensors}, too few for gate {gate.number}"
        if setup != self._setup_id and not self._misfit:
            self._misfit = "does not take its settings"
            if now_s - self._setup_s > _SETUP_EVERY_S:
                self._setup_s = now_s
                for line in self._setup:
                    self._tell(boot.number, *line)

    def _on_pins(self, boot: _Boot, clock: int, beam: int, drive: int, position: int, sensors: int) -> None:
        (clock_before, before), boot.seen_at = boot.seen_at or (clock, position), (clock, position)
        # Without an encoder the position is the clock, which runs on while the belt stands.
        moved_mm = diff(position, before) / self._settings.units_per_mm if self._settings.counts_per_mm or drive else 0
        speed_mm_s = moved_mm * 1e6 / max(diff(clock, clock_before), 1)
        way_mm = moved_mm + (self.inputs.way_mm if self.inputs else 0)
        sensing = [gate.number for gate in self._gates if gate.confirm_ms and sensors >> gate.number - 1 & 1]
        self.inputs = Inputs(self._now_s(), bool(beam), bool(drive), sensing, way_mm, speed_mm_s)

    def _on_trigger(self, boot: _Boot, number: int, clock: int, encoder: int | None = None) -> list[News]:
        key = (boot.number, number)
        if key in self._answers:
            if answer := self._answers[key]:
                self._tell(boot.number, "SORT", number, *answer)
            return []
        self._remember(key)
        earliest_s, latest_s = boot.when(clock)
        on_time = latest_s - earliest_s <= _SURE_S and boot is self._boot and not self.problem()
        skipped = number - boot.highest - 1 if boot.highest or number == 1 else None
        if not on_time or (skipped or 0) < 0:
            return [Trigger(earliest_s if on_time else self._now_s(), number, False, boot.number, bygone=True)]
        boot.highest = number
        return [Trigger(earliest_s, number, True, boot.number, skipped, encoder=encoder, exact=True)]

    def _on_done(self, boot: _Boot, first: int, last: int, age_s: int, gate: int, fate: str) -> list[News]:
        news: list[News] = []
        for number in range(first, min(last + 1, first + _MOST_AT_ONCE)):
            if (key := (boot.number, number)) not in self._answers:
                self._remember(key)
                news.append(Trigger(self._now_s() - age_s, number, False, boot.number, bygone=True))
            news.append(Report(key, fate, gate))
        return news

    def _remember(self, key: Key) -> None:
        self._answers[key] = None
        while len(self._answers) > REMEMBERED_PARTS:
            self._answers.popitem(last=False)

    def _ping(self) -> None:
        if boot := self._boot:
            self._pinged_s = now_s = self._now_s()
            boot.pings.append((boot.sent + 1, now_s))
            self._tell(boot.number, "PING", int(now_s < self._allowed_s and not self._misfit))

    def _tell(self, number: int, word: str | int, *fields: str | int) -> None:
        if (boot := self._boots.get(number)) and boot.sent:
            boot.sent += 1
            self._write(encode(word, number, boot.sent, boot.clock, *fields))
