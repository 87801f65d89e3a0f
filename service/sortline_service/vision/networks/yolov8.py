"""YOLOv8 with a width of its own for every layer, and with the two additions of LKD-YOLOv8."""

import math

import torch
from torch import Tensor, nn

from sortline_service.vision.architecture import STRIDES, STRIDES_PER_UNIT, Architecture
from sortline_service.vision.networks.attention import CoordinateAttention
from sortline_service.vision.networks.layers import Bottleneck, Conv, Sppf, cell_by_cell, double
from sortline_service.vision.networks.ldconv import LdConv
from sortline_service.vision.networks.network import Network, Output

BINS = 16  # a side lies 0 to 15 cells from the cell's centre


class C2f(nn.Module):
    """Two convolutions stand for the published one and its split, which could not be pruned."""

    def __init__(self, plan: Architecture, name: str, inputs: int, width: int, depth: int = 1, backbone: bool = True):
        super().__init__()
        self.bypass = Conv(plan, f"{name}.bypass", inputs, width // 2)
        self.enter = Conv(plan, f"{name}.enter", inputs, width // 2)
        self.blocks = nn.ModuleList()
        widths = [self.bypass.width, self.enter.width]
        for index in range(depth):
            block = Bottleneck(plan, f"{name}.blocks.{index}", widths[-1], width // 2, backbone, 3)
            self.blocks.append(block)
            widths.append(block.spread.width)
        self.join = Conv(plan, f"{name}.join", sum(widths), width)
        self.width = self.join.width
        self.attention = CoordinateAttention(self.width, width) if backbone and plan.attention else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.bypass(x), self.enter(x)]
        for block in self.blocks:
            maps.append(block(maps[-1]))
        out: Tensor = self.attention(self.join(torch.cat(maps, 1)))
        return out


class Tower(nn.Module):
    """The layers that one branch of the head has to itself."""

    def __init__(self, plan: Architecture, name: str, inputs: int, width: int):
        super().__init__()
        self.first = Conv(plan, f"{name}.first", inputs, width, 3)
        self.second = Conv(plan, f"{name}.second", self.first.width, width, 3)
        self.width = self.second.width

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.second(self.first(x))
        return out


class Head(nn.Module):
    """Restates the bins as distances, and the best type's score as the confidence, so that all rows decode alike."""

    def __init__(self, plan: Architecture, box_widths: list[int], type_widths: list[int]):
        super().__init__()
        self._type_count = plan.type_count
        self.boxes = nn.ModuleList(_last(width, 4 * BINS, 1) for width in box_widths)
        self.types = nn.ModuleList(
            _last(width, plan.type_count, math.log(5 / plan.type_count / (320 / stride) ** 2))  # few cells hold a part
            for width, stride in zip(type_widths, STRIDES, strict=True)
        )
        # Fixed, but the published counts include them.
        self.distances = nn.Parameter(torch.arange(BINS) / STRIDES_PER_UNIT, requires_grad=False)

    def forward(self, box_maps: list[Tensor], type_maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        bins = torch.unflatten(_rows(self.boxes, box_maps, 4 * BINS), 2, (4, BINS))
        types = _rows(self.types, type_maps, self._type_count)
        sides = (bins.softmax(3) * self.distances).sum(3)
        return torch.cat([sides, types.amax(2, keepdim=True), types], 2), bins


class YoloV8(Network):
    def __init__(self, plan: Architecture):
        super().__init__(plan, stem_kernel=3)
        unit, in_backbone, in_neck = self.unit, plan.deformed != "none", plan.deformed == "all"

        def halving(name: str, inputs: int, width: int, deformed: bool) -> Conv:
            return LdConv(plan, name, inputs, width, 2) if deformed else Conv(plan, name, inputs, width, 3, 2)

        self.down4 = halving("down4", self.stem.width, 2 * unit, in_backbone)
        self.stage4 = C2f(plan, "stage4", self.down4.width, 2 * unit)
        self.down8 = halving("down8", self.stage4.width, 4 * unit, in_backbone)
        self.stage8 = C2f(plan, "stage8", self.down8.width, 4 * unit, depth=2)
        self.down16 = halving("down16", self.stage8.width, 8 * unit, in_backbone)
        self.stage16 = C2f(plan, "stage16", self.down16.width, 8 * unit, depth=2)
        self.down32 = halving("down32", self.stage16.width, 16 * unit, in_backbone)
        self.stage32 = C2f(plan, "stage32", self.down32.width, 16 * unit)
        self.pool = Sppf(plan, "pool", self.stage32.width, 16 * unit)

        self.merge16 = C2f(plan, "merge16", self.pool.width + self.stage16.width, 8 * unit, backbone=False)
        self.out8 = C2f(plan, "out8", self.merge16.width + self.stage8.width, 4 * unit, backbone=False)
        self.back16 = halving("back16", self.out8.width, 4 * unit, in_neck)
        self.out16 = C2f(plan, "out16", self.back16.width + self.merge16.width, 8 * unit, backbone=False)
        self.back32 = halving("back32", self.out16.width, 8 * unit, in_neck)
        self.out32 = C2f(plan, "out32", self.back32.width + self.pool.width, 16 * unit, backbone=False)

        def towers(name: str, width: int) -> list[Tower]:
            outs = (self.out8, self.out16, self.out32)
            return [Tower(plan, f"{name}.{level}", out.width, width) for level, out in enumerate(outs)]

        boxes, types = towers("box_towers", 4 * BINS), towers("type_towers", max(4 * unit, min(plan.type_count, 100)))
        self.box_towers, self.type_towers = nn.ModuleList(boxes), nn.ModuleList(types)
        self.heads = Head(plan, [tower.width for tower in boxes], [tower.width for tower in types])

    def forward(self, x: Tensor) -> Output:
        stage8 = self.stage8(self.down8(self.stage4(self.down4(self.stem(x)))))
        stage16 = self.stage16(self.down16(stage8))
        stage32 = self.pool(self.stage32(self.down32(stage16)))
        merge16 = self.merge16(torch.cat([double(stage32), stage16], 1))
        out8 = self.out8(torch.cat([double(merge16), stage8], 1))
        out16 = self.out16(torch.cat([self.back16(out8), merge16], 1))
        necks = [out8, out16, self.out32(torch.cat([self.back32(out16), stage32], 1))]
        rows, bins = self.heads(_each(self.box_towers, necks), _each(self.type_towers, necks))
        return Output(rows, [stage8, stage16, stage32], necks, bins)


def _last(inputs: int, outputs: int, bias: float) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, 1)
    layer.bias = nn.Parameter(torch.full([outputs], float(bias)))
    return layer


def _each(layers: nn.ModuleList, maps: list[Tensor]) -> list[Tensor]:
    return [layer(level) for layer, level in zip(layers, maps, strict=True)]


def _rows(layers: nn.ModuleList, maps: list[Tensor], columns: int) -> Tensor:
    return torch.cat([cell_by_cell(level, columns) for level in _each(layers, maps)], 1)
