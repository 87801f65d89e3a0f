"""What a network learns from in the training loop: its pictures, and its loss on them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sortline_service.vision.architecture import LOOKS, Architecture
from sortline_service.vision.networks import Network, Output, as_input
from sortline_training import team
from sortline_training.collage import Collages
from sortline_training.crops import Crops
from sortline_training.feed import Source
from sortline_training.losses.aligned import AlignedLoss
from sortline_training.losses.anchored import AnchoredLoss
from sortline_training.losses.binned import BinnedLoss
from sortline_training.losses.pooled import PooledTypes
from sortline_training.methods import LESSONS
from sortline_training.standing import Standing

_SHARPNESS, _SMOOTHING = 16, 0.05  # of the softmax over cosines, and of its targets
_FIRST_LOOKS = 6  # crops for each class


class Losses(NamedTuple):
    total: Tensor
    own: Tensor  # against the labels
    teachers: Tensor | None = None  # likewise, if it is to be compared with the student's


class Course(Protocol):
    source: Source
    learner: nn.Module  # the network, and the layers that learn beside it
    usual_batch: int  # for one core; a GPU takes four times as many

    def is_taught(self, standing: Standing) -> bool: ...

    def losses(self, pictures: Tensor, labels: Tensor, standing: Standing) -> Losses: ...


class Teaching(NamedTuple):
    teacher: Network
    lessons: Sequence[str]
    stays: bool


class Detecting:
    def __init__(self, network: Network, collages: Collages, pooled_types: bool, teaching: Teaching | None):
        self.source: Source = collages
        # Muon's step costs an unpruned network as much as four pictures, so it takes more of them at once.
        self.usual_batch = 8 if network.plan.widths or team.device().type == "cuda" else 16
        self._network, self._teaching, self._lessons = network, teaching, []
        probe = torch.zeros(1, network.plan.channels, 64, 64)
        sample = network.eval()(probe)
        if teaching:
            self._teacher = teaching.teacher.folded()
            self._lessons = [LESSONS[name](sample, self._teacher(probe)) for name in teaching.lessons]
            self._teachers_loss = _label_loss(teaching.teacher.plan, collages.size)
            team.place(self._teacher)
        widths = [maps.shape[1] for maps in sample.stages]
        self._pooled = PooledTypes(widths, network.plan.type_count) if pooled_types else None
        self.learner: nn.Module = nn.ModuleList([network, *self._lessons, *filter(None, [self._pooled])])
        self._label_loss = _label_loss(network.plan, collages.size)

    def is_taught(self, standing: Standing) -> bool:
        return bool(self._teaching and (self._teaching.stays or standing.teacher_leads))

    def losses(self, pictures: Tensor, labels: Tensor, standing: Standing) -> Losses:
        output = _run(self._network, pictures)
        loss = own = self._label_loss(output, labels)
        if self._pooled:
            loss = loss + self._pooled(output.stages, labels)
        if not (self._teaching and self.is_taught(standing)):
            return Losses(loss, own)
        example = _run(self._teacher, pictures)
        if preparing := [lesson for lesson in self._lessons if standing.share < lesson.first_stage_share]:
            loss = torch.stack([lesson.prepare(output, example) for lesson in preparing]).sum()
        else:
            loss = loss + sum(lesson(output, example) for lesson in self._lessons)
        return Losses(loss, own, None if self._teaching.stays else self._teachers_loss(example, labels))


class Identifying:
    """Each class has a direction, and a crop's looks must point its way."""

    usual_batch = 64

    def __init__(self, network: Network, crops: Crops):
        self.source: Source = crops
        self._network, self._directions = network, nn.Linear(LOOKS, crops.class_count, bias=False)
        self.learner: nn.Module = nn.ModuleList([network, self._directions])
        # Each starts where the network has its class already. Random ones would undo what it has learnt.
        rng, directions = np.random.default_rng(0), self._directions.weight.data.mul_(0.01)
        with torch.no_grad():
            for _ in range(_FIRST_LOOKS * crops.class_count // self.usual_batch):
                pictures, classes = map(torch.from_numpy, crops.batch(self.usual_batch, rng))
                directions.index_add_(0, classes.long(), _run(network.eval(), pictures).rows[:, 0])
        directions.copy_(functional.normalize(directions))

    def is_taught(self, standing: Standing) -> bool:  # noqa: ARG002
        return False

    def losses(self, pictures: Tensor, labels: Tensor, standing: Standing) -> Losses:  # noqa: ARG002
        cosines = _run(self._network, pictures).rows[:, 0] @ functional.normalize(self._directions.weight).T
        loss = functional.cross_entropy(_SHARPNESS * cosines, labels.long(), label_smoothing=_SMOOTHING)
        return Losses(loss, loss)


def _label_loss(plan: Architecture, size: tuple[int, int]) -> Callable[[Output, Tensor], Tensor]:
    if plan.family == "yolov8":
        return BinnedLoss(size, team.device())
    if plan.boxes_per_cell == 3:
        return AnchoredLoss(size, team.device())
    return AlignedLoss(size, team.device(), plan.strides)


def _run(network: Network, pictures: Tensor) -> Output:
    with torch.autocast(pictures.device.type, torch.bfloat16, enabled=team.has_bfloat16()):
        rows, stages, necks, bins = network(as_input(pictures))
    return Output(rows.float(), [maps.float() for maps in stages], [maps.float() for maps in necks], bins)
