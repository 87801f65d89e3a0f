"""Linear deformable convolution (Zhang et al.): its weights grow with the number of points, not with a side squared."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sortline_service.vision.architecture import Architecture
from sortline_service.vision.networks.layers import Conv


def pattern(points: int) -> list[tuple[int, int]]:
    """The points' x and y before any shift: rows of a near square, the last one perhaps short."""
    side = round(math.sqrt(points))
    return [(index % side, index // side) for index in range(points)]


class Sampler(nn.Module):
    """Reads the input at a few points for each cell of the output, each shifted by a learnt offset.

    A cell's points lie side by side in the result. A point beyond the border reads the border.
    """

    def __init__(self, inputs: int, points: int, stride: int):
        super().__init__()
        self.points, self.stride = points, stride
        self.offsets = nn.Conv2d(inputs, 2 * points, 3, stride, 1)  # x and y of each point, in input pixels
        for parameter in self.offsets.parameters():
            nn.init.zeros_(parameter)
        self._homes: dict[object, tuple[Tensor, Tensor]] = {}

    def forward(self, x: Tensor) -> Tensor:
        grid = (self.places(x) + 0.5) * self._home(x)[1] - 1
        return functional.grid_sample(x.float(), grid, padding_mode="border", align_corners=False).to(x.dtype)

    def places(self, x: Tensor) -> Tensor:
        """Batch x rows x (columns x points) x (x, y). Half precision could not tell a tenth of a pixel."""
        homes = self._home(x)[0]
        shifts: Tensor = self.offsets(x).permute(0, 2, 3, 1).float()
        return homes + shifts.reshape(-1, *homes.shape)

    def _home(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The unshifted points, and the size of a pixel on grid_sample's scale from -1 to 1."""
        height, width = map(int, x.shape[2:])
        if (key := (height, width, x.device)) not in self._homes:
            axes = (torch.arange(0, side, self.stride) for side in (width, height))
            cells = torch.stack(torch.meshgrid(*axes, indexing="xy"), -1)
            homes = (cells[:, :, None] + torch.tensor(pattern(self.points))).flatten(1, 2).float()
            self._homes[key] = homes.to(x.device), (2 / torch.tensor([width, height])).to(x.device)
        return self._homes[key]


class LdConv(Conv):
    def __init__(self, plan: Architecture, name: str, inputs: int, width: int, stride: int):
        super().__init__(plan, name, inputs, width)
        self.sampler = Sampler(inputs, plan.sample_points, stride)
        kernel = (1, plan.sample_points)
        self.conv = nn.Conv2d(inputs, self.width, kernel, stride=kernel, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(self.sampler(x))
