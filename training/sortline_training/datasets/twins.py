"""Finds pictures that are nearly the same, so that no split gets a copy of another's."""

from collections import defaultdict
from collections.abc import Sequence

import cv2
import numpy as np

from sortline_hardware.pictures import Picture
from sortline_training.datasets.dataset import Example

_THUMBNAIL = (32, 24)
# A fixed camera's pictures share their background, so twins must agree in every cell, not on average.
_GREY_LEVELS = 10
_NEIGHBOURS, _ORDERS = 12, 6


def thumbnail(picture: Picture) -> Picture:
    small = cv2.resize(picture, _THUMBNAIL, interpolation=cv2.INTER_AREA)
    return np.asarray(small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_BGR2GRAY), np.uint8).ravel()


def families(examples: Sequence[Example], thumbnails: Sequence[Picture]) -> list[list[Example]]:
    """Groups of twins; most have one member.

    Comparing all pairs would not scale. Twins lie close together in name order, or when sorted along
    almost any direction, so each picture is compared with its neighbours in a few such orders.
    """
    if not examples:
        return []
    cells = np.array(thumbnails, np.int16)
    cells -= cells.mean(1, keepdims=True).round().astype(np.int16)
    directions = np.random.default_rng(0).standard_normal((cells.shape[1], _ORDERS), dtype=np.float32)
    parents = list(range(len(examples)))

    def head(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for order in (np.arange(len(cells)), *(cells @ directions).argsort(0).T):
        ordered = cells[order]
        for step in range(1, _NEIGHBOURS + 1):
            for at in np.flatnonzero(np.abs(ordered[step:] - ordered[:-step]).max(1) <= _GREY_LEVELS):
                parents[head(order[at])] = head(order[at + step])
    sources: dict[str, int] = {}
    for index, example in enumerate(examples):
        source, varied, _ = example.path.name.partition(".rf.")  # Roboflow's variations of one picture
        if varied:
            parents[head(index)] = head(sources.setdefault(source, index))
    groups = defaultdict(list)
    for index, example in enumerate(examples):
        groups[head(index)].append(example)
    return list(groups.values())


def set_aside(groups: Sequence[list[Example]], count: int) -> tuple[list[Example], list[list[Example]]]:
    """Up to `count` examples in whole groups, and the other groups. No seed changes the choice."""
    aside: list[Example] = []
    rest = []
    for index in np.random.default_rng(0).permutation(len(groups)).tolist():
        if len(aside) + len(groups[index]) <= count:
            aside += groups[index]
        else:
            rest.append(groups[index])
    return aside, rest
