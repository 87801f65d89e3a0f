"""Training crops for the identity check: parts at any angle, and things that it must learn to tell from them.

A network that has seen only the taught types takes everything for one of them. So it also learns bare belt,
halves of two parts joined, and some hundred made-up types. Those keep it able to tell apart what it is taught later.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from sortline_hardware.pictures import Picture, read_picture
from sortline_service.vision.boxes import overlap, touch
from sortline_service.vision.detector import size_of
from sortline_service.vision.grid import Floats
from sortline_service.vision.identity.crop import CROP_PX, crop
from sortline_training import made_up
from sortline_training.collage import Variation, pick, relit, wear
from sortline_training.datasets import Example
from sortline_training.material import Material
from sortline_training.silhouettes import lift

_MARGIN = 1.25
_SIDE = round(CROP_PX * _MARGIN)
_MOST_PARTS, _MOST_BELTS = 12_000, 5000
_MOST_OVERLAP = 0.3  # with more, it is unclear which part a crop is of
_BELTS_A_PICTURE, _CLUTTERED_BELTS, _DESIGNS = 3, 600, 600
_DESIGN_SHARE, _JOINED_SHARE, _BELT_SHARE = 0.4, 0.05, 0.08
_MOVED_SHARE = 0.35  # of the parts that can be lifted lie on another piece of belt
_REFACED_SHARE = 0.25  # of those get a made-up surface


class Patch(NamedTuple):
    picture: Picture
    opacity: Picture | None  # where the part is, if it lay on a plain belt


def boxes_of(example: Example, picture: Picture) -> Floats:
    return example.labels[:, 1:] * np.array(size_of(picture) * 2, np.float32)


class Crops:
    def __init__(self, material: Material, advance: Callable[[float], None]):
        examples = material.learnt
        self._variation: Variation = material.collages.variation
        self._types = len(material.dataset.types)
        self.class_count = self._types + 2 + _DESIGNS
        rng, parts = np.random.default_rng(0), defaultdict[int, list[Patch]](list)
        self._belts: list[Picture] = []
        for number, index in enumerate(rng.permutation(len(examples)), 1):
            example = examples[index]
            wanted = [len(parts[int(kind)]) < _MOST_PARTS / self._types for kind in example.labels[:, 0]]
            if any(wanted):
                picture = read_picture(example.path, material.levels)
                boxes = boxes_of(example, picture)
                for kind, box in zip(example.labels[wanted, 0], boxes[wanted], strict=True):
                    if sum(overlap(box, other) for other in boxes) < 1 + _MOST_OVERLAP:
                        parts[int(kind)].append(_patch(crop(picture, box.tolist(), material.channels, _MARGIN), box))
                if len(self._belts) < _MOST_BELTS:
                    self._belts += _belts(picture, boxes, material.channels, rng)
            advance(number / len(examples))
        self._parts = [(kind, some) for kind, some in sorted(parts.items()) if some]
        self._belts += (made_up.clutter(_SIDE, rng).repeat(material.channels, 2) for _ in range(_CLUTTERED_BELTS))
        self._designs = [made_up.design(np.random.default_rng(seed), _MARGIN) for seed in range(_DESIGNS)]

    def batch(self, count: int, rng: np.random.Generator) -> tuple[Picture, Floats]:
        pictures, classes = zip(*(self._make(rng) for _ in range(count)), strict=True)
        return np.stack([wear(relit(picture, rng), rng) for picture in pictures]), np.array(classes, np.float32)

    def _make(self, rng: np.random.Generator) -> tuple[Picture, int]:
        lot = rng.random()
        if lot < _DESIGN_SHARE or not self._parts:
            number = int(rng.integers(_DESIGNS))
            return self._made_up(self._designs[number], rng), self._types + 2 + number
        if lot < _DESIGN_SHARE + _BELT_SHARE:
            return self._belt(rng), self._types
        kind, part = self._part(rng)
        if lot < _DESIGN_SHARE + _BELT_SHARE + _JOINED_SHARE:
            angle, steps = rng.uniform(0, 2 * np.pi), np.linspace(-CROP_PX / 2, CROP_PX / 2, CROP_PX)
            half = (np.cos(angle) * steps + np.sin(angle) * steps[:, None]) * 20 + 128
            return _over(part, half.clip(0, 255)[..., None], self._part(rng)[1]), self._types + 1
        return part, kind

    def _made_up(self, design: made_up.Design, rng: np.random.Generator) -> Picture:
        turn = self._turn(rng)
        face = made_up.face(_SIDE, rng) + design.marks * np.float32(rng.normal(0, 0.4))
        return self._laid(_turned(face.clip(0, 255).astype(np.uint8), turn), _turned(design.opacity, turn), rng)

    def _laid(self, face: Picture, opacity: Picture, rng: np.random.Generator) -> Picture:
        """On another piece of belt, with a shadow or a reflection. A bright part may mirror that belt."""
        belt = self._belt(rng)
        shadow = np.roll(opacity, rng.integers(-2, 3, 2), (0, 1)) * np.float32(rng.uniform(-0.2, 0.7) / 255)
        return _over(face, opacity * np.float32(min(rng.uniform(0.5, 1.5), 1)), (belt * (1 - shadow)).clip(0, 255))

    def _part(self, rng: np.random.Generator) -> tuple[int, Picture]:
        kind, patches = pick(self._parts, rng)
        patch, turn = pick(patches, rng), self._turn(rng)
        picture = _turned(patch.picture, turn, cv2.INTER_CUBIC)  # as sharp as the line's crops
        if patch.opacity is not None and rng.random() < _MOVED_SHARE:
            # Otherwise a real surface would be enough to tell a known type from a made-up one.
            face = made_up.face(CROP_PX, rng).astype(np.uint8) if rng.random() < _REFACED_SHARE else picture
            picture = self._laid(relit(face, rng), _turned(patch.opacity, turn), rng)
        return kind, picture

    def _belt(self, rng: np.random.Generator) -> Picture:
        return _turned(pick(self._belts, rng), self._turn(rng))

    def _turn(self, rng: np.random.Generator) -> Floats:
        """From a patch to a crop. Its scale and centre vary as the student's boxes do."""
        angle, stretch = rng.uniform(0, 2 * np.pi), self._variation.stretch / 2
        sides = rng.uniform(1 - stretch, 1 + stretch, 2) * rng.uniform(0.88, 1.15)
        sides[0] *= rng.choice((1, -1)) if self._variation.mirror else 1
        matrix = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * sides
        shift = rng.normal(CROP_PX / 2, 0.025 * CROP_PX, 2) - matrix.sum(1) * _SIDE / 2
        return np.column_stack([matrix, shift]).astype(np.float32)


