"""One gate: the parts that wait for it, its pulse, and its bin's sensor."""

from sortline_firmware.track import Span, Track
from sortline_firmware.wire import MASK, diff

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from sortline_firmware.pins import Pins

LONGEST_ON_US = 2_000_000


class Part:
    def __init__(self, number: int, span: Span, at_us: int, at_s: int):
        self.number = self.last = number  # one entry stands for many parts when the table is full
        self.span = span
        self.at_us, self.at_s = at_us, at_s
        self.latched = 0  # the belt's position then
        self.next_us = MASK  # from this beam break to the next
        self.gate = self.listen_us = 0  # the gate that has fired for it
        self.fate = ""
        self.just_told = True


class Gate:
    """Times count down, so that no wrap of the clock can lengthen a pulse."""

    def __init__(self, pins: "Pins", number: int, settings: "list[int]"):
        self.distance, self.reach, self._actuator_us, pulse_us, self._retract_us, self._confirm_us = settings
        self._pins, self._number = pins, number
        self._pulse_us = max(min(pulse_us, LONGEST_ON_US), 1)
        self.waiting: list[Part] = []
        self._falling: list[Part] = []
        self._on_us = self._busy_us = 0
        self._sensed = True

    def expect(self, part: Part) -> None:
        self.waiting.append(part)
        self.waiting.sort(key=lambda one: one.number)

    def is_idle(self) -> bool:
        return not (self.waiting or self._falling or self._busy_us)

    def test(self, track: Track) -> str:
        """One pulse for no part. It must not push one that is on its way to recheck."""
        if self._busy_us:
            return "busy"
        if track.holds_a_part(*self._sweep(track)):
            return "close"
        self._pulse()
        return "fired"

    def step(self, track: Track, longest: int, elapsed_us: int, finish: "Callable[[Part, str], None]") -> None:
        if self._busy_us:
            self._busy_us = max(self._busy_us - elapsed_us, 0)
            if self._on_us:
                self._on_us = max(self._on_us - elapsed_us, 0)
                if not self._on_us:
                    self._pins.set_gate(self._number, False)
        if self._falling:
            self._listen(elapsed_us, finish)
        while self.waiting:
            span = self.waiting[0].span
            place = (track.position - self.distance) & MASK  # that is at the gate now
            overshoot = diff(place, span.start) + track.way(self._actuator_us) - span.length() // 2
            if overshoot < 0:
                return
            part = self.waiting.pop(0)
            if fate := self._refusal(track, span, overshoot, longest) or self._fire(part):
                finish(part, fate)

    def _refusal(self, track: Track, span: Span, overshoot: int, longest: int) -> "str | None":
        if span is track.in_beam or span.length() > longest:
            return "blocked"
        if overshoot > span.length() // 3:
            return "late"
        if self._busy_us:
            return "busy"
        return track.obstacle(span, *self._sweep(track))

    def _sweep(self, track: Track) -> "tuple[int, int]":
        """The belt may stop dead, or run on until the gate is clear again."""
        place = track.position - self.distance
        way = track.way(self._actuator_us + self._pulse_us + self._retract_us)
        return (place - self.reach) & MASK, (place + way + self.reach) & MASK

    def _pulse(self) -> None:
        self._pins.set_gate(self._number, True)
        self._on_us, self._busy_us = self._pulse_us, self._pulse_us + self._retract_us

    def _fire(self, part: Part) -> "str | None":
        self._pulse()
        part.gate = self._number
        if not self._confirm_us:
            return "fired"
        if not self._falling:
            self._sensed = self._pins.sensor(self._number)
        part.listen_us = self._confirm_us
        self._falling.append(part)
        return None

    def _listen(self, elapsed_us: int, finish: "Callable[[Part, str], None]") -> None:
        """Only a new signal confirms, so a sensor that is stuck confirms nothing."""
        before, self._sensed = self._sensed, self._pins.sensor(self._number)
        if self._sensed and not before:
            finish(self._falling.pop(0), "confirmed")
        for part in self._falling:
            part.listen_us -= elapsed_us
        while self._falling and self._falling[0].listen_us <= 0:
            finish(self._falling.pop(0), "unconfirmed")
