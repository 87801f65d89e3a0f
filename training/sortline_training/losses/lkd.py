"""The LKD-YOLOv8 paper's lesson and its rival. Both compare the maps that the head reads."""

import torch
from torch import Tensor, nn

from sortline_service.vision.networks import Output
from sortline_training.losses.lesson import Lesson, adapters

AUTHORS_WEIGHT = 2e-5  # MGD's authors', for one-stage detectors
PAPERS_WEIGHT = 2e-6 / 8  # the paper's, beside a label loss that is summed over its batch of 8
_MASKED_SHARE = 0.67
_CELLS_AT_640_PX = 80 * 80  # of the finest map
_CHANNEL_WEIGHT = 10


class MaskedGeneration(Lesson):
    """Yang et al.: from a third of its own cells, the student must paint the teacher's whole map."""

    def __init__(self, student: Output, teacher: Output, weight: float = AUTHORS_WEIGHT):
        super().__init__(student, teacher)
        self._weight = weight
        self.adapters = adapters(student.necks, teacher.necks)
        self.generators = nn.ModuleList(
            nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, width, 3, padding=1))
            for width in (maps.shape[1] for maps in teacher.necks)
        )

    def forward(self, student: Output, teacher: Output) -> Tensor:
        errors = []
        for adapt, generate, ours, theirs in zip(
            self.adapters, self.generators, student.necks, teacher.necks, strict=True
        ):
            shown = torch.rand_like(ours[:, :1]) >= _MASKED_SHARE
            errors.append((generate(adapt(ours) * shown) - theirs).square().sum())
        # The weights are for a sum over one picture of 640 px.
        return self._weight * torch.stack(errors).sum() * _CELLS_AT_640_PX / teacher.necks[0][:, 0].numel()


class ChannelWise(Lesson):
    """Shu et al.: each channel is a distribution over the positions, to be brought near the teacher's."""

    def __init__(self, student: Output, teacher: Output):
        super().__init__(student, teacher)
        self.adapters = adapters(student.necks, teacher.necks)

    def forward(self, student: Output, teacher: Output) -> Tensor:
        divergences = []
        for adapt, *pair in zip(self.adapters, student.necks, teacher.necks, strict=True):
            ours, theirs = (maps.flatten(2).log_softmax(2) for maps in (adapt(pair[0]), pair[1]))
            divergences.append((theirs.exp() * (theirs - ours)).sum(2).mean())
        return _CHANNEL_WEIGHT * torch.stack(divergences).sum()
