"""Training pictures: one photograph, with parts from others pasted into its free space and onto its parts.

A sorting camera sees mostly empty belt. Filling it shows the network several times as many parts
for the same arithmetic. Patches are blended in, and some are empty, or their seams would give the
parts away. Parts keep their size unless `stretch` allows otherwise, because size is often all that
tells two types apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from sortline_hardware.pictures import Picture
from sortline_service.vision.boxes import overlap
from sortline_service.vision.grid import Floats
from sortline_service.vision.preparation import PADDING_GREY
from sortline_training.silhouettes import is_slender, lift, swing, turn

# Of the pictures get nothing pasted, and no patches. Those hide the belt's marks, which must be learnt as well.
_PLAIN_SHARE, _UNPATCHED_SHARE = 0.1, 0.35
_PATCH_TRIES, _EMPTY_PATCHES, _MOST_LAID = 10, 2, 3
_PLACES_TRIED = 96
_MARGIN_PX = 14  # the most belt that is cut out with a part
_FEWEST_SILHOUETTES = 5  # of each type; otherwise a pasted outline would give the type away
_MOST_COVERED = 0.4  # of a part's box
_SWUNG_SHARE = 0.7  # of the slender parts that lie alone
_MOST_REPEATS = 6
_LEAST_VISIBLE = 0.2  # a smaller share of a part is not labelled

Choice = TypeVar("Choice")
Point: TypeAlias = NDArray[np.int_]  # x, y


class Labelled(NamedTuple):
    picture: Picture  # height x width x channels, at the network's scale
    labels: Floats  # boxes x (type index, x0, y0, x1, y1), in its pixels
    swings: bool = False  # it shows one slender part and no other


@dataclass(frozen=True)
class Variation:
    mirror: bool = True  # off for parts that come left- and right-handed
    stretch: float = 0.0  # the share by which width and height may change


class Collages:
    def __init__(self, sources: Sequence[Labelled], size: tuple[int, int], variation: Variation):
        self.size = size
        sources = [one._replace(swings=len(one.labels) == 1 and is_slender(one.labels[0, 1:])) for one in sources]
        # A large part seldom finds room as a patch, so its own picture comes up more often.
        spans = np.array([np.hypot(*(one.labels[:, 3:] - one.labels[:, 1:3]).T).max(initial=1) for one in sources])
        repeats = ((spans / np.median(spans)) ** 4).clip(1, _MOST_REPEATS).astype(int)
        self._sources = [source for source, count in zip(sources, repeats, strict=True) for _ in range(count)]
        self._size = np.array(size)
        self.variation = variation
        groups = [source._replace(labels=group) for source in sources for group in _groups(source.labels)]
        self._groups = [group for group in groups for _ in group.labels]  # a pile counts once for each part
        lone = [group for group in groups if len(group.labels) == 1 and lift(group.picture, group.labels[0, 1:])]
        kinds = {kind for group in groups for kind in group.labels[:, 0].tolist()}
        by_type = [[group for group in lone if group.labels[0, 0] == kind] for kind in sorted(kinds)]
        self._liftable = by_type if all(len(some) >= _FEWEST_SILHOUETTES for some in by_type) else []

    def batch(self, count: int, rng: np.random.Generator) -> tuple[Picture, Floats]:
        """Pictures, and their labels padded to one length with type -1."""
        made = [self.make(rng) for _ in range(count)]
        labels = np.zeros((count, max(1, *(len(one.labels) for one in made)), 5), np.float32)
        labels[..., 0] = -1
        for padded, one in zip(labels, made, strict=True):
            padded[: len(one.labels)] = one.labels
        return np.stack([one.picture for one in made]), labels

    def make(self, rng: np.random.Generator) -> Labelled:
        base = self._vary(_swung(pick(self._sources, rng), rng), rng, may_turn=False)
        canvas = np.full((self._size[1], self._size[0], base.picture.shape[2]), PADDING_GREY, np.uint8)
        plain = (lot := rng.random()) < _PLAIN_SHARE
        shift = np.zeros(2, int) if plain else (rng.uniform(-0.15, 0.15, 2) * self._size).astype(int)
        target, source = _meeting(canvas, base.picture, shift)
        canvas[target] = base.picture[source]
        labels = _moved(base.labels, shift)
        if not plain:
            labels = labels if lot < _UNPATCHED_SHARE else self._add_patches(canvas, labels, rng)
            for _ in range(rng.integers(_MOST_LAID + 1) if self._liftable else 0):
                labels = self._lay_across(canvas, labels, rng)
        return Labelled(wear(canvas, rng), self._clip(labels))

    def _add_patches(self, canvas: Picture, labels: Floats, rng: np.random.Generator) -> Floats:
        for number in range(_EMPTY_PATCHES + _PATCH_TRIES):
            group = pick(self._groups, rng)
            is_empty = number < _EMPTY_PATCHES
            piece = self._empty_patch(group, rng) if is_empty else _cut_out(_swung(group, rng), rng)
            piece = piece and self._vary(piece, rng, may_turn=True)
            if piece and (corner := self._free_place(piece, labels, rng)) is not None:
                _blend_in(canvas, piece, corner)
                labels = np.concatenate([labels, _moved(piece.labels, corner)])
        return labels

    def _empty_patch(self, like: Labelled, rng: np.random.Generator) -> Labelled | None:
        source = pick(self._sources, rng)
        size = _cut_out(like, rng).picture.shape[1::-1]
        corners = (rng.random((_PLACES_TRIED, 1, 2)) * np.subtract(source.picture.shape[1::-1], size).clip(0)).round()
        free = corners[~_hides(corners, np.array(size), source.labels), 0].astype(int)
        if not len(free):
            return None
        return Labelled(source.picture[free[0, 1] :, free[0, 0] :][: size[1], : size[0]], source.labels[:0])

    def _lay_across(self, canvas: Picture, labels: Floats, rng: np.random.Generator) -> Floats:
        """Lays one part on the canvas at any angle, mostly across another."""
        lone = pick(pick(self._liftable, rng), rng)
        angle, stretch = rng.uniform(0, 2 * np.pi), self.variation.stretch
        sides = rng.uniform(1 - stretch, 1 + stretch, 2) * (rng.choice((1, -1)) if self.variation.mirror else 1, 1)
        matrix = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * sides
        silhouette = lift(lone.picture, lone.labels[0, 1:])
        assert silhouette
        layers, box = turn(silhouette, matrix.astype(np.float32))
        size, opacity = np.array(layers.shape[1::-1]), layers[..., -1].clip(0, 1)
        centre = rng.random(2) * self._size
        if len(labels) and rng.random() < 0.6:
            under = labels[rng.integers(len(labels))]
            centre = (under[1:3] + under[3:]) / 2 + rng.normal(0, 0.35, 2) * size.max()
        corner = (centre - size / 2).clip(-3, np.maximum(self._size - size + 3, 0)).astype(int)
        if _buries(opacity, corner, labels):
            return labels
        target, source = _meeting(canvas, layers, corner)
        lit = 255 * rng.uniform(0.5, 1.15) * (layers[..., :-1].clip(0, 255) / 255) ** np.exp(rng.uniform(-0.4, 0.3))
        shadow = np.roll(cv2.blur(opacity, (3, 3)), rng.integers(-2, 3, 2), (0, 1)) * rng.uniform(0, 0.5)
        below = canvas[target] * (1 - shadow[source][..., None])
        canvas[target] = (below + opacity[source][..., None] * (lit[source] - below)).clip(0, 255)
        return np.concatenate([labels, _moved(np.array([[lone.labels[0, 0], *box]], np.float32), corner)])

    def _vary(self, source: Labelled, rng: np.random.Generator, *, may_turn: bool) -> Labelled:
        picture, labels = source.picture, source.labels.copy()
        channels = picture.shape[2]
        if stretch := self.variation.stretch:
            old = np.array(picture.shape[1::-1])
            width, height = np.maximum(old * rng.uniform(1 - stretch, 1 + stretch, 2), 1).astype(int).tolist()
            picture = np.asarray(cv2.resize(picture, (width, height)), np.uint8).reshape(height, width, channels)
            labels[:, 1:] *= np.tile((width, height) / old, 2)
        swap, flip_x, flip_y = (rng.random(3) < (0.5 * may_turn, 0.5, 0.5)).tolist()
        if not self.variation.mirror:
            flip_y = swap != flip_x  # an even number of mirrorings is a turn
        if swap:
            picture, labels = picture.transpose(1, 0, 2), labels[:, [0, 2, 1, 4, 3]]
        if flip_x:
            picture, labels[:, [1, 3]] = picture[:, ::-1], picture.shape[1] - labels[:, [3, 1]]
        if flip_y:
            picture, labels[:, [2, 4]] = picture[::-1], picture.shape[0] - labels[:, [4, 2]]
        return Labelled(relit(picture, rng), labels)

    def _free_place(self, piece: Labelled, taken: Floats, rng: np.random.Generator) -> Point | None:
        """A top left corner at which the piece hides no part. Places near the edge pack best."""
        size = np.array(piece.picture.shape[1::-1])
        overhang = size * 0.6 if rng.random() < 0.025 else np.full(2, _MARGIN_PX / 3)
        room = self._size - size + 2 * overhang
        if (room < 0).any():
            return None
        corners = np.round(rng.beta(0.5, 0.5, (_PLACES_TRIED, 1, 2)) * room - overhang)
        hides = _hides(corners, size, taken)
        return None if hides.all() else np.asarray(corners[hides.argmin(), 0], int)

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


def _swung(source: Labelled, rng: np.random.Generator) -> Labelled:
    if not source.swings or rng.random() > _SWUNG_SHARE:
        return source
    picture, box = swing(source.picture, source.labels[0, 1:], rng.uniform(0, 360))
    return Labelled(picture, np.array([[source.labels[0, 0], *box]], np.float32))


def _cut_out(group: Labelled, rng: np.random.Generator) -> Labelled:
    before, after = rng.integers(3, _MARGIN_PX, (2, 2))
    x0, y0 = np.maximum(group.labels[:, 1:3].min(0).astype(int) - before, 0)
    x1, y1 = group.labels[:, 3:].max(0).astype(int) + after
    return Labelled(group.picture[y0:y1, x0:x1], group.labels - np.array([0, x0, y0, x0, y0], np.float32))


def pick(choices: Sequence[Choice], rng: np.random.Generator) -> Choice:
    return choices[int(rng.integers(len(choices)))]


def _hides(corners: NDArray[Any], size: Point, labels: Floats) -> NDArray[np.bool_]:
    return np.asarray(((corners < labels[:, 3:]) & (corners + size > labels[:, 1:3])).all(2).any(1))


def _buries(opacity: Floats, corner: Point, labels: Floats) -> bool:
    """Whether a part would be left too little to be seen. Other boxes count as covering it by half."""
    for label in labels:
        x0, y0, x1, y1 = (label[1:] - np.tile(corner, 2)).clip(0).astype(int)
        covered = opacity[y0:y1, x0:x1].sum() / max((label[3:] - label[1:3]).prod(), 1)
        if covered and covered + (sum(overlap(label[1:], other[1:]) for other in labels) - 1) / 2 > _MOST_COVERED:
            return True
    return False


def _moved(labels: Floats, corner: Point) -> Floats:
    return labels + np.array([0, *corner, *corner], np.float32)


def _meeting(canvas: Picture, piece: NDArray[Any], corner: Point) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """Where a piece lies on the canvas, and which of its pixels those are."""
    start = corner[::-1].clip(0, canvas.shape[:2])
    end = (corner[::-1] + piece.shape[:2]).clip(0, canvas.shape[:2])
    return tuple(map(slice, start, end)), tuple(map(slice, start - corner[::-1], end - corner[::-1]))


def _blend_in(canvas: Picture, piece: Labelled, corner: Point) -> None:
    """Brings the patch towards the brightness around it, and fades its margin out."""
    height, width = piece.picture.shape[:2]
    boxes = piece.labels[:, 1:] if len(piece.labels) else np.array([[6, 6, width - 6, height - 6]])
    before, after = boxes[:, :2].min(0).clip(1), ((width, height) - boxes[:, 2:].max(0)).clip(1)
    across, down = (
        np.minimum(np.arange(1, count + 1) / first, np.arange(count, 0, -1) / last).clip(0, 1).astype(np.float32)
        for count, first, last in zip((width, height), before, after, strict=True)
    )
    target, source = _meeting(canvas, piece.picture, corner)
    opacity, patch, below = np.outer(down, across)[source][..., None], piece.picture[source], canvas[target]
    gain = (((1 - opacity) * below).sum() + 1) / (((1 - opacity) * patch).sum() + 1)
    canvas[target] = (below + opacity * (patch * np.sqrt(gain).clip(0.7, 1.3) - below)).clip(0, 255)


def relit(picture: Picture, rng: np.random.Generator) -> Picture:
    curve = 255 * rng.uniform(0.75, 1.25) * np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.35, 0.35))
    return np.asarray(cv2.LUT(picture, curve.clip(0, 255).astype(np.uint8)), np.uint8).reshape(picture.shape)


def wear(canvas: Picture, rng: np.random.Generator) -> Picture:
    """Now and then, a softer lens or a noisier sensor."""
    worn: cv2.typing.MatLike = canvas
    if rng.random() < 0.15:
        worn = cv2.GaussianBlur(worn, (3, 3), rng.uniform(0.3, 0.8))
    if rng.random() < 0.25:
        worn = np.clip(worn + rng.standard_normal(worn.shape, dtype=np.float32) * rng.uniform(1, 5), 0, 255)
    return np.asarray(worn, np.uint8).reshape(canvas.shape)
