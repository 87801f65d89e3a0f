"""The belt with its switch, gates and bins. No I/O and no clock."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from sortline_hardware.simulator.feed import Feed
from sortline_hardware.simulator.tiles import TYPES

BINS = dict(enumerate(TYPES, 1))  # the type that belongs behind each gate
_FIRST_GATE_MM, _GATE_PITCH_MM = 1000, 120  # from the switch
_PART_PITCH_MM = 200
_SLOWEST_MM_S = 800


@dataclass
class _Riding:
    types: list[str]
    triggered_s: float
    gate: int = 0


class Belt:
    def __init__(self, feed: Feed, rate_per_min: float):
        self._feed = feed
        self._interval_s = 60 / rate_per_min
        self._speed_mm_s = max(_PART_PITCH_MM / self._interval_s, _SLOWEST_MM_S)
        self._rng = np.random.default_rng(feed.seed)
        self._riding: dict[int, _Riding] = {}
        self._bins: Counter[tuple[int, str]] = Counter()
        self._number = self._fed = 0
        self.next_part_s = 0.0

    @property
    def finished(self) -> bool:
        return self._fed == self._feed.parts and not self._riding

    def travel_s(self, gate: int) -> float:
        """From the switch to a gate. Gate 0 is the end of the belt."""
        return (_FIRST_GATE_MM + _GATE_PITCH_MM * (gate - 1 if gate else len(BINS))) / self._speed_mm_s

    def advance(self, now_s: float, *, feeding: bool) -> int | None:
        """Moves the belt on. Gives the trigger's number if a part breaks the beam."""
        for number, riding in list(self._riding.items()):
            if now_s >= riding.triggered_s + self.travel_s(riding.gate):
                self._bins.update((riding.gate, name) for name in self._riding.pop(number).types)
        if now_s < self.next_part_s:
            return None
        interval_s = self._interval_s * self._rng.uniform(0.9, 1.1)
        on_time = now_s - self.next_part_s < self._interval_s / 4
        self.next_part_s = (self.next_part_s if on_time else now_s) + interval_s
        if not feeding or self._fed == self._feed.parts:
            return None
        self._number += 1
        types = [tile.type for tile in self._feed.tiles(self._number)]
        self._riding[self._number] = _Riding(types, now_s)
        self._fed += len(types)
        return self._number

    def command(self, number: int, gate: int, now_s: float) -> None:
        """A gate pushes all that broke the beam together, unless it has gone by already."""
        riding = self._riding.get(number)
        if riding and gate in BINS and now_s < riding.triggered_s + self.travel_s(gate):
            riding.gate = gate

    def tally(self) -> dict[str, int]:
        """What lies in the bins. A part that has reached none is lost."""
        fates = Counter[str]()
        for (gate, name), count in self._bins.items():
            fates["recheck" if not gate else "right" if BINS[gate] == name else "wrong"] += count
        found = {fate: fates[fate] for fate in ("right", "wrong", "recheck")}
        return {"parts": self._fed, **found, "lost": self._fed - fates.total()}
