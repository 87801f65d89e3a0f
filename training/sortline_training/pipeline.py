"""`sortline train`: teacher, pruning, distillation, export and report."""

import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

from sortline_hardware.errors import InputError
from sortline_hardware.levels import Levels
from sortline_service.vision import Detector
from sortline_service.vision.model_file import BUNDLED, Manifest, Model, Thresholds
from sortline_training import team
from sortline_training.collage import Variation
from sortline_training.datasets import Dataset, Example
from sortline_training.evaluation import PRESENCES, Observation, choose_thresholds, observe_all, score
from sortline_training.export import quantise
from sortline_training.material import Material, Report, prepare_material
from sortline_training.methods import METHODS, Method
from sortline_training.report import Candidate, write_report
from sortline_training.school import Budget, Epochs, Graduate, School

_SHORT_MINUTES = 30  # a smaller budget is too little for a teacher
_CALIBRATION_PICTURES = 100
_QUANTISING_MAY_LOSE = 0.005  # of mAP
# What reading, export and scoring take on a small PC. A guess, but the same one when a run resumes.
_FIXED_S, _READ_S, _SCORE_S = 35, 0.005, 0.025


@dataclass(frozen=True)
class Options:
    minutes: float
    method: str
    start: str  # auto, teacher, bundled, or a model file
    seed: int
    long_side: int
    variation: Variation
    epochs: Epochs | None = None  # in place of the minutes
    optimiser: Literal["muon", "sgd"] | None = None  # None leaves the method's own, as below
    batch: int | None = None
    sample_points: int | None = None
    attention: bool | None = None
    levels: Levels | None = None

    def recipe(self) -> Method:
        method = METHODS[self.method].paced(self.optimiser, self.batch)
        if method.student:
            return method.shaped(self.sample_points, self.attention)
        if (self.sample_points, self.attention) != (None, None):
            raise InputError(f"--points and --attention belong to the lkd methods, not to {self.method}")
        return method


def train(dataset: Dataset, out: Path, options: Options, report: Report) -> Manifest | None:
    """Writes the model, and its report beside it. Under torchrun only the leader does, and gives a manifest."""
    start, method = _start(options), options.recipe()
    with team.joined():
        work = out.with_suffix(".work")
        material = prepare_material(
            dataset, options.long_side, options.variation, work, report, options.levels, method.levels
        )
        school = School(material, options.seed, report)
        teacher, student = _educate(school, method, options.epochs or _seconds(material, options.minutes), start)
    if team.rank():
        return None
    lineage = {
        "dataset": (dataset.path if dataset.path.is_dir() else dataset.path.parent).resolve().name,
        "pictures": len(material.learnt),
        "options": asdict(options) | {"start": Path(options.start).name},
        "student": student.facts(),
        **({"teacher": teacher.facts()} if teacher else {}),
        **({"started_from": start.digest()} if start else {}),
    }
    model = _tune(school.export(student, lineage), material, report)
    model.write(out)  # before the report, which can fail without costing the model

    def candidate(role: str, graduate: Graduate, exported: Model) -> Candidate:
        observations = _observe(exported, material.val, f"scoring the {role}", report)
        figures = score(observations, exported.manifest)
        return Candidate(role, exported, graduate.standing, observations, figures)

    candidates = [candidate("student", student, model)]
    model = model.with_manifest(measured=model.manifest.measured | {"val": candidates[0].figures})
    model.write(out)
    if teacher:
        candidates.append(candidate("teacher", teacher, school.export(teacher)))
    write_report(out.with_suffix(".html"), out.name, material, candidates)
    return model.manifest


def _start(options: Options) -> Model | None:
    """The student to go on from, or None to train a teacher."""
    is_short = options.method == "default" and options.minutes < _SHORT_MINUTES and not options.epochs
    if options.start == "teacher" or (options.start == "auto" and not is_short):
        return None
    if options.method != "default":
        raise InputError(f"--start {options.start} belongs to the default method, not to {options.method}")
    model = Model.read(BUNDLED if options.start in ("auto", "bundled") else Path(options.start))
    if (model.manifest.architecture.family, model.manifest.architecture.boxes_per_cell) != ("yolov5", 1):
        raise InputError(f"{options.start}: was not made by the default method, so it cannot be trained on")
    return model


def _seconds(material: Material, minutes: float) -> float:
    """What the whole run's minutes leave for learning."""
    scored = 3 * len(material.held_out) + len(material.val)
    other_s = _FIXED_S + _READ_S * len(material.dataset.examples) + _SCORE_S * scored
    return max(minutes * 60 - other_s, minutes * 30)


def _educate(
    school: School, method: Method, given: Epochs | float, start: Model | None
) -> tuple[Graduate | None, Graduate]:
    """`given` is in seconds, unless it is epochs."""
    epochs, seconds = (given, math.inf) if isinstance(given, Epochs) else (Epochs(math.inf, math.inf), given)
    if start:
        return None, school.successor(start, method.schooling, Budget(seconds, epochs.student))
    teacher = school.teacher(method.schooling, Budget(seconds * method.teacher_time_share, epochs.teacher))
    # Time that the teacher did not need, because it reached its epochs, goes to the student.
    left_s = max(seconds - teacher.standing.spent_s, seconds * (1 - method.teacher_time_share))
    return teacher, school.student(teacher, method, Budget(left_s, epochs.student))


def _observe(model: Model, examples: list[Example], stage: str, report: Report) -> list[Observation]:
    return observe_all(Detector.of(model), examples, model.manifest.types, lambda share: report(stage, share, ""))


def _tune(exact: Model, material: Material, report: Report) -> Model:
    """Keeps 8 bits if accuracy holds, and sets the thresholds for the graph that is kept."""
    report("quantising", 0, "")
    small = quantise(exact, [example.path for example in material.learnt[:_CALIBRATION_PICTURES]])
    report("quantising", 1, "")
    models = {model.manifest.precision: model for model in (exact, small)}
    scores: dict[str, Any] = {
        precision: score(_observe(model, material.held_out, f"checking {precision}", report), model.manifest)
        for precision, model in models.items()
    }
    holds = all(scores["float32"][key] - scores["int8"][key] < _QUANTISING_MAY_LOSE for key in ("map50", "map50_95"))
    kept = small if holds else exact
    seen = {
        present: _observe(
            kept.with_manifest(thresholds=Thresholds(present=present)), material.held_out, "thresholds", report
        )
        for present in PRESENCES
    }
    return kept.with_manifest(thresholds=choose_thresholds(seen, kept.manifest), measured={"held_out": scores})
