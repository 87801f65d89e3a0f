"""YOLOv8's own loss: complete IoU, a yes or no for each type, and distribution focal loss (Li et al.) on the bins."""

import torch
from torch import Tensor
from torch.nn import functional

from sortline_service.vision.architecture import BOX, STRIDES_PER_UNIT, TYPES
from sortline_service.vision.grid import Grid, to_boxes
from sortline_service.vision.networks import Output
from sortline_training.losses.assignment import assign
from sortline_training.losses.overlap import complete_iou

_BOX_WEIGHT, _TYPE_WEIGHT, _BIN_WEIGHT = 7.5, 0.5, 1.5


class BinnedLoss:
    def __init__(self, size: tuple[int, int], device: torch.device):
        self._centres, self._reaches = (torch.from_numpy(array).to(device) for array in Grid.of(*size))

    def __call__(self, output: Output, labels: Tensor) -> Tensor:
        assert output.bins is not None
        types, boxes = output.rows[..., TYPES], to_boxes(output.rows[..., BOX], self._centres, self._reaches)
        picture, cell, wanted, weight = assign(types.sigmoid(), boxes, self._centres, labels)
        box = 1 - complete_iou(boxes[picture, cell], wanted[:, 1:])
        distances = (wanted[:, 1:] - self._centres[cell]) / self._reaches[cell] * STRIDES_PER_UNIT
        bins = distribution_loss(output.bins[picture, cell].float(), distances).mean(1)
        quality = torch.zeros_like(types).index_put_((picture, cell, wanted[:, 0].long()), weight)
        type_ = functional.binary_cross_entropy_with_logits(types, quality, reduction="sum")
        total = ((_BOX_WEIGHT * box + _BIN_WEIGHT * bins) * weight).sum() + _TYPE_WEIGHT * type_
        loss: Tensor = total / weight.sum().clamp(min=1)
        return loss


def distribution_loss(logits: Tensor, distances: Tensor) -> Tensor:
    """Cross entropy with the two bins on either side of each distance, the nearer one counting more."""
    bins = torch.arange(logits.shape[-1], device=logits.device)
    shares = (1 - (distances.clamp(0, len(bins) - 1)[..., None] - bins).abs()).clamp(min=0)
    return -(shares * logits.log_softmax(-1)).sum(-1)
