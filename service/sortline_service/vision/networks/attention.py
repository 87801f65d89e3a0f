"""Coordinate attention (Hou et al.): each channel is weighted once for its row and once for its column."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d


class CoordinateAttention(nn.Module):
    def __init__(self, inputs: int, published_width: int):
        """The hidden width follows the published one, so that pruning leaves it alone."""
        super().__init__()
        hidden = max(8, published_width // 32)
        self.squeeze = nn.Conv2d(inputs, hidden, 1)
        self.norm = nn.BatchNorm2d(hidden, eps=1e-3, momentum=0.03)
        self.act = nn.Hardswish()
        self.rows, self.columns = nn.Conv2d(hidden, inputs, 1), nn.Conv2d(hidden, inputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        height, width = map(int, x.shape[2:])
        # OpenVINO pools seven times as fast as it takes a mean.
        means = torch.cat([avg_pool2d(x, (1, width)), avg_pool2d(x, (height, 1)).transpose(2, 3)], 2)
        rows, columns = self.act(self.norm(self.squeeze(means))).split([height, width], 2)
        out: Tensor = x * self.rows(rows).sigmoid() * self.columns(columns.transpose(2, 3)).sigmoid()
        return out
