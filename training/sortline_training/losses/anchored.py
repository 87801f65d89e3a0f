"""YOLOv5's own loss, for its head with anchors."""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, one_hot

from sortline_service.vision.architecture import ANCHORS, BOX, CONFIDENCE, STRIDES, TYPES
from sortline_service.vision.grid import Grid, to_boxes
from sortline_service.vision.networks import Output
from sortline_training.losses.overlap import complete_iou

_WIDEST_RATIO = 4  # between a part's side and its anchor's
_LEVEL_WEIGHTS = (4.0, 1.0, 0.4)
_BOX_WEIGHT, _CONFIDENCE_WEIGHT, _TYPE_WEIGHT = 0.05, 1.0, 0.5  # for 640 px and 80 types


class AnchoredLoss:
    def __init__(self, size: tuple[int, int], device: torch.device):
        self._centres, self._reaches = (torch.from_numpy(array).to(device) for array in Grid.of(*size, 3))
        self._counts = [3 * (size[0] // stride) * (size[1] // stride) for stride in STRIDES]
        self._anchors = torch.tensor(ANCHORS, device=device)
        self._confidence_weight = _CONFIDENCE_WEIGHT * (max(size) / 640) ** 2

    def __call__(self, output: Output, labels: Tensor) -> Tensor:
        """`labels` is batch x parts x (type, x0, y0, x1, y1), padded with type -1."""
        rows = output.rows
        boxes = to_boxes(rows[..., BOX], self._centres, self._reaches)
        levels = zip(*(torch.split(array, self._counts, -2) for array in (rows, boxes, self._centres)), strict=True)
        losses = [self._level(level, own, boxes, centres, labels) for level, (own, boxes, centres) in enumerate(levels)]
        return torch.stack(losses).sum() * len(rows)

    def _level(self, level: int, rows: Tensor, boxes: Tensor, centres: Tensor, labels: Tensor) -> Tensor:
        truth = labels[:, :, None, 1:]
        ratio = (truth[..., 2:] - truth[..., :2]) / self._anchors[level].repeat(len(centres) // 3, 1)
        # The cell that holds the part's centre, and the nearer neighbour in x and in y.
        cells_away = ((truth[..., :2] + truth[..., 2:]) / 2 - centres[:, :2]).abs() / STRIDES[level]
        near = (cells_away.amin(-1) <= 0.5) & (cells_away.amax(-1) < 1)
        fits = ratio.maximum(1 / ratio).amax(-1) < _WIDEST_RATIO
        picture, part, row = (near & fits & (labels[..., :1] >= 0)).nonzero(as_tuple=True)
        wanted, types = labels[picture, part], rows[picture, row, TYPES]
        overlap = complete_iou(boxes[picture, row], wanted[:, 1:])
        confidence = torch.zeros_like(rows[..., CONFIDENCE])
        confidence[picture, row] = overlap.detach().clamp(min=0)
        loss = binary_cross_entropy_with_logits(rows[..., CONFIDENCE], confidence)
        loss = self._confidence_weight * _LEVEL_WEIGHTS[level] * loss
        if len(wanted):
            type_ = binary_cross_entropy_with_logits(types, one_hot(wanted[:, 0].long(), types.shape[1]).float())
            loss = loss + _BOX_WEIGHT * (1 - overlap).mean() + _TYPE_WEIGHT * types.shape[1] / 80 * type_
        return loss
