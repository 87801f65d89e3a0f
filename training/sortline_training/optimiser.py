"""Muon (Jordan et al.) for the convolutions with AdamW for the rest, or the papers' SGD.

torch.optim.Muon takes only matrices and works in bfloat16, which a cheap CPU lacks.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from sortline_service.vision.networks.layers import Conv
from sortline_service.vision.networks.ldconv import Sampler
from sortline_training import team
from sortline_training.losses.lesson import Lesson
from sortline_training.methods import Schooling

_OFFSET_PACE = 0.1  # at the full rate, LDConv's points would jump by a pixel a step


def optimisers(schooling: Schooling, learner: nn.Module) -> list[torch.optim.Optimizer]:
    """Each parameter group keeps its full rate under `full_lr`, for the schedule to scale."""
    filters = [layer.conv.weight for layer in learner.modules() if isinstance(layer, Conv)]
    lessons = (layer for lesson in learner.modules() if isinstance(lesson, Lesson) for layer in lesson.modules())
    filters += [layer.weight for layer in lessons if isinstance(layer, nn.Conv2d)]
    offsets = [p for layer in learner.modules() if isinstance(layer, Sampler) for p in layer.parameters()]
    taken = {*filters, *offsets}
    rate = schooling.sgd_rate if schooling.optimiser == "sgd" else 4e-3
    groups: list[dict[str, Any]] = [
        {"params": [p for p in learner.parameters() if p.requires_grad and p not in taken]},
        {"params": offsets, "lr": _OFFSET_PACE * rate},
    ]
    if schooling.optimiser == "sgd":
        groups.append({"params": filters, "weight_decay": 5e-4})
        chosen: list[torch.optim.Optimizer] = [torch.optim.SGD(groups, rate, schooling.sgd_momentum, nesterov=True)]
    else:
        chosen = [
            Muon(filters, lr=6e-3, weight_decay=0.04),
            torch.optim.AdamW(groups, rate, (0.9, 0.99), weight_decay=0),
        ]
    for optimiser in chosen:
        for group in optimiser.param_groups:
            group["full_lr"] = group["lr"]
    return chosen


class Muon(torch.optim.Optimizer):
    """Filters of one shape are stepped together, since a GPU would otherwise spend its time on launches."""

    def __init__(self, filters: Iterable[Tensor], lr: float, weight_decay: float):
        alike = defaultdict(list)
        for weight in filters:
            alike[weight.shape].append(weight)
        super().__init__([{"params": some} for some in alike.values()], {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = group["params"]
            gradients = torch.stack([torch.zeros_like(w) if w.grad is None else w.grad for w in weights]).flatten(2)
            state = self.state[weights[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            directions = orthogonalise(gradients.lerp(state["momentum"].lerp_(gradients, 0.1), 0.9))
            size = 0.2 * max(directions.shape[1:]) ** 0.5  # that which AdamW's step would have
            for weight, direction in zip(weights, directions, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(direction.reshape(weight.shape), alpha=group["lr"] * size)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Brings each one's singular values near 1, by Newton-Schulz steps on the smaller Gram matrix."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    matrices = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-12)
    matrices = matrices.bfloat16() if team.has_bfloat16() else matrices
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445)
    return matrices.float()
