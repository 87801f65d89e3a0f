"""Where each output row sits in the network's input, and the box that it stands for."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from sortline_service.vision.architecture import STRIDES, STRIDES_PER_UNIT

Floats: TypeAlias = NDArray[np.float32]
Array = TypeVar("Array", bound=Any)  # numpy on the line, torch in training


class Grid(NamedTuple):
    centres: Floats  # rows x (x, y, x, y), in input pixels
    reaches: Floats  # rows x 4, signed input pixels for an output of 1

    @classmethod
    def of(cls, width: int, height: int, boxes_per_cell: int = 1, strides: Sequence[int] = STRIDES) -> "Grid":
        centres, reaches = [], []
        for stride in strides:
            y, x = (
                np.mgrid[: height // stride, : width // stride].reshape(2, -1).repeat(boxes_per_cell, 1) + 0.5
            ) * stride
            centres.append(np.stack([x, y, x, y], 1))
            reaches.append(np.tile(np.array([-1, -1, 1, 1]) * stride * STRIDES_PER_UNIT, (len(x), 1)))
        return cls(np.concatenate(centres, dtype=np.float32), np.concatenate(reaches, dtype=np.float32))


def to_boxes(sides: Array, centres: Array, reaches: Array) -> Array:
    """The box columns of output rows, as x0, y0, x1, y1 in input pixels."""
    boxes: Array = centres + sides * reaches
    return boxes
