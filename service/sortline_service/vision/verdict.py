"""Whether a picture shows one type beyond doubt. The line and the scorer both ask here."""

from collections.abc import Sequence
from enum import StrEnum
from itertools import combinations
from typing import NamedTuple

from sortline_service.vision.decoding import Detection
from sortline_service.vision.model_file import Thresholds

_EDGE_SHARE = 0.006  # of the long side; about the error of a box's side
_CROWDED_STRICTNESS = 10  # a part takes on some of the looks of one that it touches


class Doubt(StrEnum):
    NO_PART = "no_part"
    MIXED_TYPES = "mixed_types"
    CUT_OFF = "cut_off"
    UNSURE = "unsure"


class Verdict(NamedTuple):
    best: Detection | None
    doubt: Doubt | None


def judge(detections: Sequence[Detection], size: tuple[int, int], thresholds: Thresholds) -> Verdict:
    """The whole picture counts: every part in it must be whole, sure and of one type."""
    if not detections:
        return Verdict(None, Doubt.NO_PART)
    best = max(detections, key=lambda found: found.score)
    if any(found.type != best.type for found in detections):
        return Verdict(best, Doubt.MIXED_TYPES)
    edge = _EDGE_SHARE * max(size)
    if any(min(x0, y0, size[0] - x1, size[1] - y1) < edge for x0, y0, x1, y1 in (found.box for found in detections)):
        return Verdict(best, Doubt.CUT_OFF)
    certainty = 1 - (1 - thresholds.certainty) / (_CROWDED_STRICTNESS if _any_touch(detections) else 1)
    if all(d.confidence >= thresholds.confidence and d.certainty >= certainty for d in detections):
        return Verdict(best, None)
    return Verdict(best, Doubt.UNSURE)


def _any_touch(detections: Sequence[Detection]) -> bool:
    pairs = combinations((found.box for found in detections), 2)
    return any(a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3] for a, b in pairs)
