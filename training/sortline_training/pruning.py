"""L1 channel pruning to a share of the parameters, and the removal of layers that large parts do not need."""

import copy
from bisect import bisect
from collections.abc import Sequence

import torch
import torch_pruning
from torch import nn

from sortline_service.vision.networks import Network, build
from sortline_service.vision.networks.attention import CoordinateAttention
from sortline_service.vision.networks.layers import Conv
from sortline_service.vision.networks.ldconv import Sampler

_VECTOR = 8  # channels in one AVX2 register; other widths are padded and run no faster
_WIDE_VECTOR = _NARROWEST = 16


class _Passage(torch_pruning.BasePruningFunc):  # type: ignore[misc]
    """For a module that passes its channels on. One of its layers reads them, and others may weight them."""

    TARGET_MODULES = None

    def __init__(self, reader: str, *writers: str):
        super().__init__()
        self._reader, self._writers = reader, writers

    def prune_out_channels(self, layer: nn.Module, idxs: Sequence[int]) -> nn.Module:
        torch_pruning.prune_conv_in_channels(getattr(layer, self._reader), idxs)
        for name in self._writers:
            torch_pruning.prune_conv_out_channels(getattr(layer, name), idxs)
        return layer

    def get_out_channels(self, layer: nn.Module) -> int:
        return int(getattr(layer, self._reader).in_channels)

    prune_in_channels, get_in_channels = prune_out_channels, get_out_channels


def prune(teacher: Network, parameter_share: float, *, trim: bool = False) -> Network:
    """The widest evenly thinned copy of the teacher that has at most this share of its parameters."""
    widths = _find_widths(teacher, parameter_share, _WIDE_VECTOR if trim else _VECTOR)
    network = copy.deepcopy(teacher).cpu().eval()
    graph = torch_pruning.DependencyGraph().build_dependency(
        network,
        torch.zeros(1, teacher.plan.channels, 64, 64),
        output_transform=lambda output: output.rows,
        customized_pruners={Sampler: _Passage("offsets"), CoordinateAttention: _Passage("squeeze", "rows", "columns")},
        unwrapped_parameters=[(parameter, 0) for parameter in network.parameters() if not parameter.requires_grad],
    )
    importance = torch_pruning.importance.GroupMagnitudeImportance(p=1)
    remove = torch_pruning.prune_conv_out_channels
    for name, layer in _layers(network).items():
        # Layers joined by a shortcut are one group, so the first of them thins the rest.
        if surplus := layer.conv.out_channels - widths[name]:
            scores = importance(graph.get_pruning_group(layer.conv, remove, list(range(layer.conv.out_channels))))
            graph.get_pruning_group(layer.conv, remove, scores.argsort()[:surplus].tolist()).prune()
    student = build(teacher.plan.model_copy(update={"widths": widths}))
    student.load_state_dict(network.state_dict())
    return _trimmed(student) if trim else student


def _trimmed(whole: Network) -> Network:
    """Its head is new."""
    network = build(plan := whole.plan.model_copy(update={"trimmed": True}))
    network.plan = plan.model_copy(update={"widths": {name: plan.widths[name] for name in _layers(network)}})
    network.load_state_dict({n: t for n, t in whole.state_dict().items() if not n.startswith("heads")}, strict=False)
    return network


def _layers(network: Network) -> dict[str, Conv]:
    return {name: layer for name, layer in network.named_modules() if isinstance(layer, Conv)}


def _find_widths(teacher: Network, parameter_share: float, vector: int) -> dict[str, int]:
    def widths_at(percent: int) -> dict[str, int]:
        return {
            name: min(max(round(layer.width * percent / 100 / vector) * vector, _NARROWEST), layer.width)
            for name, layer in _layers(teacher).items()
        }

    def parameters_at(percent: int) -> int:
        with torch.device("meta"):
            return build(teacher.plan.model_copy(update={"widths": widths_at(percent)})).parameter_count()

    if percent := bisect(range(1, 101), parameter_share * teacher.parameter_count(), key=parameters_at):
        return widths_at(percent)
    raise ValueError(f"no network is as small as {parameter_share:.1%} of the teacher")
