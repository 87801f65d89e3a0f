"""`sortline train`: teacher, pruning, distillation, export."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import torch

from sortline_hardware.errors import InputError
from sortline_hardware.pictures import read_picture
from sortline_service.vision import Detector
from sortline_service.vision.architecture import Architecture
from sortline_service.vision.detector import size_of
from sortline_service.vision.model_file import Manifest, Model
from sortline_service.vision.preparation import input_size, shrink
from sortline_service.vision.yolov5 import YoloV5
from sortline_training.collage import Collages, Labelled, Variation
from sortline_training.datasets import Dataset, Example
from sortline_training.evaluation import choose_thresholds, observe, score
from sortline_training.export import export, quantise
from sortline_training.fitting import Stage, fit
from sortline_training.pruning import prune

_PARAMETER_SHARE = 0.15
_TEACHER_TIME_SHARE = 0.2
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 1000
_FEWEST_PICTURES, _MOST_PICTURE_BYTES = 10, 8 * 2**30
_CALIBRATION_PICTURES = 200
_QUANTISING_MAY_LOSE = 0.005  # of mAP

Report: TypeAlias = Callable[[str, float, str], None]  # stage, share done, remark


@dataclass(frozen=True)
class Options:
    minutes: float
    seed: int
    long_side: int
    variation: Variation


def train(dataset: Dataset, out: Path, options: Options, report: Report) -> Manifest:
    examples = dataset.examples("train")
    if len(examples) < _FEWEST_PICTURES:
        raise InputError(f"{dataset.path}: has {len(examples)} training pictures, and needs {_FEWEST_PICTURES}")
    examples = [examples[index] for index in np.random.default_rng(options.seed).permutation(len(examples))]
    cut = min(round(len(examples) * _HELD_OUT_SHARE), _MOST_HELD_OUT)
    held_out, learnt = examples[:cut], examples[cut:]
    sizes, channels = _survey(examples, report)
    size = input_size(*sizes.most_common(1)[0][0], options.long_side)
    if len(learnt) * size[0] * size[1] * channels > _MOST_PICTURE_BYTES:
        raise InputError(f"{dataset.path}: the shrunk pictures would take over 8 GB of memory; use fewer")
    work = _work_folder(out, dataset, examples, options)
    collages = Collages([_load(example, size, channels) for example in learnt], size, options.variation)

    def stage(name: str, time_share: float) -> Stage:
        budget_s = options.minutes * 60 * time_share
        checkpoint = work / f"{name}.pt"
        return Stage(budget_s, checkpoint, options.seed, lambda s: report(name, s.spent_s / budget_s, s.summary()))

    torch.manual_seed(options.seed)
    teacher = YoloV5(
        Architecture(type_count=len(dataset.types), channels=channels, activation="relu", boxes_per_cell=1)
    )
    teacher_run = fit(teacher, collages, stage("teacher", _TEACHER_TIME_SHARE))
    student = prune(teacher, _PARAMETER_SHARE)
    student_run = fit(student, collages, stage("student", 1 - _TEACHER_TIME_SHARE), teacher)

    report("export", 0, "")
    lineage: dict[str, Any] = {
        "dataset": dataset.path.resolve().parent.name,
        "pictures": len(learnt),
        "options": asdict(options),
        "teacher": {"architecture": teacher.plan.name, "parameters": teacher.parameter_count(), **asdict(teacher_run)},
        "student": asdict(student_run),
    }
    manifest = Manifest(
        architecture=student.plan,
        types=dataset.types,
        input_size=size,
        picture_size=next(iter(sizes)) if len(sizes) == 1 else None,
        parameters=student.parameter_count(),
        precision="float32",
        lineage=lineage,
    )
    model = _tune(export(student, manifest), held_out, [example.path for example in learnt[:_CALIBRATION_PICTURES]])
    model.write(out)
    report("export", 1, "")
    return model.manifest


def _survey(examples: Sequence[Example], report: Report) -> tuple[Counter[tuple[int, int]], Literal[1, 3]]:
    """Reads every picture before any time is spent. Gives their sizes, and 3 if any is in colour."""
    sizes: Counter[tuple[int, int]] = Counter()
    colour = False
    for number, example in enumerate(examples, 1):
        picture = read_picture(example.path)
        sizes[size_of(picture)] += 1
        colour = colour or (picture.ndim == 3 and bool(np.ptp(picture[::8, ::8], axis=2).max() > 8))
        report("pictures", number / len(examples), "")
    return sizes, 3 if colour else 1


def _load(example: Example, size: tuple[int, int], channels: int) -> Labelled:
    picture = shrink(read_picture(example.path), *size, channels)
    return Labelled(picture, example.labels * np.array([1, *size_of(picture) * 2], np.float32))


def _work_folder(out: Path, dataset: Dataset, examples: Sequence[Example], options: Options) -> Path:
    """Checkpoints lie beside the model, apart for each dataset and options, so only the same run resumes."""
    digest = hashlib.sha256(json.dumps([dataset.types, asdict(options)]).encode())
    for example in examples:
        digest.update(hashlib.sha256(example.path.read_bytes()).digest() + example.labels.tobytes())
    folder = out.with_suffix(".work") / digest.hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _tune(model: Model, held_out: Sequence[Example], calibration: Sequence[Path]) -> Model:
    """Keeps 8 bits if accuracy holds, and sets the thresholds for the graph that is kept."""

    def measured(candidate: Model) -> tuple[Model, dict[str, Any]]:
        detector = Detector.of(candidate)
        observations = [observe(detector, example, candidate.manifest.types) for example in held_out]
        thresholds = choose_thresholds(observations)
        manifest = candidate.manifest.model_copy(update={"thresholds": thresholds})
        return replace(candidate, manifest=manifest), score(observations, thresholds)

    (exact, exact_score), (small, small_score) = measured(model), measured(quantise(model, calibration))
    holds = all(exact_score[key] - small_score[key] < _QUANTISING_MAY_LOSE for key in ("map50", "map50_95"))
    kept = small if holds else exact
    scores = {"held_out": {"float32": exact_score, "int8": small_score}}
    return replace(kept, manifest=kept.manifest.model_copy(update={"measured": scores}))
