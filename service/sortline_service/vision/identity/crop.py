"""The square around a part that the identity check looks at, the same for training and the line."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from sortline_hardware.pictures import Picture
from sortline_service.vision.preparation import resize_into

CROP_PX = 128


def crop(picture: Picture, box: Sequence[float], channels: int, margin: float = 1.0) -> Picture:
    """`margin` shows more at the same scale."""
    square = np.empty((round(CROP_PX * margin), round(CROP_PX * margin), channels), np.uint8)
    crop_into(picture, box, square, margin)
    return square


def crop_into(picture: Picture, box: Sequence[float], target: Picture, margin: float = 1.0) -> None:
    """As wide as the box's diagonal, so that the part fits at any angle."""
    x0, y0, x1, y1 = box
    side = max(round(math.hypot(x1 - x0, y1 - y0) * margin), 2)
    left, top = round((x0 + x1 - side) / 2), round((y0 + y1 - side) / 2)
    height, width = picture.shape[:2]
    inside = picture[max(top, 0) : top + side, max(left, 0) : left + side]
    above, below, before, after = (max(over, 0) for over in (-top, top + side - height, -left, left + side - width))
    is_whole = not (above or below or before or after)
    resize_into(
        inside if is_whole else cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_REPLICATE), target
    )
