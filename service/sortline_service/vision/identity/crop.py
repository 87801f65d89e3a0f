"""The square around a part that the identity check looks at, the same for training and the line."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from sortline_hardware.pictures import Picture
from sortline_service.vision.preparation import shrink

CROP_PX = 128


def crop(picture: Picture, box: Sequence[float], channels: int, margin: float = 1.0) -> Picture:
    """As wide as the box's diagonal, so that the part fits at any angle. `margin` shows more at the same scale."""
    x0, y0, x1, y1 = box
    side = max(round(math.hypot(x1 - x0, y1 - y0) * margin), 2)
    left, top = round((x0 + x1 - side) / 2), round((y0 + y1 - side) / 2)
    height, width = picture.shape[:2]
    inside = picture[max(top, 0) : top + side, max(left, 0) : left + side]
    beyond = (max(overhang, 0) for overhang in (-top, top + side - height, -left, left + side - width))
    square = cv2.copyMakeBorder(inside, *beyond, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    return shrink(np.asarray(square), round(CROP_PX * margin), round(CROP_PX * margin), channels)
