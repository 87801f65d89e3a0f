"""The simulated line's camera. It is wired to the switch, so its pictures carry the trigger's number."""

from functools import lru_cache

import numpy as np

from sortline_hardware.cameras import Shot
from sortline_hardware.pictures import Picture
from sortline_hardware.simulator.feed import Feed
from sortline_hardware.simulator.render import render


class SimulatedCamera:
    name = "simulated camera"
    idle_s = 0.01

    def __init__(self, feed: Feed):
        self.counts: dict[str, int] = {}
        self._feed = feed
        self._next = 1
        self._render = lru_cache(1)(self._render_now)

    def open(self) -> None:
        self.idle()

    def close(self) -> None:
        self._render.cache_clear()

    def idle(self) -> None:
        """Draws the next picture ahead, since a real camera needs no time for that."""
        self._render(self._next)

    def grab(self, shot: Shot) -> Picture:
        number = shot.number or self._next  # a software trigger sees the part that comes next
        self._next, shot.taken_by_s = number + bool(shot.number), shot.at_s
        return self._render(number)

    def look(self) -> Picture:
        return self._render(self._next)

    def _render_now(self, number: int) -> Picture:
        return render(self._feed.tiles(number), np.random.default_rng([self._feed.seed, number, 2]))
