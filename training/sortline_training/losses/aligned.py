"""The loss of YOLOv5's head without anchors: box, type and confidence."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from sortline_service.vision.architecture import BOX, CONFIDENCE, STRIDES, TYPES
from sortline_service.vision.grid import Grid, to_boxes
from sortline_service.vision.networks import Output
from sortline_training.losses.assignment import assign
from sortline_training.losses.overlap import generalised_iou

_BOX_WEIGHT, _CONFIDENCE_WEIGHT, _TYPE_WEIGHT = 3.0, 1.0, 2.5


class AlignedLoss:
    def __init__(self, size: tuple[int, int], device: torch.device, strides: Sequence[int] = STRIDES):
        self._centres, self._reaches = (torch.from_numpy(array).to(device) for array in Grid.of(*size, 1, strides))

    def __call__(self, output: Output, labels: Tensor) -> Tensor:
        rows = output.rows
        boxes = to_boxes(rows[..., BOX], self._centres, self._reaches)
        scores = rows[..., TYPES].softmax(-1) * rows[..., CONFIDENCE, None].sigmoid()
        picture, cell, wanted, weight = assign(scores, boxes, self._centres, labels)
        box = 1 - generalised_iou(boxes[picture, cell], wanted[:, 1:])
        type_ = functional.cross_entropy(rows[picture, cell, TYPES], wanted[:, 0].long(), reduction="none")
        quality = torch.zeros_like(rows[..., CONFIDENCE]).index_put_((picture, cell), weight)
        confidence = functional.binary_cross_entropy_with_logits(rows[..., CONFIDENCE], quality, reduction="sum")
        total = ((_BOX_WEIGHT * box + _TYPE_WEIGHT * type_) * weight).sum() + _CONFIDENCE_WEIGHT * confidence
        loss: Tensor = total / weight.sum().clamp(min=1)
        return loss
