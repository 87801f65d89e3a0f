"""The ten tile types, and the shape of one tile as it lies on the belt."""

import math
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Field: TypeAlias = NDArray[np.float32]

TOLERANCE = 0.01  # of each dimension
UNTAUGHT_SHARES = (0.05, 0.15)  # by which an untaught type is off in its length or its chord
CHIP_RADII_MM = (2, 5)


@dataclass(frozen=True)
class Shape:
    length_mm: float
    chord_mm: float
    radius_mm: float
    notch_mm: float = 0.0
    corner_cut_mm: float = 0.0
    chip_mm: tuple[float, float, float] | None = None  # a round bite: its centre along and across, and its radius

    def is_like(self, other: "Shape") -> bool:
        """As seen from above, which shows neither the radius nor which side is the chord."""
        sides = (sorted((shape.length_mm, shape.chord_mm)) for shape in (self, other))
        return all(abs(own / theirs - 1) < UNTAUGHT_SHARES[0] for own, theirs in zip(*sides, strict=True))


TYPES = {
    "A": Shape(30, 24, 20),
    "B": Shape(32, 24, 20),
    "C": Shape(40, 30, 24),
    "D": Shape(40, 32, 24),
    "E": Shape(40, 30, 24, notch_mm=4),
    "F": Shape(48, 36, 30),
    "G": Shape(48, 36, 30, corner_cut_mm=3),
    "H": Shape(56, 28, 22),
    "I": Shape(36, 42, 28),
    "J": Shape(24, 18, 12),
}


@dataclass(frozen=True)
class Tile:
    type: str
    shape: Shape
    angle_rad: float
    hollow_up: bool
    face_seed: int
    x_mm: float = 0.0
    y_mm: float = 0.0

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Tile":
        name = list(TYPES)[rng.integers(len(TYPES))]
        return cls.of(name, TYPES[name], rng)

    @classmethod
    def stranger(cls, rng: np.random.Generator) -> "Tile":
        """Of a type that is near a known one but like none, or else a known one with a chip out of its edge."""
        tile = cls.random(rng)
        if rng.random() < 0.5:
            half = np.array([tile.shape.length_mm, tile.shape.chord_mm]) / 2
            place = half * rng.choice((-1, 1), 2)
            if rng.random() < 0.5:  # on a side, and not at a corner
                place[rng.integers(2)] *= rng.random()
            along, across, radius = float(place[0]), float(place[1]), rng.uniform(*CHIP_RADII_MM)
            # Its centre moves in to the outline, where a notch or a cut corner has taken that place away.
            while tile.depth_mm(np.array(along, np.float32), np.array(across, np.float32)) < -0.05:
                along, across = 0.99 * along, 0.99 * across
            return replace(tile, type="chipped", shape=replace(tile.shape, chip_mm=(along, across, radius)))
        nominal = shape = TYPES[tile.type]
        while any(map(shape.is_like, TYPES.values())):
            factor = 1 + rng.choice((-1, 1)) * rng.uniform(*UNTAUGHT_SHARES)
            longer, wider = (factor, 1) if rng.random() < 0.5 else (1, factor)
            shape = replace(nominal, length_mm=nominal.length_mm * longer, chord_mm=nominal.chord_mm * wider)
        return cls.of("untaught", shape, rng)

    @classmethod
    def of(cls, name: str, nominal: Shape, rng: np.random.Generator) -> "Tile":
        length, chord, radius = rng.uniform(1 - TOLERANCE, 1 + TOLERANCE, 3).tolist()
        shape = replace(
            nominal,
            length_mm=nominal.length_mm * length,
            chord_mm=nominal.chord_mm * chord,
            radius_mm=nominal.radius_mm * radius,
        )
        return cls(name, shape, rng.uniform(0, math.tau), rng.random() < 0.5, int(rng.integers(2**32)))

    def at(self, x_mm: float, y_mm: float) -> "Tile":
        return replace(self, x_mm=float(x_mm), y_mm=float(y_mm))

    def reach_mm(self, direction_rad: float) -> float:
        """How far the outline reaches from the centre in one direction."""
        turn = direction_rad - self.angle_rad
        along, across = abs(math.cos(turn)), abs(math.sin(turn))
        corner = (along * self.shape.length_mm + across * self.shape.chord_mm) / 2
        return corner - self.shape.corner_cut_mm * min(along, across)

    def box_mm(self) -> tuple[float, float, float, float]:
        x, y = self.reach_mm(0), self.reach_mm(math.pi / 2)
        return self.x_mm - x, self.y_mm - y, self.x_mm + x, self.y_mm + y

    def own_axes(self, x_mm: Field, y_mm: Field) -> tuple[Field, Field]:
        """Belt positions as distances along and across the tile, from its centre."""
        cos, sin = math.cos(self.angle_rad), math.sin(self.angle_rad)
        x, y = x_mm - self.x_mm, y_mm - self.y_mm
        return x * cos + y * sin, y * cos - x * sin

    def depth_mm(self, along: Field, across: Field) -> Field:
        """How far inside the outline each point is; negative outside."""
        shape = self.shape
        from_end = shape.length_mm / 2 - np.abs(along)
        from_side = shape.chord_mm / 2 - np.abs(across)
        depth: Field = np.minimum(from_end, from_side)
        if shape.corner_cut_mm:
            depth = np.minimum(depth, (from_end + from_side - shape.corner_cut_mm) / math.sqrt(2))
        if shape.notch_mm:
            short_of_notch = shape.length_mm / 2 - shape.notch_mm - along
            depth = np.minimum(depth, np.maximum(short_of_notch, np.abs(across) - shape.notch_mm / 2))
        if shape.chip_mm:
            depth = np.minimum(depth, np.hypot(along - shape.chip_mm[0], across - shape.chip_mm[1]) - shape.chip_mm[2])
        return depth

    def covered_by(self, others: list["Tile"]) -> float:
        """The share of this tile's area that lies under the others."""
        x0, y0, x1, y1 = self.box_mm()
        x = np.arange(x0, x1, 0.5, dtype=np.float32)[None, :]
        y = np.arange(y0, y1, 0.5, dtype=np.float32)[:, None]
        own, *above = (tile.depth_mm(*tile.own_axes(x, y)) > 0 for tile in [self, *others])
        return float((own & np.any(above, axis=0)).sum() / own.sum())

    def pushed_against(self, other: "Tile", direction_rad: float) -> "Tile":
        """This tile, slid in from one direction until it touches the other."""

        def placed(distance_mm: float) -> Tile:
            return self.at(
                other.x_mm + distance_mm * math.cos(direction_rad),
                other.y_mm + distance_mm * math.sin(direction_rad),
            )

        overlapping_mm, clear_mm = 0.0, 80.0
        while clear_mm - overlapping_mm > 0.2:
            middle_mm = (overlapping_mm + clear_mm) / 2
            if other.covered_by([placed(middle_mm)]):
                overlapping_mm = middle_mm
            else:
                clear_mm = middle_mm
        return placed(clear_mm)
