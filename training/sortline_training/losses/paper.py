"""The magnet tile paper's lessons: spatial attention at the backbone's stages, and three output losses."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from sortline_service.vision.architecture import BOX, CONFIDENCE, STRIDES, TYPES
from sortline_service.vision.grid import Grid, to_boxes
from sortline_service.vision.networks import Output
from sortline_training.losses.lesson import Lesson

OUTPUT_TERMS = ("class", "confidence", "box")
_ATTENTION_WEIGHT = 4.0


class SpatialAttention(Lesson):
    """Mean squared difference between two maps of how alike each pair of positions is.

    Each position's features have unit length, which gives the loss a scale. There are no learnt
    projections, since zero weights would minimise it. The positions x positions maps are never
    built: |A'A - B'B|^2 = |AA'|^2 - 2|AB'|^2 + |BB'|^2.
    """

    def __init__(self, student: Output, teacher: Output, stages: int = 3):
        super().__init__(student, teacher)
        self._stages = stages

    def forward(self, student: Output, teacher: Output) -> Tensor:
        losses = []
        for pair in zip(student.stages[: self._stages], teacher.stages, strict=False):
            a, b = (functional.normalize(maps.flatten(2), dim=1, eps=1e-3) for maps in pair)
            losses.append((_energy(a, a) - 2 * _energy(a, b) + _energy(b, b)).mean())
        return _ATTENTION_WEIGHT * torch.stack(losses).sum()


def _energy(left: Tensor, right: Tensor) -> Tensor:
    return (left @ right.transpose(1, 2) / left.shape[2]).square().sum((1, 2))


class Outputs(Lesson):
    """Squared error of class, confidence and box.

    Class and box count as much as the teacher is confident, since its background cells are untrained.
    """

    def __init__(self, student: Output, teacher: Output, terms: Sequence[str] = OUTPUT_TERMS):
        super().__init__(student, teacher)
        self._terms = terms

    def forward(self, student: Output, teacher: Output) -> Tensor:
        ours = student.rows
        theirs = teacher.rows if teacher.rows.shape == ours.shape else on_finest_cells(teacher)
        weight = theirs[..., CONFIDENCE].sigmoid()
        errors = {
            "class": weight * (ours[..., TYPES].softmax(-1) - theirs[..., TYPES].softmax(-1)).square().sum(-1),
            "confidence": (ours[..., CONFIDENCE].sigmoid() - weight).square(),
            "box": weight * (ours[..., BOX] - theirs[..., BOX]).square().sum(-1),
        }
        return torch.stack([errors[term].sum() for term in self._terms]).sum() / weight.sum().clamp(min=1)


def on_finest_cells(output: Output) -> Tensor:
    """For a trimmed student. Each cell at stride 8 gets the most confident of the three rows that cover it."""
    height, width = output.stages[0].shape[2:]
    grid = Grid.of(width * STRIDES[0], height * STRIDES[0])
    centres, reaches = (torch.from_numpy(array).to(output.rows.device) for array in grid)
    rows = torch.cat([to_boxes(output.rows[..., BOX], centres, reaches), output.rows[..., CONFIDENCE:]], -1)
    levels = torch.split(rows, [maps[0, 0].numel() for maps in output.stages], 1)
    maps = (torch.unflatten(level.mT, 2, like.shape[2:]) for level, like in zip(levels, output.stages, strict=True))
    rivals = torch.stack([functional.interpolate(level, (height, width)).flatten(2).mT for level in maps])
    best = rivals.take_along_dim(rivals[..., CONFIDENCE, None].argmax(0, keepdim=True), 0)[0]
    sides = (best[..., BOX] - centres[: height * width]) / reaches[: height * width]
    return torch.cat([sides, best[..., CONFIDENCE:]], -1)
