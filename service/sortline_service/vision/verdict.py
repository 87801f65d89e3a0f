"""Whether a picture shows one type beyond doubt. The line and the scorer both ask here."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from sortline_service.vision.decoding import Detection
from sortline_service.vision.model_file import Thresholds

_EDGE_SHARE = 0.006  # of the long side; about the error of a box's side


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
    if all(d.confidence >= thresholds.confidence and d.certainty >= thresholds.certainty for d in detections):
        return Verdict(best, None)
    return Verdict(best, Doubt.UNSURE)
