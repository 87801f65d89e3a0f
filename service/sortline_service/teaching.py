"""Learns a type from pictures of its parts, with no labels and no torch, and says how well that went."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sortline_hardware.errors import InputError
from sortline_hardware.levels import Levels
from sortline_hardware.pictures import Picture, read_picture
from sortline_service.config import plain
from sortline_service.vision import Detector
from sortline_service.vision.boxes import Box, overlap
from sortline_service.vision.decoding import UNKNOWN
from sortline_service.vision.detector import size_of
from sortline_service.vision.identity import belt
from sortline_service.vision.identity.check import AGREES, FAINT, TWINS_IOU, Sight, samples_of, see
from sortline_service.vision.identity.gallery import NEIGHBOURS, Gallery, Reader, Samples, nearest, spread
from sortline_service.vision.identity.limits import ALIKE, kind_of, measure_alike, tolerance
from sortline_service.vision.model_file import Model, Thresholds, bundled_embedder
from sortline_service.vision.runtime import open_runtime
from sortline_service.vision.verdict import TAUGHT_CERTAINTY, is_cut_off
from sortline_service.words import RefusedError

FEWEST_PARTS, MOST_PICTURES = 12, 500
_LONGEST_NAME = 60
_FOUND_SHARE = 0.7  # of the pictures must show the student one part, or else the belt finds the parts
_MARGIN = 1.5  # on the usual distance, since a few dozen parts show less than a shift's
_GROUP_SHARE = 0.35  # of the parts make a group
_STRAY_TIMES = 4  # as far from its middle as its farthest member
_PASS_SHARE, _MOST_LOST_SHARE = 0.9, 0.02


class Stray(StrEnum):
    UNREADABLE = "unreadable"
    PICTURE_SHAPE = "picture_shape"
    NO_PART = "no_part"
    SEVERAL = "several"
    CUT_OFF = "cut_off"
    ODD = "odd"  # unlike the others


class Fed(NamedTuple):
    box: Box | None
    stray: Stray | None


class Pair(NamedTuple):
    """The new type against an older one, as shares of their examples."""

    type: str
    new_taken_for_it: float  # or unsure between the two
    it_now_unsure: float  # of those that were named before
    it_taken_for_new: float
    separate: bool


@dataclass(frozen=True)
class Taught:
    type: str
    fed: list[Fed]
    model: Model | None = None  # None unless the old types are safe from the new one
    recognised: float = 0.0  # the share of its parts, each left out of the examples in turn
    gauged: bool = False
    pairs: list[Pair] = field(default_factory=list)

    def verdict(self) -> dict[str, Any]:
        passed = self.recognised >= _PASS_SHARE and all(pair.separate for pair in self.pairs)
        pairs = [pair._asdict() for pair in self.pairs]
        return {"passed": passed, "recognised": self.recognised, "gauged": self.gauged, "pairs": pairs}

    def refusal(self) -> RefusedError:
        """Why there is no model."""
        taken = [pair.type for pair in self.pairs if pair.it_taken_for_new]
        return RefusedError("same_as_type", ", ".join(taken)) if taken else RefusedError("too_few_parts", FEWEST_PARTS)


def first_model(levels: Levels) -> Model:
    """For a line whose parts no student knows. It has the bundled identity network, and no types."""
    return bundled_embedder().with_manifest(types=[], thresholds=Thresholds(), picture_size=None, levels=levels)


def readable(path: Path | None, levels: Levels) -> Picture | None:
    with suppress(InputError):
        return read_picture(path, levels) if path else None
    return None


def teach(model: Model, name: str, pictures: Sequence[Callable[[], Picture | None]], empty: Picture | None) -> Taught:
    """Each picture is read when it is needed, a few times. `empty` shows the bare belt."""
    name = unicodedata.normalize("NFC", name).strip()
    index, gallery = _place(model, name), model.open_gallery() or Gallery([], [])
    if len(pictures) > MOST_PICTURES:
        raise RefusedError("too_many", MOST_PICTURES)
    finder = _Finder(model, gallery, pictures, empty)
    fed, embedder, sights = [], open_runtime(model.embedder or model), dict[int, Sight]()
    for number, read in enumerate(pictures):
        picture = read()
        fed.append(one := Fed(None, Stray.UNREADABLE) if picture is None else finder.find(picture))
        if picture is not None and one.box and not one.stray:
            sights[number] = see(embedder, picture, one.box)
    if len(sights) >= FEWEST_PARTS:
        for number in np.array(list(sights))[_odd_ones(samples_of(list(sights.values())))].tolist():
            fed[number] = Fed(fed[number].box, Stray.ODD)
            del sights[number]
    if len(sights) < FEWEST_PARTS:
        return Taught(name, fed)
    samples = spread(samples_of(list(sights.values())))
    kind = kind_of(_distances_within(samples), samples.measures, _MARGIN)
    after = replace(gallery, belt=finder.belt).with_type(index, kind, samples)
    types = [*model.manifest.types[:index], name, *model.manifest.types[index + 1 :]]
    recognised, pairs = _try_out(gallery, after, types, index, model.manifest.learnt_count)
    model = model.with_gallery(after).with_manifest(types=types, picture_size=finder.size, measured={})
    is_safe = not any(pair.it_taken_for_new for pair in pairs)
    return Taught(name, fed, model if is_safe else None, recognised, bool(kind.tolerance), pairs)


def _place(model: Model, name: str) -> int:
    """A type that was taught before is taught anew."""
    manifest = model.manifest
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise RefusedError("bad_type_name", _LONGEST_NAME)
    if manifest.learnt_count and not manifest.identity:
        raise RefusedError("no_identity")
    index = [plain(one) for one in (*manifest.types, name)].index(plain(name))
    if index < manifest.learnt_count or plain(name) == UNKNOWN:
        raise RefusedError("type_taken", name)
    return min(index, len(manifest.types))


class _Finder:
    """Finds the part in a picture as the line later will: by the student if that sees such parts, else by the belt."""

    def __init__(
        self, model: Model, gallery: Gallery, pictures: Sequence[Callable[[], Picture | None]], empty: Picture | None
    ):
        self._student = Detector.of(model.alone()) if model.manifest.learnt_count else None
        self.belt = gallery.belt
        sizes, smalls, singles = Counter[tuple[int, int]](), [], 0
        for picture in (one for one in (read() for read in pictures) if one is not None):
            sizes[size_of(picture)] += 1
            smalls.append((size_of(picture), belt.small(picture)))
            singles += len(self._by_student(picture)) == 1
        self.size = model.manifest.picture_size or max(sizes, key=sizes.__getitem__, default=None)
        self._manifest = model.with_manifest(picture_size=self.size).manifest
        if sizes and singles < _FOUND_SHARE * sizes.total():
            self._student = None
            if empty is not None and self._manifest.suits(size_of(empty)):
                self.belt = belt.small(empty)
            elif self.belt is None:
                self.belt = belt.empty_belt([small for size, small in smalls if size == sizes.most_common(1)[0][0]])

    def find(self, picture: Picture) -> Fed:
        if not self._manifest.suits(size_of(picture)):
            return Fed(None, Stray.PICTURE_SHAPE)
        boxes = self._by_student(picture) if self._student or self.belt is None else belt.locate(picture, self.belt)
        whole = [box for box in boxes if not is_cut_off(box, size_of(picture))]  # the next part may be coming in
        if len(whole) == 1:
            return Fed(whole[0], None)
        return Fed(boxes[0], Stray.SEVERAL if whole else Stray.CUT_OFF) if boxes else Fed(None, Stray.NO_PART)

    def _by_student(self, picture: Picture) -> list[Box]:
        found = self._student.inspect(picture) if self._student else []
        boxes = [one.box for one in found if one.confidence >= FAINT]
        return [box for n, box in enumerate(boxes) if all(overlap(box, better) <= TWINS_IOU for better in boxes[:n])]


def _distances_within(samples: Samples) -> np.ndarray:
    cosines = samples.looks @ samples.looks.T
    np.fill_diagonal(cosines, 0)
    return np.array(nearest(cosines))


def _odd_ones(samples: Samples) -> np.ndarray:
    """Unlike the largest group that measures alike, or else that looks alike. Another type may be nearly as common."""
    alike = measure_alike(samples.measures)
    group = alike[alike.sum(1).argmax()]
    if group.mean() >= _GROUP_SHARE and (limits := tolerance(samples.measures[group])):
        return np.asarray(~((limits[0] <= samples.measures) & (samples.measures <= limits[1])).all(1))
    apart = 1 - samples.looks @ samples.looks.T
    usual = np.quantile(apart, _GROUP_SHARE, axis=1)
    return np.asarray(apart[usual.argmin()] > max(_STRAY_TIMES * usual.min(), ALIKE))


def _try_out(before: Gallery, after: Gallery, types: list[str], new: int, learnt: int) -> tuple[float, list[Pair]]:
    """The share of the new parts that are named, and how the new type fares against each other."""

    def shares(gallery: Gallery, index: int) -> np.ndarray:
        reader, examples = Reader(gallery), zip(*gallery.examples[index], strict=True)
        read = [reader.read(*example, itself=(index, number)).shares for number, example in enumerate(examples)]
        return np.reshape(read, (-1, len(gallery.kinds)))

    sure, own, pairs = TAUGHT_CERTAINTY, shares(after, new), []
    for index, name in enumerate(types):
        if index != new and len(after.examples[index].looks) < NEIGHBOURS:  # so nothing can be said
            pairs.append(Pair(name, 0, 0, 0, separate=False))
        elif index != new:
            was, now = shares(before, index), shares(after, index)
            confused = float(np.mean(own[:, index] > 1 - sure))
            needed = AGREES if index < learnt else sure
            lost = float(np.mean((was[:, index] >= needed) & (now[:, index] < needed)))
            taken = float(np.mean(now[:, new] >= sure))
            pairs.append(Pair(name, confused, lost, taken, not taken and max(confused, lost) <= _MOST_LOST_SHARE))
    return float(np.mean(own[:, new] >= sure)), pairs
