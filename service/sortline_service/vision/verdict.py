"""Whether a picture shows one type beyond doubt. The line and the scorer both ask here."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from sortline_service.vision.boxes import Box, touch
from sortline_service.vision.decoding import Detection, Doubt
from sortline_service.vision.model_file import Manifest

TAUGHT_CERTAINTY = 0.9
_EDGE_SHARE = 0.006  # of the long side; about the error of a box's side
_CROWDED_STRICTNESS = 10  # a part takes on some of the looks of one that it touches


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
    if any(is_cut_off(found.box, size) for found in detections):
        return Verdict(best, Doubt.CUT_OFF)
    if doubts := [found.doubt for found in detections if found.doubt]:
        return Verdict(best, doubts[0])
    crowded = any(touch(*pair) for pair in combinations((found.box for found in detections), 2))
    # A taught type has only the second look's word, and the model's threshold is for two opinions.
    needed = TAUGHT_CERTAINTY if best.type in manifest.types[manifest.learnt_count :] else thresholds.certainty
    certainty = 1 - (1 - needed) / (_CROWDED_STRICTNESS if crowded else 1)
    if all(d.confidence >= thresholds.confidence and d.certainty >= certainty for d in detections):
        return Verdict(best, None)
    return Verdict(best, Doubt.UNSURE)


def is_cut_off(box: Box, size: tuple[int, int]) -> bool:
    return min(box[0], box[1], size[0] - box[2], size[1] - box[3]) < _EDGE_SHARE * max(size)
