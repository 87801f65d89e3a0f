"""Whether a picture shows one type beyond doubt. The line and the scorer both ask here."""

from collections.abc import Sequence
from enum import StrEnum
from itertools import combinations
from typing import NamedTuple

from sortline_service.vision.decoding import Detection
from sortline_service.vision.model_file import Manifest

_EDGE_SHARE = 0.006  # of the long side; about the error of a box's side
_CROWDED_STRICTNESS = 10  # a part takes on some of the looks of one that it touches


class Doubt(StrEnum):
    NO_PART = "no_part"
    MIXED_TYPES = "mixed_types"
    CUT_OFF = "cut_off"
    UNSURE = "unsure"
    PICTURE_SHAPE = "picture_shape"


class Verdict(NamedTuple):
    best: Detection | None
    doubt: Doubt | None


def at_switch(detections: Sequence[Detection], axis: int, place_px: float, gap_px: float) -> list[Detection]:
    """The parts at the beam, with all that follow them so closely along the belt that the beam sees one."""
    together = [one for one in detections if one.box[axis] - gap_px / 4 <= place_px <= one.box[axis + 2] + gap_px / 4]
    while together:
        low, high = min(one.box[axis] for one in together), max(one.box[axis + 2] for one in together)
        near = [one for one in detections if one.box[axis] - gap_px <= high and low <= one.box[axis + 2] + gap_px]
        if len(near) == len(together):
            break
        together = near
    return together


def judge(detections: Sequence[Detection], size: tuple[int, int], manifest: Manifest) -> Verdict:
    """Every one of these parts must be whole, sure and of one type."""
    best, thresholds = max(detections, key=lambda found: found.score, default=None), manifest.thresholds
    if not manifest.suits(size):
        return Verdict(best, Doubt.PICTURE_SHAPE)
    if not best:
        return Verdict(None, Doubt.NO_PART)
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
