"""Whether the camera still sees the belt as it did at commissioning. No I/O.

Belt and parts differ from picture to picture, so both views are medians over a run of pictures.
"""

import warnings
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import cv2
import numpy as np

from sortline_hardware.pictures import Picture
from sortline_service.vision.decoding import Detection
from sortline_service.vision.grid import Floats
from sortline_service.vision.identity.belt import small
from sortline_service.vision.meters import blur_px

PICTURES = 24  # in a view
_DIMMEST, _BRIGHTEST = 0.8, 1.25  # times the light at commissioning
_MOST_BLUR_SHARE = 0.0022  # of the long side, on top of the blur at commissioning
_MOST_SHIFT_SHARE = 0.025  # likewise
_GOOD_FIT, _BETTER_FIT = 0.7, 0.1  # correlations
_SPOT_SHARE, _SPOT_AREA = 0.2, 0.005  # a spot is this much darker or brighter, over this share of the picture
_SHADOW_PX = 3

Change: TypeAlias = Literal["light", "focus", "moved", "dirt"]


class Glance(NamedTuple):
    """One picture, or the median of several. Lengths are shares of the long side, and NaN is unknown."""

    belt: Floats  # small and grey, with the parts left out
    blur: Floats  # of the parts' edges
    box: Floats  # of the part; the switch fixes one of its sides
    box_spread: Floats


def glance(picture: Picture, size: tuple[int, int], detections: Sequence[Detection]) -> Glance:
    """The picture may be smaller than the camera's, whose `size` the boxes refer to."""
    belt = small(picture).astype(np.float32)
    boxes = np.array([one.box for one in detections], np.float32).reshape(-1, 4) / max(size)
    for x0, y0, x1, y1 in (boxes * max(belt.shape) + np.array([-1, -1, 1, 1]) * _SHADOW_PX).clip(0).astype(int):
        belt[y0:y1, x0:x1] = np.nan
    blur = blur_px(picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)) if detections else None
    box = boxes[0] if len(boxes) == 1 else np.full(4, np.nan, np.float32)
    return Glance(belt, np.array(np.nan if blur is None else blur / max(picture.shape), np.float32), box, 0 * box)


def view_of(glances: Sequence[Glance]) -> Glance:
    def median(values: Sequence[Floats] | Floats) -> Floats:
        enough = np.isfinite(values).sum(0) >= len(glances) / 4
        with warnings.catch_warnings(action="ignore"):  # of places that parts always cover
            return np.asarray(np.where(enough, np.nanmedian(values, 0), np.nan), np.float32)

    belts, blurs, boxes, _ = zip(*glances, strict=True)
    return Glance(median(belts), median(blurs), box := median(boxes), median(np.abs(np.array(boxes) - box)))


def changes(then: Glance, now: Glance) -> list[Change]:
    if then.belt.shape != now.belt.shape:
        return ["moved"]
    both = np.isfinite(then.belt + now.belt)
    if not both.any():
        return []
    gain = float(np.median((now.belt[both] + 1) / (then.belt[both] + 1)))
    found: dict[Change, object] = {
        "light": not _DIMMEST < gain < _BRIGHTEST,
        "focus": now.blur**2 - then.blur**2 > _MOST_BLUR_SHARE**2,
        "moved": (moved := _has_moved(then, now)),
        "dirt": not moved and _has_spot(np.where(both, (now.belt + 1) / (then.belt + 1) / gain, 1)),
    }
    return [change for change, holds in found.items() if holds]


def _has_moved(then: Glance, now: Glance) -> bool:
    """By the side of the parts that the switch fixes, or by what stands still, such as rails."""
    steady = np.maximum(then.box_spread, now.box_spread) < _MOST_SHIFT_SHARE / 3
    for axis in (0, 1):  # another type's far side lies elsewhere, but then not both do
        shifts = (now.box - then.box)[axis::2][steady[axis::2]]
        if len(shifts) and max(shifts.min(), -shifts.max()) > _MOST_SHIFT_SHARE:
            return True
    # The old view's middle is slid over the new one. It must fit clearly better far from its place than near it.
    before, after = (np.nan_to_num(view.belt - cv2.blur(filled(view.belt), (15, 15))) for view in (then, now))
    reach, near = min(before.shape) // 6, int(_MOST_SHIFT_SHARE * max(before.shape))
    if reach <= near:
        return False
    fits = cv2.matchTemplate(after, before[reach:-reach, reach:-reach], cv2.TM_CCOEFF_NORMED)
    in_place = fits[reach - near : reach + near + 1, reach - near : reach + near + 1].max()
    return bool(fits.max() > max(_GOOD_FIT, in_place + _BETTER_FIT))


def filled(belt: Floats) -> Floats:
    return np.nan_to_num(belt, nan=float(np.nanmedian(belt)))


def _has_spot(ratio: np.ndarray) -> bool:
    return bool(np.mean(np.abs(cv2.blur(ratio, (7, 7)) - 1) > _SPOT_SHARE) > _SPOT_AREA)
