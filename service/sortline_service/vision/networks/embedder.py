"""The identity check's network: a crop of one part in, a direction out that stands for its looks."""

from torch import Tensor, nn
from torch.nn import functional

from sortline_service.vision.architecture import LOOKS, Architecture
from sortline_service.vision.networks.layers import Conv
from sortline_service.vision.networks.network import Network, Output

# Width and stride. Few and plain, since on a cold cache each layer costs more than its arithmetic.
_LAYERS = ((32, 2), (64, 2), (64, 1), (96, 2), (96, 1), (128, 2), (128, 1))


class Embedder(Network):
    """Its output is one row of unit length for each crop."""

    def __init__(self, plan: Architecture):
        super().__init__(plan, stem_kernel=4)
        self.layers, inputs = nn.Sequential(), self.stem.width
        for index, (width, stride) in enumerate(_LAYERS):
            self.layers.append(Conv(plan, f"layers.{index}", inputs, width, 3, stride))
            inputs = width
        self.heads = nn.Linear(inputs, LOOKS)

    def forward(self, x: Tensor) -> Output:
        maps = self.layers(self.stem(x))
        pooled = functional.avg_pool2d(maps, tuple(map(int, maps.shape[2:]))).flatten(1)
        return Output(functional.normalize(self.heads(pooled).float())[:, None], [], [])
