"""A second, shorter way from the backbone to the type, used only in training.

What tells look-alikes apart is often a small detail at a part's rim, many layers away from the
cell that names the part. Here any cell in the box can speak for a type, so the early layers
learn to see the detail, and the head then finds it there.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from sortline_service.vision.architecture import STRIDES

_LOUDEST = 20  # keeps exp() finite


class PooledTypes(nn.Module):
    def __init__(self, widths: Sequence[int], type_count: int):
        super().__init__()
        self.voices = nn.ModuleList(
            nn.Sequential(nn.BatchNorm2d(width), nn.Conv2d(width, type_count, 1)) for width in widths
        )

    def forward(self, stages: Sequence[Tensor], labels: Tensor) -> Tensor:
        """`labels` is batch x parts x (type, x0, y0, x1, y1), padded with type -1."""
        types = labels[..., 0].long().flatten()
        logits = total = labels.new_zeros(())
        # The deepest stage is judged alone, then with each earlier one, so the detail climbs stage by stage.
        for voice, maps, stride in reversed(list(zip(self.voices, stages, STRIDES, strict=True))):
            across = _cover(labels[..., 1] / stride, labels[..., 3] / stride, maps.shape[3])
            down = _cover(labels[..., 2] / stride, labels[..., 4] / stride, maps.shape[2])
            shares = functional.normalize((down[..., None] * across[:, :, None]).flatten(2) + 1e-9, p=1, dim=2)
            logits = logits + (shares @ voice(maps).clamp(-_LOUDEST, _LOUDEST).exp().flatten(2).mT).log()
            total = total + functional.cross_entropy(logits.flatten(0, 1), types, ignore_index=-1, reduction="sum")
        return total / (types >= 0).sum().clamp(min=1)


def _cover(low: Tensor, high: Tensor, cells: int) -> Tensor:
    """How much of each cell lies between the two edges."""
    starts = torch.arange(cells, device=low.device)
    return (high[..., None].minimum(starts + 1) - low[..., None].maximum(starts)).clamp(min=0)
