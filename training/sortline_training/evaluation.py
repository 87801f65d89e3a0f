"""Scores a model through the runtime that the line uses. Needs no torch."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sortline_hardware.pictures import read_picture
from sortline_service.vision import Detection, Detector
from sortline_service.vision.boxes import overlap
from sortline_service.vision.detector import MIN_SCORE, size_of
from sortline_service.vision.model_file import Manifest, Thresholds
from sortline_service.vision.verdict import judge
from sortline_training.average_precision import Truth, average_precision
from sortline_training.datasets import Example

_FAINTEST_SCORE = 0.001
# A wrong bin costs more than ten rechecks, and a held-out slice shows fewer errors than a shift.
_RECHECKS_PER_WRONG = 30
_CERTAINTIES = (0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, 0.999)
PRESENCES = (0.05, 0.1)  # the strictest first
FATES = ("right", "wrong", "recheck")


@dataclass(frozen=True)
class Observation:
    """One picture's labels beside what the model saw in it."""

    path: Path
    size: tuple[int, int]
    truth: list[Truth]
    found: list[Detection]  # as the line sees it
    faint: list[Detection]  # down to the faintest score, for the precision-recall curve
    took_ms: float = 0.0

    @property
    def shown(self) -> list[Detection]:
        """What `detect` would give."""
        return [one for one in self.found if one.score >= MIN_SCORE]

    @property
    def misses_a_neighbour(self) -> bool:
        """All names that it gives are right, but a type is missing."""
        return {one.type for one in self.found} < {part.type for part in self.truth}

    def fate(self, manifest: Manifest) -> Literal["right", "wrong", "recheck"]:
        best, doubt = judge(self.found, self.size, manifest)
        if doubt or not best:
            return "recheck"
        return "right" if {part.type for part in self.truth} == {best.type} else "wrong"

    def pairs(self) -> list[tuple[str | None, str | None]]:
        """Labelled type and detected type, for boxes that overlap by half. None is a miss, or a false alarm."""
        parts, unpaired = dict(enumerate(self.truth)), self.shown
        pairs: list[tuple[str | None, str | None]] = []
        for same_type in (True, False):
            for one in list(unpaired):
                iou = [overlap(one.box, part.box) for part in self.truth]
                free = [n for n, part in parts.items() if iou[n] >= 0.5 and (part.type == one.type) == same_type]
                if free:
                    unpaired.remove(one)
                    part = parts.pop(max(free, key=iou.__getitem__))
                    pairs += [] if part.ignored else [(part.type, one.type)]
        misses = [(part.type, None) for part in parts.values() if not part.ignored]
        return [*pairs, *misses, *((None, one.type) for one in unpaired)]


def observe_all(
    detector: Detector, examples: Sequence[Example], types: Sequence[str], advance: Callable[[float], None]
) -> list[Observation]:
    observations = []
    for number, example in enumerate(examples, 1):
        picture = read_picture(example.path, detector.manifest.levels)
        width, height = size = size_of(picture)
        truth = [
            Truth(types[int(index)], (x0 * width, y0 * height, x1 * width, y1 * height), ignored)
            for ignored, rows in ((False, example.labels), (True, example.ignored))
            for index, x0, y0, x1, y1 in rows.tolist()
        ]
        started_s = time.perf_counter()
        found = detector.inspect(picture)
        took_ms = (time.perf_counter() - started_s) * 1000
        observations.append(
            Observation(example.path, size, truth, found, detector.detect(picture, _FAINTEST_SCORE), took_ms)
        )
        advance(number / len(examples))
    return observations


def score(observations: Sequence[Observation], manifest: Manifest) -> dict[str, Any]:
    curves = average_precision([(one.truth, one.faint) for one in observations])
    pairs = Counter(pair for one in observations for pair in one.pairs())

    def figures(names: set[str | None]) -> dict[str, float]:
        hits = sum(pairs[name, name] for name in names)
        chosen = [curve for name, curve in curves.items() if name in names] or [np.zeros((1, 1), np.float32)]
        shares = {
            "map50": np.mean([curve[0] for curve in chosen]),
            "map50_95": np.mean(chosen),
            "precision": hits / max(sum(count for (_, seen), count in pairs.items() if seen in names), 1),
            "recall": hits / max(sum(count for (true, _), count in pairs.items() if true in names), 1),
        }
        return {key: round(float(share), 4) for key, share in shares.items()}

    def fates(pictures: Iterable[Observation]) -> dict[str, int]:
        counted = Counter[str](one.fate(manifest) for one in pictures)
        return {fate: counted[fate] for fate in FATES}

    return {
        **figures({name for pair in pairs for name in pair if name}),
        "images": len(observations),
        "single_part": fates(one for one in observations if len(one.truth) == 1),
        "other_pictures": fates(one for one in observations if len(one.truth) != 1),
        "types": {name: figures({name}) for name in curves},
    }


def choose_thresholds(held_out: Mapping[float, Sequence[Observation]], manifest: Manifest) -> Thresholds:
    """The cheapest thresholds, from pictures that were not trained on, as seen at each of PRESENCES.

    A lower `present` notices more half-hidden neighbours, and more things that are not there. The
    certainty answers only for wrong names: it stops a part with an unseen neighbour by chance alone.
    """

    def cost(thresholds: Thresholds, *, names_only: bool) -> int:
        tried = manifest.model_copy(update={"thresholds": thresholds})
        fates = Counter(
            one.fate(tried) for one in held_out[thresholds.present] if not (names_only and one.misses_a_neighbour)
        )
        return fates["recheck"] + _RECHECKS_PER_WRONG * fates["wrong"]

    def best_at(present: float) -> Thresholds:
        strictest_first = (
            Thresholds(present=present, confidence=manifest.thresholds.confidence, certainty=c)
            for c in reversed(_CERTAINTIES)
        )
        return min(strictest_first, key=partial(cost, names_only=True))

    def with_unseen(thresholds: Thresholds) -> int:
        """A slice holds few half-hidden neighbours, so a laxer choice pays for one wrong bin that it did not show."""
        return cost(thresholds, names_only=False) + _RECHECKS_PER_WRONG * (thresholds.present > min(held_out))

    return min(map(best_at, held_out), key=with_unseen)
