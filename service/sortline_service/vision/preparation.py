"""Turns a frame into the network's input, the same way for training and for the line."""

import math

import cv2
import numpy as np

from sortline_hardware.pictures import Picture
from sortline_service.vision.architecture import STRIDES

PADDING_GREY = 114


def input_size(width: int, height: int, long_side: int) -> tuple[int, int]:
    """The smallest input that holds such a picture once its long side is `long_side`."""
    cell = STRIDES[-1]
    scale = long_side / max(width, height)
    return math.ceil(round(width * scale) / cell) * cell, math.ceil(round(height * scale) / cell) * cell


def shrink(frame: Picture, width: int, height: int, channels: int) -> Picture:
    """The frame at the largest size that fits the input, as height x width x channels."""
    small = np.empty((*_fitted(frame.shape, width, height), channels), np.uint8)
    resize_into(frame, small)
    return small


def resize_into(frame: cv2.typing.MatLike, target: Picture) -> None:
    rows, columns, channels = target.shape
    if max(frame.shape[:2]) > 2 * max(rows, columns):
        # Two linear steps average 16 source pixels, at a cost that does not grow with the sensor.
        frame = cv2.resize(frame, (2 * columns, 2 * rows))
    if (3 if frame.ndim == 3 and frame.shape[2] == 3 else 1) == channels:
        cv2.resize(frame, (columns, rows), target)
    else:
        conversion = cv2.COLOR_BGR2GRAY if channels == 1 else cv2.COLOR_GRAY2BGR
        cv2.cvtColor(cv2.resize(frame, (columns, rows)), conversion, target)


class Easel:
    """Fills a canvas from its top left. The padding stays from one frame to the next of the same size."""

    def __init__(self, canvas: Picture):
        self._canvas = self._view = canvas
        self._shape: tuple[int, ...] = ()

    def put(self, frame: Picture) -> tuple[float, float]:
        """Gives source pixels per input pixel, in x and y."""
        if frame.shape != self._shape:
            rows, columns = _fitted(frame.shape, self._canvas.shape[1], self._canvas.shape[0])
            self._canvas[:] = PADDING_GREY
            self._view, self._shape = self._canvas[:rows, :columns], frame.shape
        resize_into(frame, self._view)
        return frame.shape[1] / self._view.shape[1], frame.shape[0] / self._view.shape[0]


def _fitted(shape: tuple[int, ...], width: int, height: int) -> tuple[int, int]:
    scale = min(width / shape[1], height / shape[0])
    return max(round(shape[0] * scale), 1), max(round(shape[1] * scale), 1)
