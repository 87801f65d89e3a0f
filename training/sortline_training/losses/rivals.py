"""The six methods that the magnet tile paper compares itself with, and PKD, each from its description.

Each weight keeps the lesson's gradient within a few times the labels'. The weights that are usual for classifiers make
those of FitNet, attention transfer and correlation congruence up to 100 times as large.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sortline_service.vision.architecture import CONFIDENCE, TYPES
from sortline_service.vision.networks import Output
from sortline_training.losses.lesson import Lesson, adapters


def _unit(maps: Tensor) -> Tensor:
    return functional.normalize(maps.flatten(1), eps=1e-6)


class Vanilla(Lesson):
    """Hinton et al.: softened class probabilities, in the cells where the teacher sees a part."""

    TEMPERATURE = 4

    def forward(self, student: Output, teacher: Output) -> Tensor:
        ours, theirs = ((one.rows[..., TYPES] / self.TEMPERATURE).log_softmax(-1) for one in (student, teacher))
        weight = teacher.rows[..., CONFIDENCE].sigmoid()
        divergence = (theirs.exp() * (theirs - ours)).sum(-1)
        return self.TEMPERATURE**2 * (weight * divergence).sum() / weight.sum().clamp(min=1)


class FitNet(Lesson):
    """Romero et al.: the middle stage, through a learnt adapter, copies the teacher's."""

    def __init__(self, student: Output, teacher: Output):
        super().__init__(student, teacher)
        self.adapters = adapters(student.stages[1:2], teacher.stages[1:2])

    def forward(self, student: Output, teacher: Output) -> Tensor:
        return 15 * functional.mse_loss(self.adapters[0](student.stages[1]), teacher.stages[1])


class AttentionTransfer(Lesson):
    """Zagoruyko and Komodakis: where in the picture each stage is active."""

    def forward(self, student: Output, teacher: Output) -> Tensor:
        pairs = zip(student.stages, teacher.stages, strict=True)
        losses = [functional.mse_loss(_unit(a.square().mean(1)), _unit(b.square().mean(1))) for a, b in pairs]
        return 25 * torch.stack(losses).sum()


class CorrelationCongruence(Lesson):
    """Peng et al.: how alike the pictures of a batch are, under a Gaussian kernel."""

    def forward(self, student: Output, teacher: Output) -> Tensor:
        def likeness(output: Output) -> Tensor:
            pooled = _unit(output.stages[-1].mean((2, 3)))
            return torch.exp(-0.4 * (2 - 2 * pooled @ pooled.T))

        return 0.005 * (likeness(student) - likeness(teacher)).square().sum()


class ActivationBoundaries(Lesson):
    """Heo et al.: first the student learns which of the teacher's neurons fire, then only the labels."""

    first_stage_share = 0.15

    def __init__(self, student: Output, teacher: Output):
        super().__init__(student, teacher)
        self.adapters = adapters(student.stages, teacher.stages)

    def prepare(self, student: Output, teacher: Output) -> Tensor:
        stages = zip(self.adapters, student.stages, teacher.stages, strict=True)
        hinges = [(1 - adapt(ours) * torch.where(theirs > 0, 1, -1)).relu() for adapt, ours, theirs in stages]
        return torch.stack([hinge.square().mean() for hinge in hinges]).sum()

    def forward(self, student: Output, teacher: Output) -> Tensor:  # noqa: ARG002
        return student.rows.new_zeros(())


class FactorTransfer(Lesson):
    """Kim et al.: first a paraphraser learns to compress the teacher's last stage, then the student copies that."""

    first_stage_share = 0.1

    def __init__(self, student: Output, teacher: Output):
        super().__init__(student, teacher)
        ours, theirs = student.stages[-1].shape[1], teacher.stages[-1].shape[1]
        self.paraphraser, self.restorer, self.translator = (
            nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.LeakyReLU(0.1))
            for inputs, outputs in ((theirs, theirs // 2), (theirs // 2, theirs), (ours, theirs // 2))
        )

    def prepare(self, student: Output, teacher: Output) -> Tensor:  # noqa: ARG002
        return functional.mse_loss(self.restorer(self.paraphraser(teacher.stages[-1])), teacher.stages[-1])

    def forward(self, student: Output, teacher: Output) -> Tensor:
        factors = self.paraphraser(teacher.stages[-1]).detach()
        return 200 * functional.l1_loss(_unit(self.translator(student.stages[-1])), _unit(factors))


class Pkd(Lesson):
    """Cao et al.: one minus the Pearson correlation of each channel of the neck."""

    def __init__(self, student: Output, teacher: Output):
        super().__init__(student, teacher)
        self.adapters = adapters(student.necks, teacher.necks)

    def forward(self, student: Output, teacher: Output) -> Tensor:
        def standard(maps: Tensor) -> Tensor:
            return functional.batch_norm(maps, None, None, training=True)

        necks = zip(self.adapters, student.necks, teacher.necks, strict=True)
        losses = [functional.mse_loss(standard(adapt(ours)), standard(theirs)) / 2 for adapt, ours, theirs in necks]
        return 6 * torch.stack(losses).sum()
