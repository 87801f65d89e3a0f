"""Confirms, doubts or renames what the student has found."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from sortline_hardware.pictures import Picture
from sortline_service.vision.architecture import LOOKS
from sortline_service.vision.boxes import Box, overlap, share_within, touch
from sortline_service.vision.decoding import UNKNOWN, Detection, Doubt, Extent
from sortline_service.vision.grid import Floats
from sortline_service.vision.identity.belt import is_bare, locate
from sortline_service.vision.identity.crop import crop_into
from sortline_service.vision.identity.gallery import Gallery, Reader, Reading, Samples
from sortline_service.vision.identity.outline import MEASURES, Outline, outline
from sortline_service.vision.model_file import Manifest
from sortline_service.vision.runtime import Runtime

AGREES = 0.6  # the share that the second look must give a type, at the least
_MOST_CHECKED = 32  # boxes a picture; the rest stay unsure
_SAME_PART_IOU = 0.6
TWINS_IOU = 0.5
_TWINS_SHARE = 0.03  # of the width, by which two measurements of one outline differ
FAINT, _SOLID = 0.25, 0.5  # confidences


class Sight(NamedTuple):
    looks: Floats
    measures: list[float]
    outline: Outline | None


class _Look(NamedTuple):
    looks: Floats
    reading: Reading
    extent: Extent | None


_Looks: TypeAlias = dict[Box, _Look]


def samples_of(sights: Sequence[Sight]) -> Samples:
    looks, measures = np.array([one.looks for one in sights]), np.array([one.measures for one in sights])
    return Samples(looks.astype(np.float32).reshape(-1, LOOKS), measures.astype(np.float32).reshape(-1, MEASURES))


def see(embedder: Runtime, picture: Picture, box: Box, *, measure: bool = True) -> Sight:
    crop_into(picture, box, embedder.canvas)
    looks, shape, side = embedder.run()[0].copy(), outline(picture, box) if measure else None, max(picture.shape[:2])
    return Sight(looks, [length / side for length in shape.measures] if shape else [math.nan] * MEASURES, shape)


class IdentityCheck:
    def __init__(self, manifest: Manifest, gallery: Gallery, embedder: Runtime):
        self.embedder = embedder
        self._types, self._learnt, self._present = manifest.types, manifest.learnt_count, manifest.thresholds.present
        self._gauged = {name for name, kind in zip(manifest.types, gallery.kinds, strict=True) if kind.tolerance}
        self._belt, self._reader = gallery.belt, Reader(gallery)

    def warm(self, picture: Picture) -> None:
        self._read(picture, (0, 0, picture.shape[1], picture.shape[0]))

    def apply(self, picture: Picture, found: list[Detection]) -> list[Detection]:
        """Only a detection without a doubt has been confirmed."""
        parts = list(dict.fromkeys(one.box for one in found if one.confidence >= self._present))
        solid = {one.box for one in found if one.confidence >= FAINT}
        readings = {box: self._read(picture, box) for box in parts[:_MOST_CHECKED]}
        firsts = {box: next(first for first in readings if _are_twins(first, box, readings)) for box in readings}
        checked: dict[tuple[str, Box], Detection] = {}
        for one in found:
            if first := firsts.get(one.box):
                crowded = any(touch(one.box, other) for other in solid if firsts.get(other) != first)
                one = self._judged(one, readings[one.box], crowded=crowded)
            else:
                one = one._replace(doubt=Doubt.UNSURE)
            checked.setdefault((one.type, first or one.box), one)  # several guesses at a part may now have one name
        detections = self._without_echoes(picture, list(checked.values()), readings)
        if self._belt is not None:
            detections = self._with_blobs(picture, detections, locate(picture, self._belt))
        return sorted(detections, key=lambda one: -one.score)

    def _read(self, picture: Picture, box: Box) -> _Look:
        looks, measures, shape = see(self.embedder, picture, box, measure=self._reader.measures)
        extent = shape and Extent(*(round(n, 2) for n in (*shape.centre, shape.length, shape.width, shape.angle_deg)))
        return _Look(looks, self._reader.read(looks, measures), extent)

    def _judged(self, one: Detection, look: _Look, *, crowded: bool) -> Detection:
        (shares, misshapen, _), extent = look.reading, look.extent
        best = shares.index(share := max(shares))
        # Only the measures prove that a crowded box holds one part.
        if best >= self._learnt and share >= AGREES and (not crowded or self._types[best] in self._gauged):
            return Detection(self._types[best], share, one.box, max(one.confidence, share), share, None, extent)
        if crowded and (not share or one.type != self._types[best]):  # its neighbour is in the crop and in the outline
            return one._replace(doubt=Doubt.UNSURE)
        if not share or one.type == UNKNOWN:
            doubt = Doubt.UNSURE if share else Doubt.OUT_OF_TOLERANCE if misshapen else Doubt.UNKNOWN
            return Detection(UNKNOWN, one.confidence, one.box, one.confidence, 0, doubt, extent)
        # Two opinions, so their odds multiply.
        own = min(max(shares[self._types.index(one.type)], 1e-4), 1 - 1e-4)
        certainty = one.certainty * own / (one.certainty * own + (1 - one.certainty) * (1 - own))
        score, doubted = one.score * certainty / one.certainty, None if own >= AGREES else Doubt.UNSURE
        return one._replace(score=score, certainty=certainty, doubt=doubted, extent=extent)

    def _without_echoes(self, picture: Picture, found: list[Detection], readings: _Looks) -> list[Detection]:
        """Drops the student's weaker boxes that are explained by a confirmed part beside them."""
        confirmed = [one for one in found if not one.doubt and one.confidence >= FAINT]

        def explains(part: Detection, one: Detection) -> bool:
            index = self._types.index(part.type)
            if index >= self._learnt and one.confidence < _SOLID and _is_guess_at(part, one):
                return True  # the student has never seen such a part, and sees pieces of others in it
            if one.confidence >= FAINT:
                return False
            looks, reading, _ = readings[one.box]
            upon = (
                _is_within(one.box, part.box) if one.type == part.type else overlap(one.box, part.box) > _SAME_PART_IOU
            )
            if upon and reading.shares[index] >= AGREES:
                return True
            if not touch(one.box, part.box) and self._reader.is_bare(looks, reading):
                return True
            return bool(part.extent and is_bare(picture, one.box, part.extent))

        others = (one for one in found if one.box in readings and one not in confirmed)
        echoes = [one for one in others if any(explains(part, one) for part in confirmed if part.box != one.box)]
        return [one for one in found if one not in echoes]

    def _with_blobs(self, picture: Picture, found: list[Detection], boxes: list[Box]) -> list[Detection]:
        """A taught part replaces the student's guesses within it. Other blobs count where the student saw nothing."""
        blobs = [Detection(UNKNOWN, 1, box, 1, 0, Doubt.UNSURE) for box in boxes]
        blobs[:_MOST_CHECKED] = (
            self._judged(blob, self._read(picture, blob.box), crowded=False) for blob in blobs[:_MOST_CHECKED]
        )

        def replaces(blob: Detection, one: Detection) -> bool:
            """Touching parts make one blob. Without a type's measures, a solid box in it may be one of them."""
            is_sure = (
                blob.type in self._gauged or one.confidence < _SOLID or overlap(blob.box, one.box) > _SAME_PART_IOU
            )
            return is_sure and _is_guess_at(blob, one)

        taught = [blob for blob in blobs if not blob.doubt]
        found = [one for one in found if not any(replaces(blob, one) for blob in taught)]
        unseen = [blob for blob in blobs if blob.doubt and not any(_are_nested(blob.box, one.box) for one in found)]
        return [*found, *taught, *unseen]


def _are_twins(box: Box, other: Box, readings: _Looks) -> bool:
    """Two boxes around one outline, as the student draws for a part between two sizes that it knows."""
    if box == other:
        return True
    own, its = readings[box].extent, readings[other].extent
    return bool(
        own and its and math.dist(own[:4], its[:4]) < _TWINS_SHARE * own.width and overlap(box, other) > TWINS_IOU
    )


def _is_guess_at(part: Detection, one: Detection) -> bool:
    return bool(one.doubt or one.type == part.type) and _is_within(one.box, part.box)


def _are_nested(box: Box, other: Box) -> bool:
    return _is_within(box, other) or _is_within(other, box)


def _is_within(box: Box, other: Box) -> bool:
    return share_within(box, other) > _SAME_PART_IOU
