"""YOLOv5 (the 6.0 layout) with a width of its own for every layer."""

import math

import torch
from torch import Tensor, nn

from sortline_service.vision.architecture import (
    ANCHORS,
    BOX,
    CONFIDENCE,
    STRIDES,
    STRIDES_PER_UNIT,
    TYPES,
    Architecture,
)
from sortline_service.vision.networks.layers import Bottleneck, Conv, Sppf, cell_by_cell, double
from sortline_service.vision.networks.network import Network, Output


class C3(nn.Module):
    def __init__(self, plan: Architecture, name: str, inputs: int, width: int, depth: int = 1, shortcut: bool = True):
        super().__init__()
        self.enter = Conv(plan, f"{name}.enter", inputs, width // 2)
        self.bypass = Conv(plan, f"{name}.bypass", inputs, width // 2)
        self.blocks = nn.Sequential()
        inner = self.enter.width
        for index in range(depth):
            block = Bottleneck(plan, f"{name}.blocks.{index}", inner, width // 2, shortcut, 1)
            self.blocks.append(block)
            inner = block.spread.width
        self.join = Conv(plan, f"{name}.join", inner + self.bypass.width, width)
        self.width = self.join.width

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.join(torch.cat([self.blocks(self.enter(x)), self.bypass(x)], 1))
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


class YoloV5(Network):
    def __init__(self, plan: Architecture):
        super().__init__(plan, stem_kernel=6)
        unit = self.unit
        self.down4 = Conv(plan, "down4", self.stem.width, 2 * unit, 3, 2)
        self.stage4 = None if plan.trimmed else C3(plan, "stage4", self.down4.width, 2 * unit)
        self.down8 = Conv(plan, "down8", (self.stage4 or self.down4).width, 4 * unit, 3, 2)
        self.stage8 = C3(plan, "stage8", self.down8.width, 4 * unit, depth=2)
        self.down16 = Conv(plan, "down16", self.stage8.width, 8 * unit, 3, 2)
        self.stage16 = C3(plan, "stage16", self.down16.width, 8 * unit, depth=3)
        self.down32 = Conv(plan, "down32", self.stage16.width, 16 * unit, 3, 2)
        self.stage32 = C3(plan, "stage32", self.down32.width, 16 * unit)
        self.pool = Sppf(plan, "pool", self.stage32.width, 16 * unit)

        self.side32 = Conv(plan, "side32", self.pool.width, 8 * unit)
        self.merge16 = C3(plan, "merge16", self.side32.width + self.stage16.width, 8 * unit, shortcut=False)
        self.columns = 5 + plan.type_count
        if plan.trimmed:  # each of its cells answers for four at stride 8
            self.heads = nn.ModuleList([self._head(self.merge16.width, STRIDES[0], 4)])
            return
        self.side16 = Conv(plan, "side16", self.merge16.width, 4 * unit)
        self.out8 = C3(plan, "out8", self.side16.width + self.stage8.width, 4 * unit, shortcut=False)
        self.back16 = Conv(plan, "back16", self.out8.width, 4 * unit, 3, 2)
        self.out16 = C3(plan, "out16", self.back16.width + self.side16.width, 8 * unit, shortcut=False)
        self.back32 = Conv(plan, "back32", self.out16.width, 8 * unit, 3, 2)
        self.out32 = C3(plan, "out32", self.back32.width + self.side32.width, 16 * unit, shortcut=False)

        self.anchors = Anchors() if plan.boxes_per_cell == 3 else None
        outs = zip((self.out8, self.out16, self.out32), STRIDES, strict=True)
        self.heads = nn.ModuleList(self._head(out.width, stride, plan.boxes_per_cell) for out, stride in outs)

    def _head(self, inputs: int, stride: int, boxes: int) -> nn.Conv2d:
        head = nn.Conv2d(inputs, boxes * self.columns, 1)
        bias = torch.zeros(boxes, self.columns)
        if self.plan.boxes_per_cell == 3:
            bias[:, TYPES] = math.log(0.6 / (self.plan.type_count - 0.99))
        else:
            bias[:, BOX] = 1
        bias[:, CONFIDENCE] = math.log(8 / (320 / stride) ** 2)  # few cells hold a part
        head.bias = nn.Parameter(bias.flatten())
        nn.init.normal_(head.weight, std=0.01)
        return head

    def forward(self, x: Tensor) -> Output:
        x = self.down4(self.stem(x))
        stage8 = self.stage8(self.down8(self.stage4(x) if self.stage4 else x))
        stage16 = self.stage16(self.down16(stage8))
        stage32 = self.pool(self.stage32(self.down32(stage16)))
        side32 = self.side32(stage32)
        merged = self.merge16(torch.cat([double(side32), stage16], 1))
        if self.plan.trimmed:
            fours = self.heads[0](merged).permute(0, 2, 3, 1)
            fine = fours.reshape(*fours.shape[:3], 2, -1).transpose(2, 3).reshape(x.shape[0], -1, self.columns)
            return Output(fine, [stage8, stage16, stage32], [merged])
        side16 = self.side16(merged)
        out8 = self.out8(torch.cat([double(side16), stage8], 1))
        out16 = self.out16(torch.cat([self.back16(out8), side16], 1))
        out32 = self.out32(torch.cat([self.back32(out16), side32], 1))
        maps = [head(out) for head, out in zip(self.heads, (out8, out16, out32), strict=True)]
        rows = [cell_by_cell(level, self.columns) for level in maps]
        if self.anchors:
            rows = [self.anchors(level, index) for index, level in enumerate(rows)]
        return Output(torch.cat(rows, 1), [stage8, stage16, stage32], [out8, out16, out32])
