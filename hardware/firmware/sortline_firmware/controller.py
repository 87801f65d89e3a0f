"""Numbers the beam breaks, talks to the PC, and hands each part to the gate that the PC names.

The controller drives all repeats: a trigger is told until it is answered, and a fate until it is
acknowledged. No answer means no pulse.
"""

from sortline_firmware.gate import Gate, Part
from sortline_firmware.track import Span, Track
from sortline_firmware.wire import FROM_CONTROLLER, MASK, Reader, diff, encode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sortline_firmware.pins import Pins

MOST_PARTS = 256
_BEAT_US, _REPEAT_US, _PATIENCE_US = 250_000, 25_000, 10_000_000
_REPEATED_AT_ONCE = 8
_CAMERA_US = 500
_STILL_US = 100_000  # for the encoder to stand while the drive says that it runs


class Controller:
    def __init__(self, pins: "Pins", boot: int):
        self.boot, self.count = boot, 0
        self._pins, self._reader = pins, Reader()
        self._now = pins.ticks_us() & MASK
        self._seconds = self._second_us = self._repeat_us = self._beat_us = self._camera_us = self._still_us = 0
        self._sent = self._heard = 0
        self._trust_us, self._watchdog_us = 0, 1_000_000  # the link is up while some trust is left
        self._running = False
        self._setup = self._drafted = self._longest = self._encoder = 0
        self._draft: dict[int, Gate] = {}
        self._gates: dict[int, Gate] = {}
        self._active: list[Gate] = []
        self._track = Track(0, 0, 0, 0)
        self._belt = "still"
        self._unanswered: list[Part] = []
        self._finished: list[Part] = []
        self._held = 0  # entries that the PC has yet to acknowledge
        self._newest: Part | None = None
        pins.set_camera(False)
        for gate in range(1, pins.gates + 1):
            pins.set_gate(gate, False)

    def step(self) -> None:
        """Call it as often as possible."""
        now = self._pins.ticks_us() & MASK
        elapsed_us, self._now = (now - self._now) & MASK, now
        self._keep_time(elapsed_us)
        if self._setup:
            self._follow_belt(elapsed_us)
        for index in range(len(self._active) - 1, -1, -1):
            gate = self._active[index]
            gate.step(self._track, self._longest, elapsed_us, self._finish)
            if gate.is_idle():
                self._active.pop(index)
        if data := self._pins.read():
            for message in self._reader.feed(data):
                self._hear(message)

    def _keep_time(self, elapsed_us: int) -> None:
        self._second_us += elapsed_us
        if self._second_us >= 1_000_000:
            self._seconds, self._second_us = self._seconds + 1, self._second_us - 1_000_000
        if self._camera_us > 0:
            self._camera_us -= elapsed_us
            self._pins.set_camera(self._camera_us > 0)
        if self._trust_us > 0:
            self._trust_us -= elapsed_us
            if self._trust_us <= 0:
                self._running = False
                self._call_off("link")
        self._beat_us -= elapsed_us
        if self._beat_us <= 0:
            self._beat()
        self._repeat_us -= elapsed_us
        if self._repeat_us <= 0 and self._trust_us > 0:
            self._repeat()
        self._repeat_us = max(self._repeat_us, 0)

    def _follow_belt(self, elapsed_us: int) -> None:
        pins, track = self._pins, self._track
        span = track.advance(self._position(), pins.beam(), elapsed_us)
        if span:
            self._number(span)
        at_speed = pins.at_speed()
        self._still_us = min(self._still_us + elapsed_us, _STILL_US) if at_speed and track.moved <= 0 else 0
        if track.slipped or self._still_us == _STILL_US:
            self._belt, track.slipped = "uncounted", False
        elif not (self._encoder or at_speed):
            self._belt = "still"
        else:
            if track.in_beam and track.in_beam.length() > self._longest:
                self._belt = "jammed"
            elif track.moved > 0 or self._belt != "uncounted":
                self._belt = "moving" if track.moved > 0 else "still"
            return
        track.forget()
        self._call_off("belt")

    def _position(self) -> int:
        return self._pins.count() & MASK if self._encoder else self._now

    def _number(self, span: Span) -> None:
        self._pins.set_camera(True)
        self._camera_us = _CAMERA_US
        self.count += 1
        before = self._newest
        if before and self._held >= MOST_PARTS and before.fate == "full" and before.number <= before.last:
            before.last = self.count
            return
        if before and before in self._unanswered:
            before.next_us = diff(self._now, before.at_us)
        part = self._newest = Part(self.count, span, self._now, self._seconds)
        part.latched = self._track.position
        self._held += 1
        if self._held >= MOST_PARTS:
            self._finish(part, "full")
        elif self._trust_us <= 0:
            self._finish(part, "link")
        else:
            self._unanswered.append(part)
            self._tell(part)

    def _finish(self, part: Part, fate: str) -> None:
        part.fate, part.just_told = fate, True
        self._finished.append(part)
        if self._trust_us > 0:
            self._tell(part)

    def _call_off(self, fate: str, unanswered_too: bool = True) -> None:
        """A pulse that has begun runs to its end, since half of one throws its part anywhere."""
        for gate in self._active:
            while gate.waiting:
                self._finish(gate.waiting.pop(0), fate)
        while unanswered_too and self._unanswered:
            self._finish(self._unanswered.pop(0), fate)

    def _repeat(self) -> None:
        self._repeat_us = _REPEAT_US
        while self._unanswered and diff(self._now, self._unanswered[0].at_us) > _PATIENCE_US:
            self._finish(self._unanswered.pop(0), "late")
        for part in self._unanswered[:_REPEATED_AT_ONCE] + self._finished[:_REPEATED_AT_ONCE]:
            if not part.just_told:
                self._tell(part)
            part.just_told = False

    def _tell(self, part: Part) -> None:
        if part.fate:
            self._send("DONE", part.number, part.last, self._seconds - part.at_s, part.gate, part.fate)
        else:
            self._send("TRIG", part.number, diff(self._now, part.at_us), *([part.latched] if self._encoder else []))

    def _beat(self) -> None:
        self._beat_us = _BEAT_US
        self._send("BEAT", self._heard, self._setup, self._belt, self._pins.gates, self._pins.sensors)

    def _send(self, word: str, *fields: "int | str") -> None:
        self._sent += 1
        self._pins.write(encode(word, self.boot, self._sent, self._now, *fields))

    def _hear(self, message: "list[Any]") -> None:
        word, boot, sequence, clock = message[:4]
        if word in FROM_CONTROLLER:  # a port that is being opened may echo our own lines
            return
        # The PC repeats the last clock that it has seen, so a line that was held up shows its age.
        if boot != self.boot or sequence <= self._heard or not 0 <= diff(self._now, clock) < self._watchdog_us:
            return
        self._heard, fields = sequence, message[4:]
        if word == "PING":
            self._allow(bool(fields[0]))
        elif word == "SORT":
            self._sort(*fields)
        elif word == "ACK":
            self._acknowledge(*fields)
        elif word == "LOOK":
            self._tell_pins()
        elif word == "FIRE":
            self._send("FIRED", fields[0], self._test(fields[0]))
        elif word == "GATE":
            self._draft_gate(fields)
        elif word == "SETUP":
            self._set_up(fields)

    def _allow(self, running: bool) -> None:
        self._trust_us, self._running = self._watchdog_us, running
        if not running:
            self._call_off("stopped", False)
        self._beat()

    def _tell_pins(self) -> None:
        pins, sensors = self._pins, 0
        for gate in range(pins.sensors, 0, -1):
            sensors = sensors << 1 | int(pins.sensor(gate))
        self._send("PINS", int(pins.beam()), int(pins.at_speed()), self._position(), sensors)

    def _test(self, gate_number: int) -> str:
        gate = self._gates.get(gate_number)
        if self._running or not gate:
            return "refused"
        if gate not in self._active:
            self._active.append(gate)
        return gate.test(self._track)

    def _sort(self, number: int, gate_number: int, picture_us: int) -> None:
        found = [part for part in self._unanswered if part.number == number]
        if not found:
            return
        part, gate = found[0], self._gates.get(gate_number)
        self._unanswered.remove(part)
        if not gate:
            self._finish(part, "passed")
        elif not self._running:
            self._finish(part, "stopped")
        elif picture_us >= part.next_us:  # the picture may be the next part's, whose trigger the PC has missed
            self._finish(part, "picture")
        else:
            gate.expect(part)
            if gate not in self._active:
                self._active.append(gate)

    def _acknowledge(self, number: int) -> None:
        for part in self._finished:
            if part.number <= number <= part.last:
                part.number = number + 1
                if part.number > part.last:
                    self._finished.remove(part)
                    self._held -= 1
                return

    def _draft_gate(self, fields: "list[int]") -> None:
        if 1 <= fields[1] <= self._pins.gates:
            if fields[0] != self._drafted:
                self._drafted, self._draft = fields[0], {}
            self._draft[fields[1]] = Gate(self._pins, fields[1], fields[2:])

    def _set_up(self, fields: "list[int]") -> None:
        setup, gates, encoder, debounce_us, watchdog_us, shortest, longest = fields
        if setup == self._setup or setup != self._drafted or not 0 < gates == len(self._draft):
            return
        self._call_off("stopped")
        if self._active:  # the PC asks again, when the last pulse has ended
            return
        self._setup, self._gates, self._draft = setup, self._draft, {}
        self._encoder, self._watchdog_us, self._longest = encoder, watchdog_us, longest
        memory = 2 * (max([gate.distance + gate.reach for gate in self._gates.values()]) + longest)
        before, self._track = self._track, Track(self._position(), debounce_us, shortest, memory)
        before.forget()
        self._track.mislaid = before.mislaid
