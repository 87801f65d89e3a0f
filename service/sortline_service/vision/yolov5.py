"""YOLOv5 (the 6.0 layout) with a width of its own for every layer."""

import copy
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from sortline_service.vision.architecture import (
    ANCHORS,
    BOX,
    CONFIDENCE,
    STRIDES,
    STRIDES_PER_UNIT,
    TYPES,
    Architecture,
)


class Output(NamedTuple):
    rows: Tensor  # batch x boxes x (4 + 1 + types), the finest stride first
    stages: list[Tensor]  # the backbone's maps at each stride
    necks: list[Tensor]  # the maps that the head reads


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
    def __init__(self, plan: Architecture, name: str, inputs: int, width: int, shortcut: bool):
        super().__init__()
        self.mix = Conv(plan, f"{name}.mix", inputs, width)
        self.spread = Conv(plan, f"{name}.spread", self.mix.width, width, 3)
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.spread(self.mix(x))
        return x + out if self.shortcut else out


class C3(nn.Module):
    def __init__(self, plan: Architecture, name: str, inputs: int, width: int, depth: int = 1, shortcut: bool = True):
        super().__init__()
        self.enter = Conv(plan, f"{name}.enter", inputs, width // 2)
        self.bypass = Conv(plan, f"{name}.bypass", inputs, width // 2)
        self.blocks = nn.Sequential()
        inner = self.enter.width
        for index in range(depth):
            block = Bottleneck(plan, f"{name}.blocks.{index}", inner, width // 2, shortcut)
            self.blocks.append(block)
            inner = block.spread.width
        self.join = Conv(plan, f"{name}.join", inner + self.bypass.width, width)
        self.width = self.join.width

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.join(torch.cat([self.blocks(self.enter(x)), self.bypass(x)], 1))
        return out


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


class Anchors(nn.Module):
    """Restates the published head's boxes as distances to the sides, so that all rows decode alike."""

    def __init__(self) -> None:
        super().__init__()
        self.in_cells = nn.Buffer(torch.tensor(ANCHORS) / torch.tensor(STRIDES)[:, None, None], persistent=False)

    def forward(self, rows: Tensor, level: int) -> Tensor:
        cells = torch.unflatten(rows, 1, (-1, 3))
        shift, growth = (2 * cells[..., BOX].sigmoid()).chunk(2, -1)
        shift, half = shift - 1, growth * growth * self.in_cells[level] / 2
        sides = torch.cat([half - shift, half + shift], -1) / STRIDES_PER_UNIT
        return torch.cat([sides, cells[..., CONFIDENCE:]], -1).flatten(1, 2)


class YoloV5(nn.Module):
    """Takes pictures as batch x channels x height x width, from 0 to 1. Layers are named by stride."""

    def __init__(self, plan: Architecture):
        super().__init__()
        self.plan = plan
        unit = {"n": 16, "s": 32}[plan.size]
        self.stem = Conv(plan, "stem", plan.channels, unit, 6, 2)
        self.down4 = Conv(plan, "down4", self.stem.width, 2 * unit, 3, 2)
        self.stage4 = C3(plan, "stage4", self.down4.width, 2 * unit)
        self.down8 = Conv(plan, "down8", self.stage4.width, 4 * unit, 3, 2)
        self.stage8 = C3(plan, "stage8", self.down8.width, 4 * unit, depth=2)
        self.down16 = Conv(plan, "down16", self.stage8.width, 8 * unit, 3, 2)
        self.stage16 = C3(plan, "stage16", self.down16.width, 8 * unit, depth=3)
        self.down32 = Conv(plan, "down32", self.stage16.width, 16 * unit, 3, 2)
        self.stage32 = C3(plan, "stage32", self.down32.width, 16 * unit)
        self.pool = Sppf(plan, "pool", self.stage32.width, 16 * unit)

        self.side32 = Conv(plan, "side32", self.pool.width, 8 * unit)
        self.merge16 = C3(plan, "merge16", self.side32.width + self.stage16.width, 8 * unit, shortcut=False)
        self.side16 = Conv(plan, "side16", self.merge16.width, 4 * unit)
        self.out8 = C3(plan, "out8", self.side16.width + self.stage8.width, 4 * unit, shortcut=False)
        self.back16 = Conv(plan, "back16", self.out8.width, 4 * unit, 3, 2)
        self.out16 = C3(plan, "out16", self.back16.width + self.side16.width, 8 * unit, shortcut=False)
        self.back32 = Conv(plan, "back32", self.out16.width, 8 * unit, 3, 2)
        self.out32 = C3(plan, "out32", self.back32.width + self.side32.width, 16 * unit, shortcut=False)

        self.anchors = Anchors() if plan.boxes_per_cell == 3 else None
        self.columns = 5 + plan.type_count
        outs = (self.out8, self.out16, self.out32)
        self.heads = nn.ModuleList(self._head(out.width, stride) for out, stride in zip(outs, STRIDES, strict=True))

    def _head(self, inputs: int, stride: int) -> nn.Conv2d:
        head = nn.Conv2d(inputs, self.plan.boxes_per_cell * self.columns, 1)
        bias = torch.zeros(self.plan.boxes_per_cell, self.columns)
        if self.anchors:
            bias[:, TYPES] = math.log(0.6 / (self.plan.type_count - 0.99))
        else:
            bias[:, BOX] = 1
        bias[:, CONFIDENCE] = math.log(8 / (320 / stride) ** 2)  # few cells hold a part
        head.bias = nn.Parameter(bias.flatten())
        nn.init.normal_(head.weight, std=0.01)
        return head

    def forward(self, x: Tensor) -> Output:
        stage8 = self.stage8(self.down8(self.stage4(self.down4(self.stem(x)))))
        stage16 = self.stage16(self.down16(stage8))
        stage32 = self.pool(self.stage32(self.down32(stage16)))
        side32 = self.side32(stage32)
        side16 = self.side16(self.merge16(torch.cat([_double(side32), stage16], 1)))
        out8 = self.out8(torch.cat([_double(side16), stage8], 1))
        out16 = self.out16(torch.cat([self.back16(out8), side16], 1))
        out32 = self.out32(torch.cat([self.back32(out16), side32], 1))
        maps = [head(out) for head, out in zip(self.heads, (out8, out16, out32), strict=True)]
        rows = [level.permute(0, 2, 3, 1).reshape(x.shape[0], -1, self.columns) for level in maps]
        if self.anchors:
            rows = [self.anchors(level, index) for index, level in enumerate(rows)]
        return Output(torch.cat(rows, 1), [stage8, stage16, stage32], [out8, out16, out32])

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def folded(self) -> "YoloV5":
        """A frozen copy for inference, with each batch norm folded into its convolution."""
        network = copy.deepcopy(self).eval()
        for layer in network.modules():
            if isinstance(layer, Conv) and isinstance(layer.norm, nn.BatchNorm2d):
                layer.conv, layer.norm = fuse_conv_bn_eval(layer.conv, layer.norm), nn.Identity()
        return network.requires_grad_(False)


def as_input(pictures: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Prepared pictures (uint8, batch x height x width x channels) as a network takes them."""
    return pictures.permute(0, 3, 1, 2).to(dtype) / 255


def _double(x: Tensor) -> Tensor:
    out: Tensor = functional.interpolate(x, scale_factor=2.0, mode="nearest")
    return out
