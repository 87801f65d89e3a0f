"""Makes a trained network fit for the line: 8 bits where they do no harm, the identity check, and thresholds."""

from typing import Any

import numpy as np

from sortline_hardware.pictures import Picture, read_picture
from sortline_service.vision import Detector
from sortline_service.vision.identity.check import FAINT
from sortline_service.vision.model_file import Model, Thresholds
from sortline_service.vision.runtime import open_runtime
from sortline_training.crops import Crops
from sortline_training.datasets import Example
from sortline_training.enrolment import enrol
from sortline_training.evaluation import PRESENCES, Observation, choose_thresholds, observe_all, score
from sortline_training.export import quantise
from sortline_training.material import Material, Report

_CALIBRATION_PICTURES = 100
COMPARED_PICTURES = 600  # on fewer, chance alone moves mAP by half a point
_QUANTISING_MAY_LOSE = 0.005  # of mAP
_LOOKS_MAY_STRAY = 0.25  # in 8 bits, by this share of a part's usual distance from its type


def observe(model: Model, examples: list[Example], stage: str, report: Report) -> list[Observation]:
    return observe_all(Detector.of(model), examples, model.manifest.types, lambda share: report(stage, share, ""))


def tune_student(exact: Model, material: Material, report: Report) -> Model:
    """Keeps 8 bits if accuracy holds, and sets the thresholds for the graph that is kept."""
    report("quantising", 0, "")
    small = quantise(
        exact, [read_picture(one.path, material.levels) for one in material.learnt[:_CALIBRATION_PICTURES]]
    )
    report("quantising", 1, "")
    models = {model.manifest.precision: model for model in (exact, small)}
    others = material.learnt[_CALIBRATION_PICTURES:]
    filling = np.random.default_rng(0).permutation(len(others))[: max(COMPARED_PICTURES - len(material.held_out), 0)]
    compared = material.held_out + [others[index] for index in filling]
    scores: dict[str, Any] = {
        precision: score(observe(model, compared, f"checking {precision}", report), model.manifest)
        for precision, model in models.items()
    }
    holds = all(scores["float32"][key] - scores["int8"][key] < _QUANTISING_MAY_LOSE for key in ("map50", "map50_95"))
    return _with_thresholds(small if holds else exact, material, report).with_manifest(measured={"precisions": scores})


def add_identity(student: Model, embedder: Model, crops: Crops, material: Material, report: Report) -> Model:
    calibration, trial = (list(crops.batch(_CALIBRATION_PICTURES, np.random.default_rng(seed))[0]) for seed in (0, 1))
    small = quantise(embedder, calibration)
    strayed = 1 - np.mean(np.sum(_looks(embedder, trial) * _looks(small, trial), 1))
    for chosen in (small, embedder):
        model = enrol(student, chosen, material, lambda share: report("gallery", share, ""))
        assert model.manifest.identity
        if strayed < _LOOKS_MAY_STRAY * model.manifest.identity.kinds[0].usual:
            break
    # Once the second look has confirmed a part, the student need not be as confident that it is there.
    return _with_thresholds(model.with_manifest(thresholds=Thresholds(confidence=FAINT)), material, report)


def _looks(embedder: Model, crops: list[Picture]) -> Any:
    runtime, looks = open_runtime(embedder), []
    for runtime.canvas[:] in crops:
        looks.append(runtime.run()[0].copy())
    return np.array(looks)


def _with_thresholds(model: Model, material: Material, report: Report) -> Model:
    given = model.manifest.thresholds
    tried = {
        present: model.with_manifest(thresholds=given.model_copy(update={"present": present})) for present in PRESENCES
    }
    seen = {present: observe(one, material.held_out, "thresholds", report) for present, one in tried.items()}
    return model.with_manifest(thresholds=choose_thresholds(seen, model.manifest))
