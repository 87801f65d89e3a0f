"""The layers that YOLOv5 and YOLOv8 share. Each looks its width up by name, so that it can be pruned."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sortline_service.vision.architecture import Architecture


class Conv(nn.Module):
    def __init__(self, plan: Architecture, name: str, inputs: int, width: int, kernel: int = 1, stride: int = 1):
        super().__init__()
        self.width = plan.widths.get(name, width)
        self.conv = nn.Conv2d(inputs, self.width, kernel, stride, (kernel - 1) // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(self.width, eps=1e-3, momentum=0.03)
        self.act = nn.ReLU(inplace=True) if plan.activation == "relu" else nn.SiLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.act(self.norm(self.conv(x)))
        return out


class Bottleneck(nn.Module):
    def __init__(self, plan: Architecture, name: str, inputs: int, width: int, shortcut: bool, first_kernel: int):
        super().__init__()
        self.mix = Conv(plan, f"{name}.mix", inputs, width, first_kernel)
        self.spread = Conv(plan, f"{name}.spread", self.mix.width, width, 3)
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.spread(self.mix(x))
        return x + out if self.shortcut else out


class Sppf(nn.Module):
    def __init__(self, plan: Architecture, name: str, inputs: int, width: int):
        super().__init__()
        self.enter = Conv(plan, f"{name}.enter", inputs, width // 2)
        self.join = Conv(plan, f"{name}.join", 4 * self.enter.width, width)
        self.width = self.join.width

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.enter(x)]
        for _ in range(3):
            maps.append(functional.max_pool2d(maps[-1], 5, 1, 2))
        out: Tensor = self.join(torch.cat(maps, 1))
        return out


def double(x: Tensor) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):  # which would turn a mere copy into float32
        out: Tensor = functional.interpolate(x, scale_factor=2.0, mode="nearest")
    return out


def cell_by_cell(maps: Tensor, columns: int) -> Tensor:
    """A head's maps as batch x boxes x columns."""
    return maps.permute(0, 2, 3, 1).reshape(maps.shape[0], -1, columns)
