"""Muon (Jordan et al.) for the convolutions, AdamW for the rest.

torch.optim.Muon takes only matrices and works in bfloat16, which a cheap CPU lacks.
"""

from typing import Any

import torch
from torch import Tensor

from sortline_service.vision.yolov5 import Conv, YoloV5

_MUON_RATE, _ADAM_RATE, _DECAY = 1e-2, 6e-3, 0.04


class Optimiser:
    def __init__(self, network: YoloV5):
        filters = [layer.conv.weight for layer in network.modules() if isinstance(layer, Conv)]
        rest = [p for p in network.parameters() if all(p is not other for other in filters)]
        self._momenta = [torch.zeros_like(weight) for weight in filters]
        self._filters = filters
        self._adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0)

    @torch.no_grad()
    def step(self, rate_share: float) -> None:
        """Applies the gradients at this share of the full learning rate, and clears them."""
        rate = _MUON_RATE * rate_share
        for weight, momentum in zip(self._filters, self._momenta, strict=True):
            assert weight.grad is not None
            momentum.lerp_(weight.grad, 0.1)
            direction = orthogonalise(weight.grad.lerp(momentum, 0.9).flatten(1))
            # This factor gives the step the size that AdamW's would have.
            size = 0.2 * max(direction.shape) ** 0.5
            weight.mul_(1 - rate * _DECAY).sub_(direction.reshape(weight.shape), alpha=rate * size)
            weight.grad = None
        self._adam.param_groups[0]["lr"] = _ADAM_RATE * rate_share
        self._adam.step()
        self._adam.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {"momenta": self._momenta, "adam": self._adam.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for momentum, saved in zip(self._momenta, state["momenta"], strict=True):
            momentum.copy_(saved)
        self._adam.load_state_dict(state["adam"])


def orthogonalise(matrix: Tensor) -> Tensor:
    """Brings the singular values near 1, by Newton-Schulz steps on the smaller Gram matrix."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