def _patch(picture: Picture, box: Floats) -> Patch:
    half = (box[2:] - box[:2]) / np.hypot(*(box[2:] - box[:2])) * CROP_PX / 2
    silhouette = lift(picture, np.concatenate([_SIDE / 2 - half, _SIDE / 2 + half]))
    if not silhouette:
        return Patch(picture, None)
    opacity, (x, y) = np.zeros((_SIDE, _SIDE, 1), np.uint8), (_SIDE / 2 - half - silhouette.box[:2]).round().astype(int)
    opacity[y:, x:][: silhouette.layers.shape[0], : silhouette.layers.shape[1]] = 255 * silhouette.layers[..., -1:]
    return Patch(picture, opacity)


def _belts(picture: Picture, boxes: Floats, channels: int, rng: np.random.Generator) -> list[Picture]:
    """Boxes like those of its parts, where there is none. As on the line, one may show at the crop's rim."""
    belts: list[Picture] = []
    for _ in range(4 * _BELTS_A_PICTURE * bool(len(boxes))):
        like, centre = boxes[rng.integers(len(boxes))], rng.random(2) * size_of(picture)
        half = rng.permutation(like[2:] - like[:2]) / 2
        box, apart = np.concatenate([centre - half, centre + half]), (boxes[:, :2] + boxes[:, 2:]) / 2 - centre
        if np.hypot(*apart.T).min() > 0.8 * np.hypot(*half) and not any(touch(box, other) for other in boxes):
            belts.append(crop(picture, box.tolist(), channels, _MARGIN))
    return belts[:_BELTS_A_PICTURE]


def _turned(patch: Picture, turn: Floats, flags: int = cv2.INTER_LINEAR) -> Picture:
    turned = cv2.warpAffine(patch, turn, (CROP_PX, CROP_PX), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(turned, np.uint8).reshape(CROP_PX, CROP_PX, -1)


def _over(top: cv2.typing.MatLike, opacity: cv2.typing.MatLike, below: NDArray[Any]) -> Picture:
    share = opacity.astype(np.float32) / 255
    return np.asarray(below + share * (top.astype(np.float32) - below), np.uint8)
