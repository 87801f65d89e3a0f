"""Task-aligned assignment (Feng et al., TOOD): a part goes to the cells that both name it and frame it best."""

import torch
from torch import Tensor

from sortline_training.losses.overlap import iou

_CELLS_PER_PART = 10


@torch.no_grad()
def assign(scores: Tensor, boxes: Tensor, centres: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For each cell that answers for a part: its picture, its index, that part's label, and the score it should have.

    `scores` is batch x cells x types, and `labels` batch x parts x (type, x0, y0, x1, y1), padded with type -1.
    """
    truth = labels[:, :, None, 1:]  # against cells in the third dimension
    # A part thinner than a cell may hold no cell's centre, so its nearest cells count as inside.
    half = ((truth[..., 2:] - truth[..., :2]) / 2).clamp(min=4.5)
    inside = ((centres[:, :2] - (truth[..., :2] + truth[..., 2:]) / 2).abs() < half).all(-1) & (labels[..., :1] >= 0)
    overlap = iou(boxes[:, None], truth) * inside
    own_type = labels[..., :1].long().clamp(min=0).expand(-1, -1, scores.shape[1])
    fit = scores.transpose(1, 2).gather(1, own_type).sqrt() * overlap**6
    best = fit.topk(_CELLS_PER_PART, dim=2).indices
    chosen = torch.zeros_like(inside).scatter_(2, best, True) & inside
    part = (overlap * chosen).max(1).indices  # a cell that two parts want goes to the better overlap
    chosen &= part[:, None] == torch.arange(labels.shape[1], device=labels.device)[:, None]
    fit, overlap = fit * chosen, overlap * chosen
    quality = (fit / fit.amax(2, keepdim=True).clamp(min=1e-30) * overlap.amax(2, keepdim=True)).amax(1)
    picture, cell = quality.nonzero(as_tuple=True)
    return picture, cell, labels[picture, part[picture, cell]], quality[picture, cell]
