"""Turns the network's output rows into one detection for each part.

A part lights a dozen cells. After the pause between two parts, each further numpy function costs more than
their arithmetic, so they are merged in plain Python.
"""

import math
from collections.abc import Sequence
from enum import StrEnum
from operator import mul, truediv
from typing import NamedTuple

import numpy as np

from sortline_service.vision.architecture import BOX, CONFIDENCE
from sortline_service.vision.boxes import Box, overlap
from sortline_service.vision.grid import Floats, Grid, to_boxes

MOST_DETECTIONS = 300
# Cells that overlap this much speak of one part. It takes more when they name different types,
# so that parts which truly lie on each other stay apart.
_SAME_PART_IOU, _SAME_PART_OTHER_TYPE_IOU = 0.6, 0.8
_ECHO_IOU = 0.55  # a box that overlaps a better one of its type by this much keeps 1/e of its score


UNKNOWN = "unknown"  # the type of a part that the identity check does not know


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


class _Cell(NamedTuple):
    confidence: float
    named: int  # its likeliest type
    box: list[float]
    odds: list[float]  # of each type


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
    cells, leaders, detections = _cells(rows, grid, floor), list[_Cell](), list[Detection]()
    while cells and len(detections) < MOST_DETECTIONS and (leader := cells[0]).confidence >= least:
        voters, others = [leader], list[_Cell]()
        for cell in cells[1:]:
            same_iou = _SAME_PART_IOU if cell.named == leader.named else _SAME_PART_OTHER_TYPE_IOU
            (voters if overlap(leader.box, cell.box) > same_iou else others).append(cell)
        (x0, y0, x1, y1), shares = _vote(voters)
        box = (
            max(x0 * scale[0], 0.0),
            max(y0 * scale[1], 0.0),
            min(x1 * scale[0], size[0]),
            min(y1 * scale[1], size[1]),
        )
        echo = sum(overlap(leader.box, better.box) ** 2 for better in leaders if better.named == leader.named)
        weight, certainty = leader.confidence * math.exp(-echo / _ECHO_IOU**2), max(shares)
        if box[0] < box[2] and box[1] < box[3]:
            less_likely = [n for n, share in enumerate(shares) if weight * share >= floor] if runners_up else []
            for n in {shares.index(certainty), *less_likely}:
                detections.append(Detection(types[n], weight * shares[n], box, leader.confidence, shares[n]))
        leaders.append(leader)
        cells = others
    return sorted(detections, key=lambda found: -found.score)


def _cells(rows: Floats, grid: Grid, floor: float) -> list[_Cell]:
    """Those whose confidence reaches `floor`, the most confident first."""
    (chosen,) = (rows[:, CONFIDENCE] >= math.log(floor / (1 - floor))).nonzero()
    rows = rows.take(chosen, 0)
    boxes = to_boxes(rows[:, BOX], grid.centres.take(chosen, 0), grid.reaches.take(chosen, 0)).tolist()
    cells = [
        _Cell(present / (1 + present), odds.index(max(odds)), box, odds)
        for box, (present, *odds) in zip(boxes, np.exp(rows[:, CONFIDENCE:], dtype=float).tolist(), strict=True)
    ]
    return sorted(cells, reverse=True)


def _vote(cells: Sequence[_Cell]) -> tuple[list[float], list[float]]:
    """The box, and each type's share, as means weighted by confidence."""
    weights, _, boxes, odds = zip(*cells, strict=True)
    total, voices = sum(weights), list(map(truediv, weights, map(sum, odds)))
    return (
        [sum(map(mul, weights, side)) / total for side in zip(*boxes, strict=True)],
        [sum(map(mul, voices, of_type)) / total for of_type in zip(*odds, strict=True)],
    )
