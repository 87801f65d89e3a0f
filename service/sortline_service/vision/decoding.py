"""Turns the network's output rows into one detection for each part."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sortline_service.vision.architecture import BOX, CONFIDENCE, TYPES
from sortline_service.vision.grid import Floats, Grid, to_boxes

MOST_DETECTIONS = 300
# Cells that overlap this much speak of one part. It takes more when they name different types,
# so that parts which truly lie on each other stay apart.
_SAME_PART_IOU, _SAME_PART_OTHER_TYPE_IOU = 0.6, 0.8


class Detection(NamedTuple):
    type: str
    score: float  # confidence x certainty
    box: tuple[float, float, float, float]  # x0, y0, x1, y1 in the frame's pixels
    confidence: float  # that a part is there
    certainty: float  # that it is of this type


def decode(
    rows: Floats, grid: Grid, types: Sequence[str], floor: float, scale: tuple[float, float], size: tuple[int, int]
) -> list[Detection]:
    """Merges the cells whose confidence reaches `floor`. They vote on the box and on the type."""
    floor = min(max(floor, 1e-6), 1 - 1e-6)
    (cells,) = (rows[:, CONFIDENCE] >= math.log(floor / (1 - floor))).nonzero()
    rows = rows[cells]
    boxes = to_boxes(rows[:, BOX], grid.centres[cells], grid.reaches[cells])
    confidence = 1 / (1 + np.exp(-rows[:, CONFIDENCE]))
    odds = np.exp(rows[:, TYPES] - rows[:, TYPES].max(1, keepdims=True))
    votes = np.concatenate([boxes, odds / odds.sum(1, keepdims=True)], 1)
    named = odds.argmax(1)
    detections: list[Detection] = []
    while confidence.any() and len(detections) < MOST_DETECTIONS:
        leader = confidence.argmax()
        needed = np.where(named == named[leader], _SAME_PART_IOU, _SAME_PART_OTHER_TYPE_IOU)
        same = overlaps(boxes[leader], boxes) > needed
        same[leader] = True
        weights = confidence * same
        x0, y0, x1, y1, *shares = (weights @ votes / weights.sum()).tolist()
        box = (
            max(x0 * scale[0], 0.0),
            max(y0 * scale[1], 0.0),
            min(x1 * scale[0], size[0]),
            min(y1 * scale[1], size[1]),
        )
        certainty, best = max(shares), float(confidence[leader])
        if box[0] < box[2] and box[1] < box[3]:
            detections.append(Detection(types[shares.index(certainty)], best * certainty, box, best, certainty))
        confidence[same] = 0
    return sorted(detections, key=lambda found: -found.score)


def overlaps(box: Floats, others: Floats) -> Floats:
    """The IoU of one box with each of the others."""
    common = np.maximum(np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2]), 0)
    sides = others[:, 2:] - others[:, :2]
    shared = common[:, 0] * common[:, 1]
    union = sides[:, 0] * sides[:, 1] + (box[2] - box[0]) * (box[3] - box[1]) - shared
    iou: Floats = shared / np.maximum(union, 1e-9)
    return iou
