"""What the teacher teaches: the magnet tile paper's spatial-attention and output losses."""

import torch
from torch import Tensor
from torch.nn import functional

from sortline_service.vision.architecture import BOX, CONFIDENCE, TYPES
from sortline_service.vision.yolov5 import Output

_ATTENTION_WEIGHT, _OUTPUT_WEIGHT = 4.0, 1.0


def distillation_loss(student: Output, teacher: Output) -> Tensor:
    stages = zip(student.stages, teacher.stages, strict=True)
    attention = torch.stack([spatial_attention_loss(ours, theirs) for ours, theirs in stages]).sum()
    return _ATTENTION_WEIGHT * attention + _OUTPUT_WEIGHT * output_loss(student.rows, teacher.rows)


def spatial_attention_loss(student: Tensor, teacher: Tensor) -> Tensor:
    """Mean squared difference between two maps of how alike each pair of positions is.

    Each position's features have unit length, which gives the loss a scale. There are no learnt
    projections, since zero weights would minimise it. The positions x positions maps are never
    built: |A'A - B'B|^2 = |AA'|^2 - 2|AB'|^2 + |BB'|^2.
    """
    a, b = (functional.normalize(maps.float().flatten(2), dim=1, eps=1e-3) for maps in (student, teacher))

    def energy(left: Tensor, right: Tensor) -> Tensor:
        return (left @ right.transpose(1, 2) / a.shape[2]).square().sum((1, 2))

    loss: Tensor = (energy(a, a) - 2 * energy(a, b) + energy(b, b)).mean()
    return loss


def output_loss(student: Tensor, teacher: Tensor) -> Tensor:
    """Squared error of confidence, type and box.

    Type and box count as much as the teacher is confident, since its background cells are untrained.
    """
    student, teacher = student.float(), teacher.float()
    weight = teacher[..., CONFIDENCE].sigmoid()
    confidence = (student[..., CONFIDENCE].sigmoid() - weight).square()
    type_ = (student[..., TYPES].softmax(-1) - teacher[..., TYPES].softmax(-1)).square().sum(-1)
    box = (student[..., BOX] - teacher[..., BOX]).square().sum(-1)
    return (confidence + weight * (type_ + box)).sum() / weight.sum().clamp(min=1)
