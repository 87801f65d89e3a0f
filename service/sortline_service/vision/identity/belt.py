"""Finds parts by how they differ from the empty belt, for types that no student has learnt to find."""

from collections.abc import Sequence

import cv2
import numpy as np

from sortline_hardware.pictures import Picture
from sortline_service.vision.boxes import Box
from sortline_service.vision.decoding import Extent
from sortline_service.vision.preparation import shrink

_SIDE_PX = 160
_FAINTEST, _SPREADS = 11, 3.5  # a part differs by this many grey levels, and robust standard deviations
_DISTINCT = 2  # and somewhere by this many times as much
_BARE_PX = 48
_SMALLEST_PX = 24  # of area; less is dust


def small(picture: Picture) -> Picture:
    return shrink(picture, _SIDE_PX, _SIDE_PX, 1)[..., 0]


def empty_belt(smalls: Sequence[Picture]) -> Picture:
    """From pictures with parts. Each pixel takes whichever of its middle, dark and bright values is most like belt."""
    choices = np.quantile(smalls, (0.5, 0.1, 0.9), axis=0)
    oddness = np.abs(choices - np.median(smalls))
    oddness[0] -= _FAINTEST
    return np.asarray(np.take_along_axis(choices, oddness.argmin(0)[None], 0)[0], np.uint8)


def locate(picture: Picture, belt: Picture) -> list[Box]:
    """The largest first. The belt has moved on, so only its broad shading is compared."""
    seen = cv2.resize(small(picture), belt.shape[::-1]).astype(np.float32)
    expected = cv2.blur(belt.astype(np.float32), (5, 5)) + 1
    difference = cv2.blur(seen - expected * np.median(seen[::4, ::4] / expected[::4, ::4]), (3, 3))
    least = max(_FAINTEST, _SPREADS * 1.48 * float(np.median(np.abs(difference[::4, ::4]))))
    mask = cv2.morphologyEx((np.abs(difference) > least).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    _, regions, facts, _ = cv2.connectedComponentsWithStats(mask)
    distinct = np.unique(
        np.asarray(regions, int)[np.abs(difference) > _DISTINCT * least]
    )  # worn streaks are faint all over
    blobs = sorted((blob for blob in facts[distinct].tolist() if blob[4] >= _SMALLEST_PX), key=lambda blob: -blob[4])
    across, down = picture.shape[1] / belt.shape[1], picture.shape[0] / belt.shape[0]
    return [(x * across, y * down, (x + width) * across, (y + height) * down) for x, y, width, height, _ in blobs]


def is_bare(picture: Picture, box: Box, part: Extent) -> bool:
    """Whether the box holds only plain belt, apart from this part."""
    left, top, right, bottom = map(round, box)
    if min(right - left, bottom - top) < 2:
        return False
    grey = cv2.blur(shrink(picture[top:bottom, left:right], _BARE_PX, _BARE_PX, 1), (3, 3))
    scale, outside = max(grey.shape) / max(right - left, bottom - top), np.ones(grey.shape, np.uint8)
    sides = (part.length * scale + 5, part.width * scale + 5)
    corners = cv2.boxPoints((((part.x - left) * scale, (part.y - top) * scale), sides, part.angle_deg))
    cv2.fillPoly(outside, [corners.astype(np.int32)], 0)
    rest = grey[outside > 0]
    if len(rest) <= grey.size / 2:
        return False
    darkest, brightest = np.quantile(rest, (0.03, 0.97))
    belt = np.median(picture[:: picture.shape[0] // _BARE_PX + 1, :: picture.shape[1] // _BARE_PX + 1])
    # A smooth neighbour's face is plain as well, but not as grey as most of the picture.
    return bool(brightest - darkest < _DISTINCT * _FAINTEST and abs(np.median(rest) - belt) < _DISTINCT * _FAINTEST)
