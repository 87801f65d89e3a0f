"""The recipes that `--method` names and that studies vary."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import combinations
from typing import Literal, Self

from sortline_hardware.levels import Levels
from sortline_service.vision.architecture import Architecture
from sortline_service.vision.networks import Output
from sortline_training.losses import lkd, paper, rivals
from sortline_training.losses.lesson import Lesson

RIVALS: dict[str, type[Lesson]] = {
    "vanilla": rivals.Vanilla,
    "fitnet": rivals.FitNet,
    "at": rivals.AttentionTransfer,
    "cc": rivals.CorrelationCongruence,
    "ab": rivals.ActivationBoundaries,
    "ft": rivals.FactorTransfer,
    "pkd": rivals.Pkd,
}
OUTPUT_CHOICES = {"+".join(terms): terms for count in (1, 2, 3) for terms in combinations(paper.OUTPUT_TERMS, count)}
LESSONS: dict[str, Callable[[Output, Output], Lesson]] = {
    **RIVALS,
    **{f"attention{count}": partial(paper.SpatialAttention, stages=count) for count in (1, 2, 3)},
    **{name: partial(paper.Outputs, terms=terms) for name, terms in OUTPUT_CHOICES.items()},
    "mgd": lkd.MaskedGeneration,
    "mgd-lkd": partial(lkd.MaskedGeneration, weight=lkd.PAPERS_WEIGHT),
    "cwd": lkd.ChannelWise,
}


@dataclass(frozen=True)
class Schooling:
    """A network, in the words of `Architecture`, and how it learns."""

    family: Literal["yolov5", "yolov8", "embedder"] = "yolov5"
    size: Literal["n", "s"] = "s"
    activation: Literal["silu", "relu"] = "relu"
    boxes_per_cell: Literal[1, 3] = 1
    deformed: Literal["none", "backbone", "all"] = "none"
    sample_points: int = 3
    attention: bool = False

    optimiser: Literal["muon", "sgd"] = "muon"
    sgd_rate: float = 0.01
    sgd_momentum: float = 0.937
    pooled_types: bool = True
    batch: int | None = None  # None suits the device
    most_epochs: float | None = None

    def architecture(self, type_count: int, channels: Literal[1, 3]) -> Architecture:
        shape = {name: value for name, value in asdict(self).items() if name in Architecture.model_fields}
        return Architecture(type_count=type_count, channels=channels, **shape)


@dataclass(frozen=True)
class Method:
    schooling: Schooling  # the teacher's, and that of a student pruned from it
    student: Schooling | None = None  # a network of its own, in place of a pruned teacher
    parameter_share: float = 0.15
    lessons: tuple[str, ...] = ("attention3", "class+confidence+box")
    teacher_stays: bool = True  # or else it leaves once the student is close to it
    teacher_time_share: float = 0.4
    trims: bool = False  # the student, if the parts are large
    levels: Levels = "top"  # for a camera with more bits than the training pictures had

    def paced(self, optimiser: Literal["muon", "sgd"] | None, batch: int | None) -> Self:
        """With these for teacher and student alike. None leaves the method's own."""

        def changed(one: Schooling) -> Schooling:
            return replace(one, optimiser=optimiser or one.optimiser, batch=batch or one.batch)

        return replace(self, schooling=changed(self.schooling), student=self.student and changed(self.student))

    def shaped(self, sample_points: int | None, attention: bool | None) -> Self:
        """With another student of its own. No sample points mean no LDConv, and None leaves the method's own."""
        assert self.student
        student = self.student if attention is None else replace(self.student, attention=attention)
        if sample_points is not None:
            student = (
                replace(student, sample_points=sample_points) if sample_points else replace(student, deformed="none")
            )
        return replace(self, student=student)


EMBEDDER = Schooling(family="embedder", size="n")
DEFAULT = Method(Schooling(), teacher_stays=False, teacher_time_share=0.2, trims=True)
PAPER = Method(
    Schooling(activation="silu", boxes_per_cell=3, optimiser="sgd", pooled_types=False, batch=16, most_epochs=150)
)
_LKD_TEACHER = replace(
    PAPER.schooling,
    family="yolov8",
    boxes_per_cell=1,
    deformed="backbone",
    attention=True,
    sgd_momentum=0.9,
    most_epochs=1000,
)
LKD_STUDENT = replace(_LKD_TEACHER, size="n", sgd_rate=0.015, batch=8)
# A thermal camera makes its 8-bit pictures by stretching each frame.
LKD = Method(_LKD_TEACHER, LKD_STUDENT, lessons=("mgd-lkd",), levels="stretch")
METHODS = {
    "default": DEFAULT,
    "paper": PAPER,
    **{name: replace(PAPER, lessons=(name,)) for name in (*RIVALS, "mgd", "cwd")},
    "lkd": LKD,
    **{f"lkd-{name}": replace(LKD, lessons=(name,)) for name in ("mgd", "cwd")},
}
