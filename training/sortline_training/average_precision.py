"""COCO's average precision."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from sortline_service.vision import Detection
from sortline_service.vision.grid import Floats

_OVERLAPS, _RECALLS = 10, 101


class Truth(NamedTuple):
    type: str
    box: tuple[float, float, float, float]
    ignored: bool = False


Pictures: TypeAlias = Sequence[tuple[Sequence[Truth], Sequence[Detection]]]


def average_precision(pictures: Pictures) -> dict[str, Floats]:
    """For each labelled type, its precision at IoU 0.5 to 0.95 (rows) and recall 0 to 1. The mean is its AP."""
    return {name: precision for name, (precision, _) in _match(pictures).items()}


def by_score(pictures: Pictures) -> dict[str, list[float]]:
    """Precision, recall and F1 at IoU 0.5 for each least score, as means over the types."""
    least, curves = np.linspace(0.01, 0.99, 50), []
    for precisions, scores in _match(pictures).values():
        reached = (scores[0] >= least[:, None]).sum(1) - 1  # the last step of recall whose score is enough
        precision, recall = np.where(reached < 0, 1, precisions[0, reached]), reached.clip(0) / (_RECALLS - 1)
        curves.append([least, precision, recall, 2 * precision * recall / (precision + recall).clip(1e-9)])
    means = np.mean(curves or np.zeros((1, 4, 1)), 0).round(3).tolist()
    return dict(zip(("score", "precision", "recall", "F1"), means, strict=True))


def _match(pictures: Pictures) -> dict[str, Floats]:
    """For each labelled type, the precision and the least score at each IoU and recall."""
    names = sorted({part.type for truth, _ in pictures for part in truth if not part.ignored})
    numbers = {name: number for number, name in enumerate(names)}

    def entry(image: int, thing: Truth | Detection) -> dict[str, Any]:
        x0, y0, x1, y1 = thing.box
        bbox = [x0, y0, x1 - x0, y1 - y0]
        return {"image_id": image, "category_id": numbers[thing.type], "bbox": bbox, "area": bbox[2] * bbox[3]}

    labels, results = [], []
    for image, (truth, found) in enumerate(pictures):
        labels += [entry(image, part) | {"iscrowd": int(part.ignored)} for part in truth if part.type in numbers]
        results += [entry(image, one) | {"score": one.score} for one in found if one.type in numbers]
    if not results:
        return {name: np.zeros((2, _OVERLAPS, _RECALLS), np.float32) for name in names}
    labelled = COCO(
        {
            "images": [{"id": image} for image in range(len(pictures))],
            "categories": [{"id": number, "name": name} for name, number in numbers.items()],
            "annotations": [label | {"id": number} for number, label in enumerate(labels, 1)],
        }
    )
    scorer = COCOeval_faster(labelled, labelled.loadRes(results), "bbox")
    scorer.evaluate()
    scorer.accumulate()
    # Of any size, and up to 100 detections a picture.
    both = np.array([scorer.eval["precision"], scorer.eval["scores"]], np.float32)
    return {name: both[..., number, 0, -1] for name, number in numbers.items()}
