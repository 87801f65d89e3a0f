"""What is known of each type, and what one part's looks and measures say against that. No I/O but its own bytes."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from operator import le
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from sortline_hardware.pictures import Picture
from sortline_service.vision.architecture import LOOKS
from sortline_service.vision.grid import Floats
from sortline_service.vision.identity.outline import MEASURES

MOST_EXAMPLES, NEIGHBOURS = 64, 3
_SHARPNESS = 3  # a type that is farther by the usual distance is e^3 times less likely

Measures = Annotated[list[float], Field(min_length=MEASURES, max_length=MEASURES)]


class Kind(BaseModel):
    """A type's limits."""

    model_config = ConfigDict(frozen=True)

    # Distances from a part's looks to the type's nearest examples, as 1 - cosine.
    usual: float = Field(gt=0)  # few of its own parts are farther
    reach: float  # a part that is farther is not of it
    # The least and the most of each of the outline's measures, as shares of the picture's long side.
    # None if its parts showed no steady outline.
    tolerance: tuple[Measures, Measures] | None = None

    def admits(self, measures: Sequence[float]) -> bool:
        limits = self.tolerance
        return not limits or (all(map(le, limits[0], measures)) and all(map(le, measures, limits[1])))


class Samples(NamedTuple):
    looks: Floats  # parts x LOOKS
    measures: Floats  # parts x MEASURES; NaN without an outline

    def only(self, chosen: object) -> "Samples":
        return Samples(self.looks[chosen], self.measures[chosen])  # type: ignore[call-overload]


class Reading(NamedTuple):
    shares: list[float]  # each type's probability; all 0 if the part is like none
    misshapen: bool  # it has the looks of a type, but not the measures
    distance: float  # to the nearest type


@dataclass(frozen=True)
class Gallery:
    kinds: Sequence[Kind]
    examples: Sequence[Samples]
    belt: Picture | None = None  # empty, if parts are to be found against it
    phantoms: Floats | None = None  # the looks of places on the belt that the student takes for parts

    def to_bytes(self) -> bytes:
        arrays = {
            f"{name}{index}": array
            for index, some in enumerate(self.examples)
            for name, array in some._asdict().items()
        }
        arrays |= {name: array for name in ("belt", "phantoms") if (array := getattr(self, name)) is not None}
        np.savez(file := io.BytesIO(), allow_pickle=False, **arrays)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, kinds: Sequence[Kind], data: bytes) -> Self:
        arrays = np.load(io.BytesIO(data))
        examples = [Samples(arrays[f"looks{index}"], arrays[f"measures{index}"]) for index in range(len(kinds))]
        if any((*a.shape, *b.shape) != (min(len(a), MOST_EXAMPLES), LOOKS, len(a), MEASURES) for a, b in examples):
            raise ValueError("the gallery's examples have the wrong shape")
        return cls(kinds, examples, arrays.get("belt"), arrays.get("phantoms"))

    def with_type(self, index: int, kind: Kind, samples: Samples) -> Self:
        """In place of the type at this index, or after the last."""
        kinds, examples = list(self.kinds), list(self.examples)
        kinds[index : index + 1], examples[index : index + 1] = [kind], [spread(samples)]
        return replace(self, kinds=kinds, examples=examples)


class Reader:
    """A gallery, laid out so that a part takes one product."""

    def __init__(self, gallery: Gallery):
        self._kinds, self._phantoms = gallery.kinds, gallery.phantoms
        self._looks = np.zeros((len(gallery.kinds), MOST_EXAMPLES, LOOKS), np.float32)
        for rows, some in zip(self._looks, gallery.examples, strict=True):
            rows[: len(some.looks)] = some.looks
        self._sharpness = _SHARPNESS / float(np.median([kind.usual for kind in gallery.kinds]))
        self.measures = any(kind.tolerance for kind in gallery.kinds)

    def read(self, looks: Floats, measures: Sequence[float], itself: tuple[int, int] | None = None) -> Reading:
        """`itself` is the type and the number of the example that the part is, which then does not count."""
        cosines = self._looks @ looks
        if itself:
            cosines[itself] = 0
        least = min(distances := nearest(cosines))
        near = [distance <= kind.reach for distance, kind in zip(distances, self._kinds, strict=True)]
        fits = [kind.admits(measures) for kind in self._kinds]
        # A type just out of reach still casts doubt. So does one that only the measures rule out, on those without any.
        odds = [math.exp(self._sharpness * (least - distance)) + 1e-300 for distance in distances]
        of_all, of_fitting = sum(odds), sum(compress(odds, fits))
        shares = [
            own / (of_fitting if kind.tolerance else of_all) if is_near and is_fit else 0.0
            for kind, own, is_near, is_fit in zip(self._kinds, odds, near, fits, strict=True)
        ]
        return Reading(shares, any(near) and not any(shares), least)

    def is_bare(self, looks: Floats, reading: Reading) -> bool:
        """Whether it looks much more like the belt than like any type."""
        return self._phantoms is not None and nearest((self._phantoms @ looks)[None])[0] < reading.distance / 2


def nearest(cosines: Floats) -> list[float]:
    """For each row, the distance to its nearest few examples."""
    return [1 - sum(best) / NEIGHBOURS for best in np.sort(cosines)[:, -NEIGHBOURS:].tolist()]


def spread(samples: Samples) -> Samples:
    """As many as a type keeps, from all through the list."""
    count = len(samples.looks)
    return samples.only(np.linspace(0, count - 1, min(count, MOST_EXAMPLES)).astype(int))
