"""Whether a picture is sharp and well lit, in figures that do not depend on what it shows."""

import math
from typing import Literal, NamedTuple

import cv2
import numpy as np

from sortline_hardware.pictures import Picture

_FINE_PX, _COARSE_PX, _SOBEL_PX = 1.0, 3.0, 0.6  # the standard deviations of two blurs, and of Sobel's own
_EDGE_SHARE = 0.002  # of the pixels
_FAINTEST_EDGE = 30  # in Sobel's units, after the coarse blur; an empty belt stays below
_MOST_BLUR_PX = 20.0
_MEASURED_PX = 1280
_DARK, _CLIPPED_SHARE = 60, 0.02


class Meters(NamedTuple):
    blur_px: float | None  # the width of the strongest edges, as a standard deviation; None with no edges
    blur_limit_px: float  # one pixel of the model's input
    brightness: int  # of the brightest thousandth, up to 255
    least_brightness: int
    clipped_share: float
    focus: Literal["sharp", "blurred", "no_edges"]
    exposure: Literal["good", "dark", "bright"]


def measure(picture: Picture, input_side: int) -> Meters:
    grey = picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY)
    limit_px, step = max(max(grey.shape) / input_side, 1), math.ceil(max(grey.shape) / _MEASURED_PX)
    sample = grey[:: 2 * step, :: 2 * step]
    brightness, clipped = int(np.percentile(sample, 99.9)), float(np.mean(sample >= 250))
    blur = blur_px(cv2.resize(grey, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA))
    blur = None if blur is None else round(blur * step, 2)
    return Meters(
        blur,
        round(limit_px, 2),
        brightness,
        _DARK,
        round(clipped, 4),
        "no_edges" if blur is None else "sharp" if blur <= limit_px else "blurred",
        "dark" if brightness < _DARK else "bright" if clipped > _CLIPPED_SHARE else "good",
    )


def blur_px(grey: cv2.typing.MatLike) -> float | None:
    """An edge's slope is inverse to its width, and widths add as squares. So two further blurs give its own."""

    def slopes(more_px: float) -> cv2.typing.MatLike:
        smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), more_px)
        return cv2.magnitude(cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1))

    fine, coarse = slopes(_FINE_PX), slopes(_COARSE_PX)
    if (least := float(np.quantile(coarse[::2, ::2], 1 - _EDGE_SHARE))) < _FAINTEST_EDGE:
        return None
    edges = coarse >= least
    ratio = float(np.median(cv2.dilate(fine, np.ones((3, 3)))[edges] / coarse[edges])) ** 2
    variance = (_COARSE_PX**2 - ratio * _FINE_PX**2) / max(ratio - 1, 1e-6) - _SOBEL_PX**2
    return min(math.sqrt(max(variance, 0)), _MOST_BLUR_PX)
