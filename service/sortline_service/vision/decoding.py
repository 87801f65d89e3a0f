"""Turns the network's output rows into one detection for each part."""

import math
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple, TypeAlias

import numpy as np

from sortline_service.vision.architecture import BOX, CONFIDENCE, TYPES
from sortline_service.vision.grid import Floats, Grid, to_boxes

MOST_DETECTIONS = 300
# Cells that overlap this much speak of one part. It takes more when they name different types,
# so that parts which truly lie on each other stay apart.
_SAME_PART_IOU, _SAME_PART_OTHER_TYPE_IOU = 0.6, 0.8
_ECHO_IOU = 0.55  # a box that overlaps a better one of its type by this much keeps 1/e of its score


UNKNOWN = "unknown"  # the type of a part that the identity check does not know

Box: TypeAlias = tuple[float, float, float, float]  # x0, y0, x1, y1 in the frame's pixels


class Doubt(StrEnum):
    NO_PART = "no_part"
    MIXED_TYPES = "mixed_types"
    CUT_OFF = "cut_off"
    UNSURE = "unsure"
    UNKNOWN = "unknown"
    OUT_OF_TOLERANCE = "out_of_tolerance"
    PICTURE_SHAPE = "picture_shape"


class Extent(NamedTuple):
    """The smallest rectangle around a part. The angle is its length's, from the x axis towards the y axis."""

    x: float
    y: float
    length: float
    width: float
    angle_deg: float


class Detection(NamedTuple):
    type: str
    score: float  # confidence x certainty, and less if it may be the echo of a better box
    box: Box
    confidence: float  # that a part is there
    certainty: float  # that it is of this type
    doubt: Doubt | None = None  # the identity check's
    extent: Extent | None = None  # in the frame's pixels, if the identity check has measured it
    extent_mm: Extent | None = None  # on the belt, if the line's camera is calibrated


def decode(
    rows: Floats,
    grid: Grid,
    types: Sequence[str],
    floor: float,
    scale: tuple[float, float],
    size: tuple[int, int],
    *,
    least: float = 0,
    runners_up: bool = False,
) -> list[Detection]:
    """Merges the cells whose confidence reaches `floor`. They vote on the box and on the type.

    Parts less confident than `least` are left out. With `runners_up`, a part is listed once more for each other
    type that it may be.
    """
    floor = min(max(floor, 1e-6), 1 - 1e-6)
    (cells,) = (rows[:, CONFIDENCE] >= math.log(floor / (1 - floor))).nonzero()
    rows = rows[cells]
    boxes = to_boxes(rows[:, BOX], grid.centres[cells], grid.reaches[cells])
    confidence = 1 / (1 + np.exp(-rows[:, CONFIDENCE]))
    odds = np.exp(rows[:, TYPES] - rows[:, TYPES].max(1, keepdims=True))
    votes = np.concatenate([boxes, odds / odds.sum(1, keepdims=True)], 1)
    named = odds.argmax(1)
    echo = np.zeros_like(confidence)
    detections: list[Detection] = []
    while len(cells) and len(detections) < MOST_DETECTIONS:
        leader = confidence.argmax()
        if not (best := float(confidence[leader])) or best < least:
            break
        alike, iou = named == named[leader], overlaps(boxes[leader], boxes)
        same = iou > np.where(alike, _SAME_PART_IOU, _SAME_PART_OTHER_TYPE_IOU)
        same[leader] = True
        weights = confidence * same
        x0, y0, x1, y1, *shares = (weights @ votes / weights.sum()).tolist()
        box = (
            max(x0 * scale[0], 0.0),
            max(y0 * scale[1], 0.0),
            min(x1 * scale[0], size[0]),
            min(y1 * scale[1], size[1]),
        )
        certainty = max(shares)
        weight = best * math.exp(-float(echo[leader]) / _ECHO_IOU**2)
        if box[0] < box[2] and box[1] < box[3]:
            others = [n for n, share in enumerate(shares) if weight * share >= floor] if runners_up else []
            for n in {shares.index(certainty), *others}:
                detections.append(Detection(types[n], weight * shares[n], box, best, shares[n]))
        echo += alike * iou * iou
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


def overlap(box: Box, other: Box) -> float:
    return float(overlaps(np.array(box, np.float32), np.array([other], np.float32))[0])


def touch(a: Box | Floats, b: Box | Floats) -> bool:
    return bool(a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3])
