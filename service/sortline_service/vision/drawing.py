"""Detections drawn on their picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from sortline_hardware.pictures import Picture
from sortline_service.vision.decoding import Detection

_BLUE, _WHITE = (200, 110, 20), (255, 255, 255)


def with_boxes(picture: Picture, detections: Sequence[Detection]) -> Picture:
    drawn = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR) if picture.ndim == 2 else picture.copy()
    line = max(round(max(picture.shape) / 400), 1)
    font, size = cv2.FontFace("uni"), 8 * line + 2  # OpenCV's built-in font has Chinese
    for found in reversed(detections):  # the best on top
        x0, y0, x1, y1 = map(round, found.box)
        label = f" {found.type} {found.score:.2f} "
        corner = (x0, max(y0 - 3 * line, size))
        cv2.rectangle(drawn, (x0, y0), (x1, y1), _BLUE, line)
        x, y, width, height = cv2.getTextSize(drawn.shape[1::-1], label, corner, font, size)
        cv2.rectangle(drawn, (x, y), (x + width, y + height + line), _BLUE, cv2.FILLED)
        cv2.putText(drawn, label, corner, _WHITE, font, size)
    return np.asarray(drawn, np.uint8)
