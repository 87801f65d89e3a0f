"""Fills a trained model's gallery from its labelled pictures."""

from collections.abc import Callable, Sequence

import numpy as np

from sortline_hardware.pictures import read_picture
from sortline_service.vision import Detector
from sortline_service.vision.boxes import overlap, touch
from sortline_service.vision.identity.check import Sight, samples_of, see
from sortline_service.vision.identity.gallery import NEIGHBOURS, Gallery, Samples, nearest, spread
from sortline_service.vision.identity.limits import kind_of
from sortline_service.vision.model_file import Model
from sortline_service.vision.runtime import open_runtime
from sortline_training.crops import boxes_of
from sortline_training.datasets import Example
from sortline_training.material import Material

_MOST_PARTS = 150  # of a type
_MOST_PHANTOMS = 256
_SAME_PART_IOU = 0.7
_MARGIN = 1.0


def enrol(student: Model, embedder: Model, material: Material, advance: Callable[[float], None]) -> Model:
    """The examples are of learnt parts. Those lie closer together than new ones, so held-out parts set the reach."""
    *learnt, phantoms = _samples(student, embedder, material.learnt, lambda share: advance(0.7 * share))
    *held_out, _ = _samples(student, embedder, material.held_out, lambda share: advance(0.7 + 0.3 * share))
    examples = [spread(some) for some in learnt]
    # Pooled, since one type's held-out parts are too few to show a tail.
    pairs = ((new.looks, old.looks) for new, old in zip(held_out, examples, strict=True))
    distances = np.array([one for new, old in pairs if len(old) >= NEIGHBOURS for one in nearest(new @ old.T)])
    kinds = [kind_of(distances, some.measures, _MARGIN) for some in learnt]
    return student.with_gallery(Gallery(kinds, examples, None, phantoms.looks[:_MOST_PHANTOMS]), embedder)


def _samples(
    student: Model, embedder: Model, examples: Sequence[Example], advance: Callable[[float], None]
) -> list[Samples]:
    """For each type, its parts that lie free, in the student's boxes. Last come its boxes on bare belt."""
    detector, runtime = Detector.of(student), open_runtime(embedder)
    sights: list[list[Sight]] = [[] for _ in range(len(student.manifest.types) + 1)]
    for number, index in enumerate(np.random.default_rng(0).permutation(len(examples)), 1):
        example = examples[index]
        kinds = example.labels[:, 0].astype(int).tolist()
        if any(len(sights[kind]) < _MOST_PARTS for kind in kinds or [-1]):
            picture = read_picture(example.path, student.manifest.levels)
            boxes, found = boxes_of(example, picture), [one.box for one in detector.inspect(picture)]
            bare = (box for box in found if not any(touch(box, other) for other in boxes))
            sights[-1] += (see(runtime, picture, box, measure=False) for box in bare)
            for kind, box in zip(kinds, boxes, strict=True):
                if sum(touch(box, other) for other in boxes) == 1:
                    same = (one for one in found if overlap(box, one) > _SAME_PART_IOU)
                    sights[kind].append(see(runtime, picture, next(same, box.tolist())))
        advance(number / len(examples))
    return list(map(samples_of, sights))
