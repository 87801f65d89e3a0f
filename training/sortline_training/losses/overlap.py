"""How much boxes (x0, y0, x1, y1) overlap. They broadcast against each other."""

import math

import torch
from torch import Tensor


def _area(low: Tensor, high: Tensor) -> Tensor:
    sides = (high - low).clamp(min=0)
    return sides[..., 0] * sides[..., 1]


def _shared_and_union(one: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    shared = _area(one[..., :2].maximum(other[..., :2]), one[..., 2:].minimum(other[..., 2:]))
    return shared, _area(*one.chunk(2, -1)) + _area(*other.chunk(2, -1)) - shared + 1e-6


def _hull(one: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    return one[..., :2].minimum(other[..., :2]), one[..., 2:].maximum(other[..., 2:])


def iou(one: Tensor, other: Tensor) -> Tensor:
    shared, union = _shared_and_union(one, other)
    return shared / union


def generalised_iou(one: Tensor, other: Tensor) -> Tensor:
    shared, union = _shared_and_union(one, other)
    hull = _area(*_hull(one, other)) + 1e-6
    return shared / union - (hull - union) / hull


def complete_iou(one: Tensor, other: Tensor) -> Tensor:
    """IoU less the distance between the centres and the difference in shape (Zheng et al.)."""
    plain, (low, high) = iou(one, other), _hull(one, other)
    apart = (one[..., :2] + one[..., 2:] - other[..., :2] - other[..., 2:]) / 2
    slants = [torch.atan2(*(box[..., 2:] - box[..., :2] + 1e-6).unbind(-1)) for box in (one, other)]
    shape = (2 / math.pi * (slants[0] - slants[1])).square()
    distance = apart.square().sum(-1) / ((high - low).square().sum(-1) + 1e-6)
    result: Tensor = plain - distance - (shape / (1 - plain + shape + 1e-6)).detach() * shape
    return result
