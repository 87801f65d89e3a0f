"""How grey frames of more than 8 bits become the 8 that a network sees. Training and the line both come here."""

from typing import Any, Literal, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray


class Counts(NamedTuple):
    """A grey frame as the sensor counted it."""

    values: NDArray[np.uint16]
    bits: int = 16


Frame: TypeAlias = NDArray[np.uint8] | Counts
# The top 8 bits, each frame's own span, or the counts that become black and white.
Levels: TypeAlias = Literal["top", "stretch"] | tuple[int, int]


def as_frame(values: NDArray[Any], bits: int = 16) -> Frame:
    """From uint8 or uint16 values. Colour has no use for more than its top 8 bits."""
    if values.dtype == np.uint8:
        return values
    return Counts(values, bits) if values.ndim == 2 else eight_bits(Counts(values, bits), "top")


def eight_bits(frame: Frame, levels: Levels) -> NDArray[np.uint8]:
    """A frame of 8 bits has been mapped already, by its camera or here."""
    if not isinstance(frame, Counts):
        return frame
    if levels == "top":
        return (frame.values >> (frame.bits - 8)).astype(np.uint8)
    black, white = span(frame) if levels == "stretch" else levels
    above = cv2.subtract(frame.values, np.array([black], np.float64))  # stops at 0
    return np.asarray(cv2.convertScaleAbs(above, alpha=255 / max(white - black, 1)), np.uint8)


def span(frame: Counts) -> tuple[int, int]:
    """The lowest and the highest count. A dead pixel or row does not count, but a small hot part does."""
    low, high, *_ = cv2.minMaxLoc(cv2.medianBlur(frame.values, 3))
    return int(low), int(high)


def fits(frame: Frame, levels: Levels) -> bool:
    """A camera that maps to 8 bits by itself will not keep to a window of counts."""
    return isinstance(frame, Counts) or isinstance(levels, str)
