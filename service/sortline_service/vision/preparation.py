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
    scale = min(width / frame.shape[1], height / frame.shape[0])
    size = (max(round(frame.shape[1] * scale), 1), max(round(frame.shape[0] * scale), 1))
    picture: cv2.typing.MatLike = frame
    if scale < 0.5:
        # Two linear steps average 16 source pixels, at a cost that does not grow with the sensor.
        picture = cv2.resize(picture, (2 * size[0], 2 * size[1]))
    picture = cv2.resize(picture, size)
    if picture.ndim == 3 and channels == 1:
        picture = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    elif picture.ndim == 2 and channels == 3:
        picture = cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR)
    return np.asarray(picture, np.uint8).reshape(size[1], size[0], channels)


def prepare(frame: Picture, canvas: Picture) -> tuple[float, float]:
    """Fills the canvas from its top left. Returns source pixels per input pixel, in x and y."""
    height, width, channels = canvas.shape
    small = shrink(frame, width, height, channels)
    rows, columns = small.shape[:2]
    canvas[:rows, :columns] = small
    canvas[rows:] = canvas[:rows, columns:] = PADDING_GREY
    return frame.shape[1] / columns, frame.shape[0] / rows
