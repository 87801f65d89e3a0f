"""What every network takes and gives."""

import copy
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from sortline_service.vision.architecture import Architecture
from sortline_service.vision.networks.layers import Conv


class Output(NamedTuple):
    rows: Tensor  # batch x boxes x (4 + 1 + types), the finest stride first
    stages: list[Tensor]  # the backbone's maps at each stride
    necks: list[Tensor]  # the maps that the head reads
    bins: Tensor | None = None  # YOLOv8's logits for each side's distance: batch x boxes x 4 x bins


class Network(nn.Module):
    """Takes pictures as batch x channels x height x width, from 0 to 1. Layers are named by stride."""

    def __init__(self, plan: Architecture, stem_kernel: int):
        super().__init__()
        self.plan = plan
        self.unit = {"n": 16, "s": 32}[plan.size]
        self.stem = Conv(plan, "stem", plan.channels, self.unit, stem_kernel, 2)

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    def folded(self) -> Self:
        """A frozen copy for inference, with each batch norm folded into its convolution."""
        network = copy.deepcopy(self).eval()
        for layer in network.modules():
            if isinstance(layer, Conv) and isinstance(layer.norm, nn.BatchNorm2d):
                layer.conv, layer.norm = fuse_conv_bn_eval(layer.conv, layer.norm), nn.Identity()
        return network.requires_grad_(False)


def as_input(pictures: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Prepared pictures (uint8, batch x height x width x channels) as a network takes them."""
    return pictures.permute(0, 3, 1, 2).to(dtype) / 255
