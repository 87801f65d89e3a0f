"""The loss of the head without anchors: task-aligned assignment (Feng et al., TOOD), then three losses."""

import torch
from torch import Tensor
from torch.nn import functional

from sortline_service.vision.architecture import BOX, CONFIDENCE, TYPES
from sortline_service.vision.grid import Grid, to_boxes
from sortline_training.losses.overlap import generalised_iou, iou

_CELLS_PER_PART = 10
_BOX_WEIGHT, _CONFIDENCE_WEIGHT, _TYPE_WEIGHT = 3.0, 1.0, 2.5


class AlignedLoss:
    def __init__(self, size: tuple[int, int], device: torch.device):
        self._centres, self._reaches = (torch.from_numpy(array).to(device) for array in Grid.of(*size))

    def __call__(self, rows: Tensor, labels: Tensor) -> Tensor:
        """`labels` is batch x parts x (type, x0, y0, x1, y1), padded with type -1."""
        boxes = to_boxes(rows[..., BOX], self._centres, self._reaches)
        part, quality = self._assign(rows, boxes, labels)
        picture, cell = quality.nonzero(as_tuple=True)
        wanted, weight = labels[picture, part[picture, cell]], quality[picture, cell]
        box = 1 - generalised_iou(boxes[picture, cell], wanted[:, 1:])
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
        overlap = iou(boxes[:, None], truth) * inside
        scores = rows[..., TYPES].softmax(-1) * rows[..., CONFIDENCE, None].sigmoid()
        own_type = labels[..., :1].long().clamp(min=0).expand(-1, -1, rows.shape[1])
        fit = scores.transpose(1, 2).gather(1, own_type).sqrt() * overlap**6
        best = fit.topk(_CELLS_PER_PART, dim=2).indices
        chosen = torch.zeros_like(inside).scatter_(2, best, True) & inside
        part = (overlap * chosen).max(1).indices  # a cell that two parts want goes to the better overlap
        chosen &= part[:, None] == torch.arange(labels.shape[1], device=labels.device)[:, None]
        fit, overlap = fit * chosen, overlap * chosen
        quality = fit / fit.amax(2, keepdim=True).clamp(min=1e-30) * overlap.amax(2, keepdim=True)
        return part, quality.amax(1)
