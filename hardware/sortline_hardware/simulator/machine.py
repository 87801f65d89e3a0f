"""The simulated line's hardware: a feeder, the belt, and the real firmware. No I/O and no clock."""

import random
from collections import Counter
from collections.abc import Iterator

from sortline_firmware.controller import Controller
from sortline_firmware.wire import MASK
from sortline_hardware.controllers.settings import GateSettings, TrackingSettings
from sortline_hardware.simulator.belt import Belt, Load
from sortline_hardware.simulator.tiles import TYPES

BINS = dict(enumerate(TYPES, 1))  # the type that belongs behind each gate
_FIRST_GATE_MM, _GATE_PITCH_MM = 1000, 120  # from the switch
_PART_PITCH_MM, _LEAST_GAP_MM = 200, 100
_SLOWEST_MM_S = 800
_COUNTS_PER_MM = 2
_STEP_MM = 3


class Machine:
    """The belt is as fast as the rate needs, and the valves as fast as the belt needs."""

    def __init__(self, loads: Iterator[Load], rate_per_min: float):
        speed_mm_s = max(_PART_PITCH_MM * rate_per_min / 60, _SLOWEST_MM_S)
        ms_per_mm = 1000 / speed_mm_s
        times = {"actuator_ms": 10 * ms_per_mm, "pulse_ms": max(30 * ms_per_mm, 1), "retract_ms": 10 * ms_per_mm}
        self.gates = [
            GateSettings(number=n, distance_mm=_FIRST_GATE_MM + _GATE_PITCH_MM * (n - 1), width_mm=20, **times)
            for n in BINS
        ]
        self.belt = Belt(self.gates, _COUNTS_PER_MM, self._count)
        self.belt.speed_mm_s = speed_mm_s
        self._debounce_ms, self._step_us = _STEP_MM * ms_per_mm, round(1000 * _STEP_MM * ms_per_mm)
        self._pitch_mm = speed_mm_s * 60 / rate_per_min
        self._loads, self._next = loads, next(loads, None)
        self._free_mm, self._fed = 0.0, 0
        self._rng = random.Random(0)
        self._fates = Counter[str]()
        self.restart_controller()

    def restart_controller(self) -> None:
        self._controller = Controller(self.belt, random.SystemRandom().randrange(MASK))

    def controller_settings(self, port: str) -> TrackingSettings:
        return TrackingSettings(
            port=port, counts_per_mm=_COUNTS_PER_MM, debounce_ms=self._debounce_ms, acceleration_mm_s2=0
        )

    @property
    def finished(self) -> bool:
        return not (self._next or self.belt.loads)

    def exchange(self, received: bytes, now_us: int, *, feeding: bool) -> bytes:
        """Runs up to this time, hands the controller what the PC has sent, and gives what it has said."""
        belt = self.belt
        belt.exposures.clear()
        while (left_us := now_us - belt.time_us) > 0:
            if feeding and self._next and belt.position_mm >= self._free_mm - _LEAST_GAP_MM:
                self._feed(self._next)
            if left_us <= self._step_us:
                belt.to_controller, received = belt.to_controller + received, b""
            belt.advance(min(left_us, self._step_us))
            self._controller.step()
        belt.to_controller += received
        said, belt.from_controller = belt.from_controller, b""
        return said

    def tally(self) -> dict[str, int]:
        """What lies in the bins. A part that has reached none is lost."""
        found = {fate: self._fates[fate] for fate in ("right", "wrong", "recheck")}
        return {"parts": self._fed, **found, "lost": self._fed - self._fates.total()}

    def _feed(self, load: Load) -> None:
        front_mm = max(self._free_mm, self.belt.position_mm + _LEAST_GAP_MM / 2)
        self.belt.put(load, front_mm)
        self._free_mm = front_mm + max(self._pitch_mm * self._rng.uniform(0.9, 1.1), load.length_mm + _LEAST_GAP_MM)
        self._fed, self._next = self._fed + len(load.types), next(self._loads, None)

    def _count(self, load: Load) -> None:
        self._fates.update(
            "recheck" if not load.bin else "right" if BINS[load.bin] == t else "wrong" for t in load.types
        )
