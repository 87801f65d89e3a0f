"""Where the parts are on the belt, for the page to draw. It decides nothing. No I/O and no clock."""

from collections import deque
from typing import NamedTuple

from sortline_hardware.controllers import Inputs
from sortline_service.config import Config
from sortline_service.records import Record

_MOST_SHOWN = 100
_RUN_OUT = 1.12  # the belt's length, by the last gate's distance
_SKETCH_MS, _SKETCH_PITCH_MS = 800, 200  # for gates of which nothing is known


class Rider(NamedTuple):
    part: int
    type: str | None
    gate: int | None
    place: float


class BeltView(NamedTuple):
    """Places are shares of the way from the switch to the end."""

    to_scale: bool  # or else a sketch, in which time stands for the way
    speed: float  # a second
    gates: dict[int, float]
    riders: list[Rider]


class Riders:
    def __init__(self, config: Config):
        self._in_mm = config.controller.kind == "tracking"
        self._gates = {
            gate.number: gate.distance_mm or gate.delay_ms or _SKETCH_MS + _SKETCH_PITCH_MS * order
            for order, gate in enumerate(config.gates)
        }
        self._length = _RUN_OUT * max(self._gates.values())
        self._riding: deque[tuple[Record, float]] = deque(maxlen=_MOST_SHOWN)

    def add(self, record: Record, at_s: float, inputs: Inputs | None) -> None:
        self._riding.append((record, self._way(at_s, inputs)))

    def view(self, now_s: float, inputs: Inputs | None) -> BeltView:
        way, length = self._way(now_s, inputs), self._length
        while self._riding and not -length < way - self._riding[0][1] < length:
            self._riding.popleft()
        riders = [
            Rider(record.id, record.type, record.gate, round(max(way - start, 0) / length, 4))
            for record, start in self._riding
            if way - start < self._gates.get(record.gate or 0, length)
        ]
        speed = (inputs.speed_mm_s if inputs else 1000) / length
        gates = {number: round(distance / length, 4) for number, distance in self._gates.items()}
        return BeltView(self._in_mm and bool(inputs), round(speed, 4), gates, riders)

    @staticmethod
    def _way(at_s: float, inputs: Inputs | None) -> float:
        return inputs.way_at(at_s) if inputs else 1000 * at_s
