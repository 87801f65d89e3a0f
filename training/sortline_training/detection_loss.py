"""What the labels teach: task-aligned assignment (Feng et al., TOOD), then three losses."""

import torch
from torch import Tensor
from torch.nn import functional

from sortline_service.vision.architecture import BOX, CONFIDENCE, TYPES
from sortline_service.vision.grid import Grid, to_boxes

_CELLS_PER_PART = 10
_BOX_WEIGHT, _CONFIDENCE_WEIGHT, _TYPE_WEIGHT = 3.0, 0.7, 1.0


class DetectionLoss:
    def __init__(self, size: tuple[int, int], device: torch.device):
        self._centres, self._reaches = (torch.from_numpy(array).to(device) for array in Grid.of(*size))

    def __call__(self, rows: Tensor, labels: Tensor) -> Tensor:
        """`labels` is batch x parts x (type, x0, y0, x1, y1), padded with type -1."""
        boxes = to_boxes(rows[..., BOX], self._centres, self._reaches)
        part, quality = self._assign(rows, boxes, labels)
        picture, cell = quality.nonzero(as_tuple=True)
        wanted, weight = labels[picture, part[picture, cell]], quality[picture, cell]
        box = 1 - overlap(boxes[picture, cell], wanted[:, 1:], generalised=True)
        type_ = functional.cross_entropy(rows[picture, cell, TYPES], wanted[:, 0].long(), reduction="none")
        confidence = functional.binary_cross_entropy_with_logits(rows[..., CONFIDENCE], quality, reduction="sum")
        total = ((_BOX_WEIGHT * box + _TYPE_WEIGHT * type_) * weight).sum() + _CONFIDENCE_WEIGHT * confidence
        loss: Tensor = total / weight.sum().clamp(min=1)
        return loss

    @torch.no_grad()
    def _assign(self, rows: Tensor, boxes: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """For each cell, the part that it answers for, and the confidence that it should have."""
        truth = labels[:, :, None, 1:]  # against cells in the third dimension
        centres = self._centres[:, :2]
        # A part thinner than a cell may hold no cell's centre, so its nearest cells count as inside.
        half = ((truth[..., 2:] - truth[..., :2]) / 2).clamp(min=4.5)
        inside = ((centres - (truth[..., :2] + truth[..., 2:]) / 2).abs() < half).all(-1) & (labels[..., :1] >= 0)
        iou = overlap(boxes[:, None], truth) * inside
        scores = rows[..., TYPES].softmax(-1) * rows[..., CONFIDENCE, None].sigmoid()
        own_type = labels[..., :1].long().clamp(min=0).expand(-1, -1, rows.shape[1])
        fit = scores.transpose(1, 2).gather(1, own_type).sqrt() * iou**6
        best = fit.topk(_CELLS_PER_PART, dim=2).indices
        chosen = torch.zeros_like(inside).scatter_(2, best, True) & inside
        part = (iou * chosen).max(1).indices  # a cell that two parts want goes to the better overlap
        chosen &= part[:, None] == torch.arange(labels.shape[1], device=labels.device)[:, None]
        fit, iou = fit * chosen, iou * chosen
        quality = fit / fit.amax(2, keepdim=True).clamp(min=1e-30) * iou.amax(2, keepdim=True)
        return part, quality.amax(1)


def overlap(one: Tensor, other: Tensor, *, generalised: bool = False) -> Tensor:
    """IoU of boxes that broadcast against each other, or GIoU."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        sides = (high - low).clamp(min=0)
        return sides[..., 0] * sides[..., 1]

    (low_a, high_a), (low_b, high_b) = one.chunk(2, -1), other.chunk(2, -1)
    shared = area(low_a.maximum(low_b), high_a.minimum(high_b))
    union = area(low_a, high_a) + area(low_b, high_b) - shared + 1e-6
    if not generalised:
        return shared / union
    hull = area(low_a.minimum(low_b), high_a.maximum(high_b)) + 1e-6
    return shared / union - (hull - union) / hull
