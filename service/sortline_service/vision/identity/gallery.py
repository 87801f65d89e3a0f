"""What is known of each type, and what one part's looks and measures say against that. No I/O but its own bytes."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from sortline_hardware.pictures import Picture
from sortline_service.vision.architecture import LOOKS
from sortline_service.vision.grid import Floats
from sortline_service.vision.identity.outline import MEASURES

MOST_EXAMPLES, NEIGHBOURS = 64, 3
_SHARPNESS = 3  # a type that is farther by the usual distance is e^3 times less likely
_UNGAUGED = ([-np.inf] * MEASURES, [np.inf] * MEASURES)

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


class Samples(NamedTuple):
    looks: Floats  # parts x LOOKS
    measures: Floats  # parts x MEASURES; NaN without an outline

    def only(self, chosen: object) -> "Samples":
        return Samples(self.looks[chosen], self.measures[chosen])  # type: ignore[call-overload]


class Reading(NamedTuple):
    shares: Floats  # each type's probability; all 0 if the part is like none
    misshapen: bool  # it has the looks of a type, but not the measures
    bare: bool  # it looks much more like the belt than like any type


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
        self._looks = np.zeros((len(gallery.kinds), MOST_EXAMPLES, LOOKS), np.float32)
        for rows, some in zip(self._looks, gallery.examples, strict=True):
            rows[: len(some.looks)] = some.looks
        self._reaches = np.array([kind.reach for kind in gallery.kinds])
        self._low, self._high = np.array([kind.tolerance or _UNGAUGED for kind in gallery.kinds]).transpose(1, 0, 2)
        self._ungauged = np.array([not kind.tolerance for kind in gallery.kinds])
        self._phantoms = np.zeros((1, LOOKS), np.float32) if gallery.phantoms is None else gallery.phantoms
        self._sharpness = _SHARPNESS / float(np.median([kind.usual for kind in gallery.kinds]))
        self.measures = not self._ungauged.all()

    def read(self, looks: Floats, measures: Floats, itself: tuple[int, int] | None = None) -> Reading:
        """`itself` is the type and the number of the example that the part is, which then does not count."""
        cosines = self._looks @ looks
        if itself:
            cosines[itself] = 0
        distances = nearest(cosines)
        near = distances <= self._reaches
        fits = self._ungauged | ((self._low <= measures) & (measures <= self._high)).all(1)
        bare = bool(nearest(self._phantoms @ looks) < distances.min() / 2)
        if not (near & fits).any():
            return Reading(np.zeros_like(distances), bool(near.any()), bare)
        # A type just out of reach still casts doubt. So does one that only the measures rule out, on those without any.
        odds = np.exp(-self._sharpness * (distances - distances.min()).astype(float)) + 1e-300
        return Reading(odds * (near & fits) / np.where(self._ungauged, odds.sum(), odds[fits].sum()), False, bare)


def nearest(cosines: Floats) -> Floats:
    """The distance to the nearest few examples, along the last axis."""
    distances: Floats = 1 - np.sort(cosines)[..., -NEIGHBOURS:].sum(-1) / NEIGHBOURS
    return distances


def spread(samples: Samples) -> Samples:
    """As many as a type keeps, from all through the list."""
    count = len(samples.looks)
    return samples.only(np.linspace(0, count - 1, min(count, MOST_EXAMPLES)).astype(int))
