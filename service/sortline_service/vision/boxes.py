"""How two boxes lie to one another. In plain Python, which is faster than numpy for the few that a picture has."""

from collections.abc import Iterable
from typing import TypeAlias

Box: TypeAlias = tuple[float, float, float, float]  # x0, y0, x1, y1 in the frame's pixels
Sides: TypeAlias = Iterable[float]  # those four, in any container


def touch(box: Sides, other: Sides) -> bool:
    return bool(_areas(box, other))


def overlap(box: Sides, other: Sides) -> float:
    """Their IoU."""
    return areas[0] / (areas[1] + areas[2] - areas[0]) if (areas := _areas(box, other)) else 0.0


def share_within(box: Sides, other: Sides) -> float:
    """How much of the first lies in the second."""
    return areas[0] / areas[1] if (areas := _areas(box, other)) else 0.0


def _areas(box: Sides, other: Sides) -> tuple[float, float, float] | None:
    """The area that they share, if there is any, and each one's own."""
    (x0, y0, x1, y1), (left, top, right, bottom) = box, other
    if not (x0 < right and left < x1 and y0 < bottom and top < y1):
        return None
    across = (x1 if x1 < right else right) - (x0 if x0 > left else left)
    down = (y1 if y1 < bottom else bottom) - (y0 if y0 > top else top)
    if across <= 0 or down <= 0:  # the network may turn a box inside out
        return None
    return across * down, (x1 - x0) * (y1 - y0), (right - left) * (bottom - top)
