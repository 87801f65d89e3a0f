"""The recipes that `--method` names and that studies vary."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Literal

from sortline_service.vision.architecture import Architecture
from sortline_service.vision.yolov5 import Output
from sortline_training.losses import paper, rivals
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
}


@dataclass(frozen=True)
class Schooling:
    """What teacher and student share."""

    size: Literal["n", "s"] = "s"
    activation: Literal["silu", "relu"] = "relu"
    boxes_per_cell: Literal[1, 3] = 1
    optimiser: Literal["muon", "sgd"] = "muon"
    pooled_types: bool = True
    batch: int | None = None  # None suits the device
    most_epochs: float | None = None

    def architecture(self, type_count: int, channels: Literal[1, 3]) -> Architecture:
        head = {"activation": self.activation, "boxes_per_cell": self.boxes_per_cell}
        return Architecture.model_validate({"size": self.size, "type_count": type_count, "channels": channels} | head)


@dataclass(frozen=True)
class Method:
    schooling: Schooling
    parameter_share: float = 0.15
    lessons: tuple[str, ...] = ("attention3", "class+confidence+box")
    teacher_stays: bool = True  # or else it leaves once the student is close to it
    teacher_time_share: float = 0.4


DEFAULT = Method(Schooling(), teacher_stays=False, teacher_time_share=0.2)
PAPER = Method(
    Schooling(activation="silu", boxes_per_cell=3, optimiser="sgd", pooled_types=False, batch=16, most_epochs=150)
)
METHODS = {"default": DEFAULT, "paper": PAPER, **{name: replace(PAPER, lessons=(name,)) for name in RIVALS}}
