"""Scores a model through the runtime that the line uses. Needs no torch."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from sortline_hardware.pictures import read_picture
from sortline_service.vision import Detection, Detector
from sortline_service.vision.decoding import overlaps
from sortline_service.vision.detector import size_of
from sortline_service.vision.grid import Floats
from sortline_service.vision.model_file import Thresholds
from sortline_service.vision.verdict import judge
from sortline_training.datasets import Example

_FAINTEST_SCORE = 0.001
# A wrong bin costs more than ten rechecks, and a held-out slice shows fewer errors than a shift.
_RECHECKS_PER_WRONG = 30
_CERTAINTIES = (0.9, 0.93, 0.95, 0.97, 0.98, 0.99, 0.995, 0.998, 0.999)


@dataclass(frozen=True)
class Observation:
    """One picture's labels beside what the model saw in it."""

    size: tuple[int, int]
    types: list[str]
    boxes: Floats
    found: list[Detection]  # as the line sees it
    faint: list[Detection]  # down to the faintest score, for the precision-recall curve

    def fate(self, thresholds: Thresholds) -> Literal["right", "wrong", "recheck"]:
        best, doubt = judge(self.found, self.size, thresholds)
        if doubt or not best:
            return "recheck"
        return "right" if set(self.types) == {best.type} else "wrong"

    def hits(self) -> int:
        """Detections that are the first to name a labelled part and overlap it by half."""
        unclaimed = np.array(self.types, object)
        for one in self.found:
            iou = overlaps(np.array(one.box, np.float32), self.boxes) * (unclaimed == one.type)
            if iou.max(initial=0) >= 0.5:
                unclaimed[iou.argmax()] = None
        return sum(name is None for name in unclaimed)


def observe(detector: Detector, example: Example, types: Sequence[str]) -> Observation:
    picture = read_picture(example.path)
    size = size_of(picture)
    names = [types[int(index)] for index in example.labels[:, 0]]
    boxes = example.labels[:, 1:] * np.array(size * 2, np.float32)
    return Observation(size, names, boxes, detector.detect(picture), detector.detect(picture, _FAINTEST_SCORE))


def score(observations: Sequence[Observation], thresholds: Thresholds) -> dict[str, Any]:
    map50, map50_95 = _mean_average_precision(observations)
    hits = sum(one.hits() for one in observations)

    def fates(pictures: Iterable[Observation]) -> dict[str, int]:
        counted = Counter(one.fate(thresholds) for one in pictures)
        return {fate: counted[fate] for fate in ("right", "wrong", "recheck")}

    return {
        "map50": round(map50, 4),
        "map50_95": round(map50_95, 4),
        "precision": round(hits / max(sum(len(one.found) for one in observations), 1), 4),
        "recall": round(hits / max(sum(len(one.types) for one in observations), 1), 4),
        "images": len(observations),
        "single_part": fates(one for one in observations if len(one.types) == 1),
        "other_pictures": fates(one for one in observations if len(one.types) != 1),
    }


def choose_thresholds(held_out: Sequence[Observation]) -> Thresholds:
    """The cheapest thresholds on pictures that were not trained on. Of equals, the strictest."""

    def cost(thresholds: Thresholds) -> int:
        fates = Counter(one.fate(thresholds) for one in held_out)
        return fates["recheck"] + _RECHECKS_PER_WRONG * fates["wrong"]

    return min((Thresholds(certainty=certainty) for certainty in reversed(_CERTAINTIES)), key=cost)


def _mean_average_precision(observations: Sequence[Observation]) -> tuple[float, float]:
    """COCO's AP50 and AP, over the types that the labels hold."""
    numbers = {name: number for number, name in enumerate(sorted({t for one in observations for t in one.types}))}

    def entry(image: int, name: str, box: Sequence[float]) -> dict[str, Any]:
        width, height = box[2] - box[0], box[3] - box[1]
        bbox = [box[0], box[1], width, height]
        return {"image_id": image, "category_id": numbers[name], "bbox": bbox, "area": width * height, "iscrowd": 0}

    labels, results = [], []
    for image, one in enumerate(observations):
        labels += [entry(image, name, box) for name, box in zip(one.types, one.boxes.tolist(), strict=True)]
        results += [entry(image, d.type, d.box) | {"score": d.score} for d in one.faint if d.type in numbers]
    if not results:
        return 0.0, 0.0
    truth = COCO(
        {
            "images": [{"id": image} for image in range(len(observations))],
            "categories": [{"id": number, "name": name} for name, number in numbers.items()],
            "annotations": [label | {"id": number} for number, label in enumerate(labels, 1)],
        }
    )
    scorer = COCOeval_faster(truth, truth.loadRes(results), "bbox")
    scorer.run()
    return float(scorer.stats[1]), float(scorer.stats[0])
