"""The belt with its switch, encoder, gates and bins, as a controller's pins see them. It holds the ground truth."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sortline_firmware.wire import MASK
from sortline_hardware.controllers.settings import GateSettings

_RUN_OUT_MM = 300  # from the last gate to the end
_FALL_US, _SENSED_US = 10_000, 15_000  # from the push to the bin's sensor, and past it


@dataclass
class Load:
    """A part, or several that touch."""

    types: list[str]
    length_mm: float
    front_mm: float = 0.0  # the belt's position at which it reaches the beam
    bin: int | None = None  # 0 is the end of the belt


class Belt:
    """A gate pushes off whatever is in front of it, from when it acts until it has retracted."""

    def __init__(self, gates: Sequence[GateSettings], counts_per_mm: float, landed: Callable[[Load], None]):
        self.gates = self.sensors = max(gate.number for gate in gates)
        self.time_us, self.position_mm, self.speed_mm_s = 0, 0.0, 0.0
        self.is_at_speed = True
        self.tick_offset_us = 0
        self.to_controller = self.from_controller = b""
        self.outputs: set[int] = set()  # that are on
        self.without_air: set[int] = set()
        self.exposures: list[tuple[int, Load | None]] = []  # when the camera was triggered, and what was in the beam
        self.loads: list[Load] = []
        self._fronts_mm: list[float] = []
        self._gates, self._counts_per_mm, self._landed = {gate.number: gate for gate in gates}, counts_per_mm, landed
        self._end_mm = max(gate.distance_mm or 0 for gate in gates) + _RUN_OUT_MM
        self._acting_us: dict[int, tuple[float, float]] = {}
        self._pushed_us: dict[int, int] = {}
        self._camera = False

    def put(self, load: Load, front_mm: float) -> None:
        """Behind all the others."""
        load.front_mm = front_mm
        self.loads.append(load)
        self._fronts_mm.append(front_mm)

    def advance(self, elapsed_us: int) -> None:
        before_mm = self.position_mm
        self.time_us += elapsed_us
        self.position_mm += self.speed_mm_s * elapsed_us / 1e6
        for number, (first_us, last_us) in list(self._acting_us.items()):
            if self.time_us >= first_us and number not in self.without_air:
                self._push(self._gates[number], *sorted((before_mm, self.position_mm)))
            if self.time_us >= last_us:
                del self._acting_us[number]
        if self.loads and self.position_mm - self._fronts_mm[0] > self._end_mm:
            self._land(0, 0)

    def in_beam(self) -> Load | None:
        index = bisect_right(self._fronts_mm, self.position_mm) - 1
        is_there = index >= 0 and self.position_mm <= self._fronts_mm[index] + self.loads[index].length_mm
        return self.loads[index] if is_there else None

    def _push(self, gate: GateSettings, from_mm: float, to_mm: float) -> None:
        distance_mm, half_mm = gate.distance_mm or 0, gate.width_mm / 2
        index = bisect_left(self._fronts_mm, to_mm - distance_mm + half_mm) - 1
        while index >= 0 and self._fronts_mm[index] + self.loads[index].length_mm > from_mm - distance_mm - half_mm:
            self._pushed_us[gate.number] = self.time_us
            self._land(index, gate.number)
            index -= 1

    def _land(self, index: int, gate: int) -> None:
        del self._fronts_mm[index]
        load = self.loads.pop(index)
        load.bin = gate
        self._landed(load)

    def ticks_us(self) -> int:
        return (self.time_us + self.tick_offset_us) & MASK

    def count(self) -> int:
        return math.floor(self.position_mm * self._counts_per_mm)

    def beam(self) -> bool:
        return self.in_beam() is not None

    def at_speed(self) -> bool:
        return self.is_at_speed

    def sensor(self, gate: int) -> bool:
        return 0 <= self.time_us - self._pushed_us.get(gate, -math.inf) - _FALL_US < _SENSED_US

    def set_gate(self, gate: int, on: bool) -> None:
        if on == (gate in self.outputs):
            return
        self.outputs ^= {gate}
        acts_us = self.time_us + 1000 * self._gates[gate].actuator_ms
        first_us = self._acting_us.get(gate, (acts_us,))[0]
        self._acting_us[gate] = (first_us, math.inf if on else acts_us + 1000 * self._gates[gate].retract_ms)

    def set_camera(self, on: bool) -> None:
        if on and not self._camera:
            self.exposures.append((self.time_us, self.in_beam()))
        self._camera = on

    def read(self) -> bytes:
        data, self.to_controller = self.to_controller, b""
        return data

    def write(self, line: bytes) -> None:
        self.from_controller += line
