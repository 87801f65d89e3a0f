"""Training pictures: one photograph, with parts from others pasted into its free space.

A sorting camera sees mostly empty belt. Filling it shows the network several times as many parts
for the same arithmetic. Parts keep their size unless `stretch` allows otherwise, because size is
often all that tells two types apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from sortline_hardware.pictures import Picture
from sortline_service.vision.grid import Floats
from sortline_service.vision.preparation import PADDING_GREY

_PLAIN_SHARE = 0.2  # of the pictures get nothing pasted
_PASTE_TRIES = 14
_PLACES_TRIED = 96
_MARGIN_PX = 12  # the most belt that is cut out with a part
_LEAST_VISIBLE = 0.2  # a smaller share of a part is not labelled


class Labelled(NamedTuple):
    picture: Picture  # height x width x channels, at the network's scale
    labels: Floats  # boxes x (type index, x0, y0, x1, y1), in its pixels


@dataclass(frozen=True)
class Variation:
    mirror: bool = True  # off for parts that come left- and right-handed
    stretch: float = 0.0  # the share by which width and height may change


class Collages:
    def __init__(self, sources: Sequence[Labelled], size: tuple[int, int], variation: Variation):
        self.size = size
        self._sources = sources
        self._size = np.array(size)
        self._variation = variation
        self._groups = [Labelled(source.picture, group) for source in sources for group in _groups(source.labels)]

    def batch(self, count: int, rng: np.random.Generator) -> tuple[Picture, Floats]:
        """Pictures, and their labels padded to one length with type -1."""
        made = [self.make(rng) for _ in range(count)]
        labels = np.zeros((count, max(1, *(len(one.labels) for one in made)), 5), np.float32)
        labels[..., 0] = -1
        for padded, one in zip(labels, made, strict=True):
            padded[: len(one.labels)] = one.labels
        return np.stack([one.picture for one in made]), labels

    def make(self, rng: np.random.Generator) -> Labelled:
        base = self._vary(self._sources[int(rng.integers(len(self._sources)))], rng, may_turn=False)
        canvas = np.full((self._size[1], self._size[0], base.picture.shape[2]), PADDING_GREY, np.uint8)
        plain = rng.random() < _PLAIN_SHARE
        shift = np.zeros(2, int) if plain else (rng.uniform(-0.12, 0.12, 2) * self._size).astype(int)
        labels = _paste(canvas, base, shift)
        for _ in range(0 if plain else _PASTE_TRIES):
            piece = _cut_out(self._groups[rng.integers(len(self._groups))], rng)
            piece = self._vary(piece, rng, may_turn=True)
            corner = self._free_place(piece, labels, rng)
            if corner is not None:
                labels = np.concatenate([labels, _paste(canvas, piece, corner)])
        return Labelled(_wear(canvas, rng), self._clip(labels))

    def _vary(self, source: Labelled, rng: np.random.Generator, *, may_turn: bool) -> Labelled:
        picture, labels = source.picture, source.labels.copy()
        channels = picture.shape[2]
        if stretch := self._variation.stretch:
            old = np.array(picture.shape[1::-1])
            width, height = np.maximum(old * rng.uniform(1 - stretch, 1 + stretch, 2), 1).astype(int).tolist()
            picture = np.asarray(cv2.resize(picture, (width, height)), np.uint8).reshape(height, width, channels)
            labels[:, 1:] *= np.tile((width, height) / old, 2)
        swap, flip_x, flip_y = (rng.random(3) < (0.5 * may_turn, 0.5, 0.5)).tolist()
        if not self._variation.mirror:
            flip_y = swap != flip_x  # an even number of mirrorings is a turn
        if swap:
            picture, labels = picture.transpose(1, 0, 2), labels[:, [0, 2, 1, 4, 3]]
        if flip_x:
            picture, labels[:, [1, 3]] = picture[:, ::-1], picture.shape[1] - labels[:, [3, 1]]
        if flip_y:
            picture, labels[:, [2, 4]] = picture[::-1], picture.shape[0] - labels[:, [4, 2]]
        curve = 255 * rng.uniform(0.75, 1.25) * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.35, 0.35))
        lit = cv2.LUT(picture, curve.clip(0, 255).astype(np.uint8))
        return Labelled(np.asarray(lit, np.uint8).reshape(picture.shape), labels)

    def _free_place(self, piece: Labelled, taken: Floats, rng: np.random.Generator) -> Floats | None:
        """A top left corner at which the piece hides no part. Places near the edge pack best."""
        size = np.array(piece.picture.shape[1::-1])
        overhang = size * 0.6 if rng.random() < 0.025 else np.full(2, _MARGIN_PX / 3)
        room = self._size - size + 2 * overhang
        if (room < 0).any():
            return None
        corners = np.round(rng.beta(0.5, 0.5, (_PLACES_TRIED, 1, 2)) * room - overhang)
        hides = ((corners < taken[:, 3:]) & (corners + size > taken[:, 1:3])).all(2).any(1)
        return None if hides.all() else np.asarray(corners[hides.argmin(), 0], np.float32)

    def _clip(self, labels: Floats) -> Floats:
        clipped = labels.copy()
        clipped[:, 1:] = labels[:, 1:].clip(0, np.tile(self._size, 2))
        whole, visible = ((boxes[:, 3:] - boxes[:, 1:3]).prod(1) for boxes in (labels, clipped))
        kept: Floats = clipped[visible > _LEAST_VISIBLE * whole]
        return kept


def _groups(labels: Floats) -> list[Floats]:
    """Splits a picture's boxes into groups that can be cut out without a piece of another part."""
    groups: list[Floats] = []
    for label in labels:
        group = label[None]
        while near := [index for index, other in enumerate(groups) if _near(group, other)]:
            group = np.concatenate([group, groups.pop(near[0])])
        groups.append(group)
    return groups


def _near(one: Floats, other: Floats) -> bool:
    gaps = np.maximum(one[:, 1:3].min(0) - other[:, 3:].max(0), other[:, 1:3].min(0) - one[:, 3:].max(0))
    return bool((gaps < _MARGIN_PX / 2).all())


def _cut_out(group: Labelled, rng: np.random.Generator) -> Labelled:
    before, after = rng.integers(2, _MARGIN_PX, (2, 2))
    x0, y0 = np.maximum(group.labels[:, 1:3].min(0).astype(int) - before, 0)
    x1, y1 = group.labels[:, 3:].max(0).astype(int) + after
    return Labelled(group.picture[y0:y1, x0:x1], group.labels - np.array([0, x0, y0, x0, y0], np.float32))


def _paste(canvas: Picture, piece: Labelled, corner: Floats) -> Floats:
    x, y = int(corner[0]), int(corner[1])
    source = piece.picture[max(-y, 0) : canvas.shape[0] - y, max(-x, 0) : canvas.shape[1] - x]
    canvas[max(y, 0) :, max(x, 0) :][: source.shape[0], : source.shape[1]] = source
    return piece.labels + np.array([0, x, y, x, y], np.float32)


def _wear(canvas: Picture, rng: np.random.Generator) -> Picture:
    """Now and then, a softer lens or a noisier sensor."""
    worn: cv2.typing.MatLike = canvas
    if rng.random() < 0.15:
        worn = cv2.GaussianBlur(worn, (3, 3), rng.uniform(0.3, 0.8))
    if rng.random() < 0.25:
        worn = np.clip(worn + rng.standard_normal(worn.shape, dtype=np.float32) * rng.uniform(1, 5), 0, 255)
    return np.asarray(worn, np.uint8).reshape(canvas.shape)
