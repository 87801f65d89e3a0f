"""L1 channel pruning to a share of the parameters."""

import copy

import torch
import torch_pruning

from sortline_service.vision.yolov5 import Conv, YoloV5

_VECTOR = 8  # channels in one AVX2 register; other widths are padded and run no faster
_NARROWEST = 16


def prune(teacher: YoloV5, parameter_share: float) -> YoloV5:
    """The widest evenly thinned copy of the teacher that has at most this share of its parameters."""
    widths = _find_widths(teacher, parameter_share)
    network = copy.deepcopy(teacher).cpu().eval()
    graph = torch_pruning.DependencyGraph().build_dependency(
        network, torch.zeros(1, teacher.plan.channels, 64, 64), output_transform=lambda output: output.rows
    )
    importance = torch_pruning.importance.GroupMagnitudeImportance(p=1)
    remove = torch_pruning.prune_conv_out_channels
    for name, layer in _layers(network).items():
        # Layers joined by a shortcut are one group, so the first of them thins the rest.
        if surplus := layer.conv.out_channels - widths[name]:
            scores = importance(graph.get_pruning_group(layer.conv, remove, list(range(layer.conv.out_channels))))
            graph.get_pruning_group(layer.conv, remove, scores.argsort()[:surplus].tolist()).prune()
    student = YoloV5(teacher.plan.model_copy(update={"widths": widths}))
    student.load_state_dict(network.state_dict())
    return student


def _layers(network: YoloV5) -> dict[str, Conv]:
    return {name: layer for name, layer in network.named_modules() if isinstance(layer, Conv)}


def _find_widths(teacher: YoloV5, parameter_share: float) -> dict[str, int]:
    for percent in range(100, 0, -1):
        widths = {
            name: min(max(round(layer.width * percent / 100 / _VECTOR) * _VECTOR, _NARROWEST), layer.width)
            for name, layer in _layers(teacher).items()
        }
        with torch.device("meta"):
            count = YoloV5(teacher.plan.model_copy(update={"widths": widths})).parameter_count()
        if count <= parameter_share * teacher.parameter_count():
            return widths
    raise ValueError(f"no network is as small as {parameter_share:.1%} of the teacher")
