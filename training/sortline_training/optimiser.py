"""Muon (Jordan et al.) for the convolutions with AdamW for the rest, or YOLOv5's SGD.

torch.optim.Muon takes only matrices and works in bfloat16, which a cheap CPU lacks.
"""

from collections.abc import Iterable
from typing import Any, Literal

import torch
from torch import Tensor, nn

from sortline_service.vision.yolov5 import Conv


def optimisers(kind: Literal["muon", "sgd"], learner: nn.Module) -> list[torch.optim.Optimizer]:
    """Each parameter group keeps its full rate under `full_lr`, for the schedule to scale."""
    filters = [layer.conv.weight for layer in learner.modules() if isinstance(layer, Conv)]
    rest = [p for p in learner.parameters() if all(p is not other for other in filters)]
    if kind == "sgd":
        groups: list[dict[str, Any]] = [{"params": filters, "weight_decay": 5e-4}, {"params": rest}]
        chosen: list[torch.optim.Optimizer] = [torch.optim.SGD(groups, 0.01, 0.937, nesterov=True)]
    else:
        chosen = [Muon(filters, lr=6e-3, weight_decay=0.04), torch.optim.AdamW(rest, 4e-3, (0.9, 0.99), weight_decay=0)]
    for optimiser in chosen:
        for group in optimiser.param_groups:
            group["full_lr"] = group["lr"]
    return chosen


class Muon(torch.optim.Optimizer):
    def __init__(self, filters: Iterable[Tensor], lr: float, weight_decay: float):
        super().__init__(filters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in (weight for weight in group["params"] if weight.grad is not None):
            if not self.state[weight]:
                self.state[weight]["momentum"] = torch.zeros_like(weight)
            momentum = self.state[weight]["momentum"].lerp_(weight.grad, 0.1)
            direction = orthogonalise(weight.grad.lerp(momentum, 0.9).flatten(1))
            size = 0.2 * max(direction.shape) ** 0.5  # that which AdamW's step would have
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(direction.reshape(weight.shape), alpha=group["lr"] * size)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Brings the singular values near 1, by Newton-Schulz steps on the smaller Gram matrix."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
