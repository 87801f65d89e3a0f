"""Which tiles break the beam at each trigger. A seed fixes them all, in any process."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, takewhile

import numpy as np

from sortline_hardware.simulator.belt import Load
from sortline_hardware.simulator.render import HEIGHT_MM, WIDTH_MM
from sortline_hardware.simulator.tiles import Tile

_PAIR_SHARE = 0.01  # of the triggers, so that 2% of the tiles touch another
_BEAM_MM = 0.72 * WIDTH_MM  # the belt runs from left to right
_WANDER_MM = 18  # from the middle of the belt


@dataclass(frozen=True)
class Feed:
    seed: int
    parts: int | None = None  # None feeds for ever
    stranger_share: float = 0.0  # of the tiles are untaught or chipped

    def tiles(self, number: int) -> list[Tile]:
        """The tiles of trigger `number`, counted from 1, as they lie in its picture. None after the last."""
        rng = np.random.default_rng([self.seed, number, 1])
        tile = Tile.random(rng)
        if np.random.default_rng([self.seed, number, 3]).random() < self.stranger_share:
            tile = Tile.stranger(rng)
        x_mm = _BEAM_MM - tile.reach_mm(0) + rng.normal(0, 1)
        tile = tile.at(x_mm, HEIGHT_MM / 2 + rng.uniform(-_WANDER_MM, _WANDER_MM))
        if (together := self._count(number)) < 2:
            return [tile][:together]
        return [tile, Tile.random(rng).pushed_against(tile, math.pi + rng.uniform(-1.3, 1.3))]

    def loads(self) -> Iterator[Load]:
        for tiles in takewhile(bool, map(self.tiles, count(1))):
            ends_mm = [x_mm for tile in tiles for x_mm in tile.box_mm()[::2]]
            yield Load([tile.type for tile in tiles], max(ends_mm) - min(ends_mm))

    def _count(self, number: int) -> int:
        if self.parts is None:
            return self._drawn(number)
        return self._counts[number - 1] if number <= len(self._counts) else 0

    def _drawn(self, number: int) -> int:
        return 2 if np.random.default_rng([self.seed, number, 0]).random() < _PAIR_SHARE else 1

    @cached_property
    def _counts(self) -> list[int]:
        counts: list[int] = []
        left = self.parts or 0
        while left:
            counts.append(min(self._drawn(len(counts) + 1), left))
            left -= counts[-1]
        return counts
