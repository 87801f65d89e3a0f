"""Training crops for the identity check: parts at any angle, and things that it must learn to tell from them.

A network that has seen only the taught types takes everything for one of them. So it also learns bare belt,
halves of two parts joined, and some hundred made-up shapes. Those keep it able to tell apart what it is taught later.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from sortline_hardware.pictures import Picture, read_picture
from sortline_service.vision.decoding import overlaps
from sortline_service.vision.detector import size_of
from sortline_service.vision.grid import Floats
from sortline_service.vision.identity.crop import CROP_PX, crop
from sortline_training.collage import Variation, pick, relit, wear
from sortline_training.datasets import Example
from sortline_training.material import Material
from sortline_training.silhouettes import lift

_MARGIN = 1.25
_SIDE = round(CROP_PX * _MARGIN)
_MOST_PARTS, _MOST_BELTS = 12_000, 1500
_MOST_OVERLAP = 0.3  # with more, it is unclear which part a crop is of
_SHAPES = 200
_SHAPE_SHARE, _JOINED_SHARE, _BELT_SHARE = 0.2, 0.08, 0.04
_MOVED_SHARE = 0.35  # of the parts that can be lifted lie on another piece of belt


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
        self.class_count = self._types + 2 + _SHAPES
        rng, parts = np.random.default_rng(0), defaultdict[int, list[Patch]](list)
        self._belts: list[Picture] = []
        for number, index in enumerate(rng.permutation(len(examples)), 1):
            example = examples[index]
            wanted = [len(parts[int(kind)]) < _MOST_PARTS / self._types for kind in example.labels[:, 0]]
            if any(wanted):
                picture = read_picture(example.path, material.levels)
                boxes = boxes_of(example, picture)
                for kind, box in zip(example.labels[wanted, 0], boxes[wanted], strict=True):
                    if overlaps(box, boxes).sum() < 1 + _MOST_OVERLAP:
                        parts[int(kind)].append(_patch(crop(picture, box.tolist(), material.channels, _MARGIN), box))
                if len(self._belts) < _MOST_BELTS:
                    self._belts += _belts(picture, boxes, material.channels, rng)
            advance(number / len(examples))
        self._parts = [(kind, some) for kind, some in sorted(parts.items()) if some]
        self._belts = self._belts or [np.full((_SIDE, _SIDE, material.channels), 114, np.uint8)]
        self._shapes = [_shape(np.random.default_rng(seed)) for seed in range(_SHAPES)]

    def batch(self, count: int, rng: np.random.Generator) -> tuple[Picture, Floats]:
        pictures, classes = zip(*(self._make(rng) for _ in range(count)), strict=True)
        return np.stack([wear(relit(picture, rng), rng) for picture in pictures]), np.array(classes, np.float32)

    def _make(self, rng: np.random.Generator) -> tuple[Picture, int]:
        lot = rng.random()
        if lot < _SHAPE_SHARE or not self._parts:
            number = int(rng.integers(_SHAPES))
            face = cv2.resize(rng.normal(rng.uniform(0, 255), rng.uniform(0, 50), (4, 4)).clip(0, 255), (CROP_PX,) * 2)
            opacity = _turned(self._shapes[number], self._turn(rng))
            return _over(face[..., None], opacity, self._belt(rng)), self._types + 2 + number
        if lot < _SHAPE_SHARE + _BELT_SHARE:
            return self._belt(rng), self._types
        kind, part = self._part(rng)
        if lot < _SHAPE_SHARE + _BELT_SHARE + _JOINED_SHARE:
            angle, steps = rng.uniform(0, 2 * np.pi), np.linspace(-CROP_PX / 2, CROP_PX / 2, CROP_PX)
            half = (np.cos(angle) * steps + np.sin(angle) * steps[:, None]) * 20 + 128
            return _over(part, half.clip(0, 255)[..., None], self._part(rng)[1]), self._types + 1
        return part, kind

    def _part(self, rng: np.random.Generator) -> tuple[int, Picture]:
        kind, patches = pick(self._parts, rng)
        patch, turn = pick(patches, rng), self._turn(rng)
        picture = _turned(patch.picture, turn)
        if patch.opacity is not None and rng.random() < _MOVED_SHARE:
            picture = _over(relit(picture, rng), _turned(patch.opacity, turn), self._belt(rng))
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
    """A place the size of one of its parts at which there is none, if a few tries find it."""
    for _ in range(8 * bool(len(boxes))):
        like, centre = boxes[rng.integers(len(boxes))], rng.random(2) * size_of(picture)
        half = np.hypot(*(like[2:] - like[:2])) / 8**0.5
        if not overlaps(np.concatenate([centre - half, centre + half]), boxes).any():
            return [crop(picture, [*centre - half, *centre + half], channels, _MARGIN)]
    return []


def _shape(rng: np.random.Generator) -> Picture:
    """The opacity of a made-up part: a few bars, discs, rings and plates, perhaps with holes."""
    mask = np.zeros((400, 400), np.uint8)
    adding = int(rng.integers(1, 5))
    for index in range(adding + int(rng.integers(3))):
        colour, largest = (255, 200) if index < adding else (0, 45)
        centre = np.argwhere(mask)[rng.integers(np.count_nonzero(mask))][::-1] if index else np.array([200, 200])
        sides = np.exp(rng.uniform(np.log((largest / 3 if index else 150, 8)), np.log(largest)))
        plate = (tuple(centre.tolist()), tuple(sides.tolist()), float(rng.choice((0, 90, rng.uniform(0, 180)))))
        if rng.random() < 0.5:
            cv2.ellipse(mask, plate, colour, 5 if index and rng.random() < 0.4 else cv2.FILLED)
        else:
            cv2.fillPoly(mask, [cv2.boxPoints(plate).astype(np.int32)], colour)
    x, y, width, height = cv2.boundingRect(mask)
    return crop(np.pad(mask, 1), (x + 1, y + 1, x + 1 + width, y + 1 + height), 1, _MARGIN)


def _turned(patch: Picture, turn: Floats) -> Picture:
    turned = cv2.warpAffine(patch, turn, (CROP_PX, CROP_PX), borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(turned, np.uint8).reshape(CROP_PX, CROP_PX, -1)


def _over(top: cv2.typing.MatLike, opacity: cv2.typing.MatLike, below: Picture) -> Picture:
    share = opacity.astype(np.float32) / 255
    return np.asarray(below + share * (top.astype(np.float32) - below), np.uint8)
