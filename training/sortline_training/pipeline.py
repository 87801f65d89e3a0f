"""`sortline train`: teacher, pruning, distillation, export and report."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from sortline_hardware.errors import InputError
from sortline_hardware.levels import Levels
from sortline_service.vision.decoding import UNKNOWN
from sortline_service.vision.model_file import BUNDLED, Manifest, Model, bundled_embedder
from sortline_training import team
from sortline_training.collage import Variation
from sortline_training.crops import Crops
from sortline_training.datasets import Dataset
from sortline_training.evaluation import score
from sortline_training.material import Material, Report, prepare_material
from sortline_training.methods import METHODS, Method
from sortline_training.report import Candidate, write_report
from sortline_training.school import Budget, Epochs, Graduate, School
from sortline_training.tuning import COMPARED_PICTURES, add_identity, observe, tune_student

_SHORT_MINUTES = 30  # a smaller budget is too little for a teacher
_IDENTITY_SHARE = 0.15  # of the time
_CROPS_A_PICTURE = 2  # with a budget of epochs, which then take about that share
# What reading, export and scoring take on a small PC. A guess, but the same one when a run resumes.
_FIXED_S, _READ_S, _SCORE_S = 40, 0.01, 0.025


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
    identify: bool = True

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
    if options.identify and UNKNOWN in dataset.types:
        raise InputError(f"{dataset.path}: {UNKNOWN!r} is what an untaught part is called; rename that type")
    with team.joined():
        work = out.with_suffix(".work")
        material = prepare_material(
            dataset, options.long_side, options.variation, work, report, options.levels, method.levels
        )
        school = School(material, options.seed, report)
        epochs, seconds = options.epochs, _seconds(material, options.minutes)
        identity_s = _IDENTITY_SHARE * seconds * options.identify
        teacher, student = _educate(school, method, epochs or seconds - identity_s, start)
        if options.identify:
            crops = Crops(material, lambda share: report("cropping", share, ""))
            budget = Budget(epochs=_CROPS_A_PICTURE * epochs.student) if epochs else Budget(identity_s)
            embedder = school.embedder(crops, (start and start.embedder) or bundled_embedder(), budget)
    if team.rank():
        return None
    lineage = {
        "dataset": (dataset.path if dataset.path.is_dir() else dataset.path.parent).resolve().name,
        "pictures": len(material.learnt),
        "options": json.loads(json.dumps(asdict(options) | {"start": Path(options.start).name})),  # without tuples
        "student": student.facts(),
        **({"teacher": teacher.facts()} if teacher else {}),
        **({"started_from": start.digest()} if start else {}),
    }
    model = tune_student(school.export(student, lineage), material, report)
    if options.identify:
        model = add_identity(model, school.export(embedder, embedder.facts()), crops, material, report)
    model.write(out)  # before the report, which can fail without costing the model

    def candidate(role: str, graduate: Graduate, exported: Model) -> Candidate:
        observations = observe(exported, material.val, f"scoring the {role}", report)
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
    if not model.manifest.architecture.is_default:
        raise InputError(f"{options.start}: was not made by the default method, so it cannot be trained on")
    return model


def _seconds(material: Material, minutes: float) -> float:
    """What the whole run's minutes leave for learning."""
    scored = 2 * min(len(material.learnt), COMPARED_PICTURES) + 4 * len(material.held_out) + len(material.val)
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
