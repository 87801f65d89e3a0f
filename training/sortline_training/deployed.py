"""A network as OpenVINO runs it fastest: folded, reading raw pixels, and with LDConv's points gathered."""

from torch import Tensor, nn

from sortline_service.vision.networks import Network
from sortline_service.vision.networks.ldconv import LdConv, Sampler


class Deployed(nn.Module):
    def __init__(self, network: Network):
        super().__init__()
        self.network = network.folded()
        self.network.stem.conv.weight /= 255  # so that the first convolution reads the pixels as they are
        for layer in list(self.network.modules()):
            if isinstance(layer, LdConv):
                layer.add_module("sampler", Gatherer(layer.sampler))

    def forward(self, pictures: Tensor) -> Tensor:
        rows: Tensor = self.network(pictures.permute(0, 3, 1, 2).float()).rows
        return rows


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
