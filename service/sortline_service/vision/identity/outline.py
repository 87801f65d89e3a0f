"""Measures a part that stands out from a plain belt: its sides to a fraction of a pixel, its dents and its corners."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from sortline_hardware.pictures import Picture

_SIDE_PX = 160  # a larger part is shrunk to this
_BELT_PX, _MOST_BELT_PX = 10, 32  # around its box
_EDGE_SHARE = 0.2  # of the way from the belt's grey to the part's; low, since curved faces darken at their edge
_FAINTEST = 8  # grey levels between part and belt
_INSET_PX = 3  # of the line along which the gap is measured; an edge's blur is less
_CALIPER_PX = 4  # how far a side is sought from where the outline has it


class Outline(NamedTuple):
    centre: tuple[float, float]  # all in the picture's pixels
    angle_deg: float  # of the length, from the x axis towards the y axis, 0 to 180
    length: float
    width: float
    dent: float  # the deepest
    gap: float  # how much of a line just inside the rectangle misses the part
    corners: tuple[float, ...]  # how far each corner of the rectangle lies outside the part, the farthest first

    @property
    def measures(self) -> list[float]:
        return [self.length, self.width, self.dent, self.gap, *self.corners]


MEASURES = 8


def outline(picture: Picture, box: Sequence[float], belt_px: int = _BELT_PX) -> Outline | None:
    """None unless something stands out, and ends near the box."""
    x0, y0, x1, y1 = box
    scale = min(_SIDE_PX / max(x1 - x0, y1 - y0, 1), 1)
    left, top = (max(int(edge - belt_px / scale), 0) for edge in (x0, y0))
    grey: cv2.typing.MatLike = picture[top : int(y1 + belt_px / scale), left : int(x1 + belt_px / scale)]
    if min(grey.shape[:2]) * scale < 4:
        return None
    grey = cv2.resize(grey, None, fx=scale, fy=scale)
    grey = cv2.GaussianBlur(grey if grey.ndim == 2 else cv2.cvtColor(grey, cv2.COLOR_BGR2GRAY), (3, 3), 0)
    belt, face = _greys(grey)
    if face < belt:
        grey, belt, face = cv2.bitwise_not(grey), 255 - belt, 255 - face
    level = belt + _EDGE_SHARE * (face - belt)
    if face - belt < _FAINTEST or (rough := _largest(grey, level)) is None:
        return None
    x, y, width, height = cv2.boundingRect(rough)
    if min(x, y, grey.shape[1] - x - width, grey.shape[0] - y - height) == 0:  # the box holds only a piece of it
        return outline(picture, box, _MOST_BELT_PX) if belt_px < _MOST_BELT_PX else None

    # Turned upright, each side's edge is the steepest step in a mean over all rows or all columns.
    centre, sides, angle_deg = cv2.minAreaRect(rough)
    size = [round(side) + 4 * _CALIPER_PX + 1 for side in sides]
    turn = cv2.getRotationMatrix2D(centre, angle_deg, 1)
    turn[:, 2] += (np.array(size) - 1) / 2 - centre
    upright = cv2.warpAffine(grey, turn, size, borderMode=cv2.BORDER_REPLICATE)
    (x0, x1), (y0, y1) = (_caliper(cv2.reduce(upright, axis, cv2.REDUCE_AVG, dtype=cv2.CV_32F)) for axis in (0, 1))
    if min(x1 - x0, y1 - y0) < 2:
        return None
    within = upright[round(y0) : round(y1), round(x0) : round(x1)]  # without the specks that cling to a side
    if (contour := _largest(within, level)) is None:
        return None
    corners = [(x, y) for x in (0, within.shape[1] - 1) for y in (0, within.shape[0] - 1)]
    cuts = sorted((-cv2.pointPolygonTest(contour, corner, True) / scale for corner in corners), reverse=True)
    return Outline(
        (left + (centre[0] + 0.5) / scale, top + (centre[1] + 0.5) / scale),
        (angle_deg + 90 * (y1 - y0 > x1 - x0)) % 180,
        max(x1 - x0, y1 - y0) / scale,
        min(x1 - x0, y1 - y0) / scale,
        _dent(contour) / scale,
        _gap(contour, within.shape) / scale,
        tuple(cuts),
    )


def _greys(grey: cv2.typing.MatLike) -> tuple[float, float]:
    """The belt's, at the rim, and the part's: that of the brighter or the darker pixels, whichever the belt is not."""
    rim = np.sort(np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]]))
    belt, sample = float(rim[len(rim) // 2]), grey[::3, ::3].copy()
    split, brighter = cv2.threshold(sample, 0, 255, cv2.THRESH_OTSU)
    return belt, cv2.mean(sample, brighter if belt <= split else cv2.bitwise_not(brighter))[0]


def _largest(grey: cv2.typing.MatLike, level: float) -> cv2.typing.MatLike | None:
    mask = cv2.threshold(grey, level, 255, cv2.THRESH_BINARY)[1]
    return max(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea, default=None)


def _caliper(profile: cv2.typing.MatLike) -> tuple[float, float]:
    """Where the part begins and ends, with pixel n reaching from n to n + 1."""

    def rise(means: list[float]) -> float:
        steps = [after - before for before, after in pairwise(means[: min(5 * _CALIPER_PX, len(means) // 2 + 2)])]
        at = max(range(_CALIPER_PX, len(steps) - 1), key=steps.__getitem__)
        if steps[at] < 2 * steps[min(at + 3, len(steps) - 1)] or steps[at] < 2 * steps[at - 3]:
            return 2 * _CALIPER_PX + 1  # a ramp: the part ends in a tip, and the outline knows best
        before, peak, after = steps[at - 1 : at + 2]
        return at + 1 + min(max((after - before) / max(4 * peak - 2 * (before + after), 1e-6), -0.5), 0.5)

    means = profile.ravel().tolist()
    return rise(means), len(means) - rise(means[::-1])


def _dent(contour: cv2.typing.MatLike) -> float:
    try:
        defects = cv2.convexityDefects(contour, cv2.convexHull(contour, returnPoints=False))
    except cv2.error:  # an outline that touches itself
        return math.inf
    return 0 if defects is None else max(defects.ravel().tolist()[3::4], default=0) / 256


def _gap(contour: cv2.typing.MatLike, shape: Sequence[int]) -> int:
    """It tells a notch from a chip that is as deep, and sees a chip beside a notch."""
    inset, missed = min(_INSET_PX, min(shape) // 3), np.zeros(shape, np.uint8)
    cv2.rectangle(missed, (inset, inset), (shape[1] - 1 - inset, shape[0] - 1 - inset), 1)
    return cv2.countNonZero(cv2.fillPoly(missed, [contour], 0))
