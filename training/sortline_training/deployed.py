"""A network as OpenVINO runs it fastest: folded, reading raw pixels, and with LDConv's points gathered."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sortline_service.vision.networks import Network
from sortline_service.vision.networks.layers import Conv
from sortline_service.vision.networks.ldconv import LdConv, Sampler


class Deployed(nn.Module):
    def __init__(self, network: Network):
        super().__init__()
        self.network = network.folded()
        self.network.stem.conv.weight /= 255  # so that the first convolution reads the pixels as they are
        if network.plan.channels == 1:
            self.network.add_module("stem", GreyStem(self.network.stem))
        for layer in list(self.network.modules()):
            if isinstance(layer, LdConv):
                layer.add_module("sampler", Gatherer(layer.sampler))

    def forward(self, pictures: Tensor) -> Tensor:
        rows: Tensor = self.network(pictures.permute(0, 3, 1, 2).float()).rows
        return rows


class GreyStem(nn.Module):
    """A convolution of stride 2 on one channel, with four neighbouring pixels taken as channels.

    The CPU multiplies 8-bit values four channels at a time, so it would waste three quarters of its work.
    Each step gives two neighbouring outputs. Neither regrouping moves a byte.
    """

    def __init__(self, stem: Conv):
        super().__init__()
        plain, self.act = stem.conv, stem.act
        count, _, size, _ = plain.weight.shape
        margin = (size - 1) // 2
        spread = torch.cat([functional.pad(plain.weight, (at, 12 - size - at)) for at in (4 - margin, 6 - margin)])
        self.conv = nn.Conv2d(4, 2 * count, (size, 3), (2, 1), (margin, 1))
        assert plain.bias is not None
        filters = spread.reshape(2 * count, size, 3, 4).permute(0, 3, 1, 2)
        self.conv.load_state_dict({"weight": filters, "bias": plain.bias.repeat(2)})

    def forward(self, x: Tensor) -> Tensor:
        _, _, height, width = map(int, x.shape)
        fours = x.permute(0, 2, 3, 1).reshape(1, height, width // 4, 4).permute(0, 3, 1, 2)
        pairs: Tensor = self.act(self.conv(fours))
        return pairs.permute(0, 2, 3, 1).reshape(1, height // 2, width // 2, -1).permute(0, 3, 1, 2)


class Gatherer(nn.Module):
    """Samples one picture as `grid_sample` does, by copying all channels of a pixel at once.

    OpenVINO's convolutions keep a pixel's channels together. Its GridSample wants them apart, and
    parting them takes longer than the sampling.
    """

    def __init__(self, sampler: Sampler):
        super().__init__()
        self.source = sampler

    def forward(self, x: Tensor) -> Tensor:
        _, channels, height, width = map(int, x.shape)
        places = self.source.places(x)
        across, down = places.reshape(-1, 2).t()
        across, down = across.clamp(0, width - 1), down.clamp(0, height - 1)
        left, top = across.floor().clamp(max=width - 2), down.floor().clamp(max=height - 2)
        pixels, first = x.permute(0, 2, 3, 1).reshape(-1, channels), (top * width + left).int()
        corners = [pixels.index_select(0, first + step) for step in (0, 1, width, width + 1)]
        upper, lower = (a + (b - a) * (across - left)[:, None] for a, b in (corners[:2], corners[2:]))
        sampled: Tensor = upper + (lower - upper) * (down - top)[:, None]
        return sampled.reshape(*map(int, places.shape[:3]), channels).permute(0, 3, 1, 2)
