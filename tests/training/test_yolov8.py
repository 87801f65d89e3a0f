"""YOLOv8, LDConv and coordinate attention, each against its published size or a slow, obvious version."""

import itertools
import math

import numpy as np
import pytest
import torch

from sortline_service.vision.architecture import Architecture
from sortline_service.vision.grid import Grid
from sortline_service.vision.model_file import Manifest
from sortline_service.vision.networks import Output, build
from sortline_service.vision.networks.attention import CoordinateAttention
from sortline_service.vision.networks.layers import Conv
from sortline_service.vision.networks.ldconv import LdConv, Sampler, pattern
from sortline_service.vision.openvino_runtime import OpenVinoRuntime
from sortline_service.vision.torch_runtime import TorchRuntime
from sortline_training.deployed import Gatherer
from sortline_training.export import weights_only, with_graph
from sortline_training.losses.binned import BinnedLoss, distribution_loss
from sortline_training.pruning import prune


def plan(size="n", type_count=7, **changes):
    return Architecture(family="yolov8", boxes_per_cell=1, size=size, type_count=type_count, **changes)


def lively(network, *shape):
    """With points that move, and batch norms that keep the maps from fading."""
    torch.manual_seed(0)
    for layer in network.modules():
        if isinstance(layer, Sampler):
            torch.nn.init.normal_(layer.offsets.weight, std=0.01)
            torch.nn.init.normal_(layer.offsets.bias)
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            torch.nn.init.constant_(layer.weight, 0.3)
    network(torch.rand(8, *shape))
    return network.eval()


@pytest.mark.parametrize(
    ("network", "count"),
    [
        (plan("n", 80), 3_157_200),
        (plan("n", 10), 3_012_798),
        (plan("n", 7), 3_012_213),
        (plan("s", 80), 11_166_560),
        (plan("s", 10), 11_139_470),
        (plan("s", 7), 11_138_309),
        (plan(deformed="all"), 2_651_577),
        (plan(deformed="backbone", attention=True), 2_776_653),
    ],
)
def test_published_sizes(network, count):
    with torch.device("meta"):
        assert build(network).parameter_count() == count


def test_the_points_fill_a_square_row_by_row():
    assert pattern(3) == [(0, 0), (1, 0), (0, 1)]
    assert pattern(5) == [(0, 0), (1, 0), (0, 1), (1, 1), (0, 2)]
    assert set(pattern(9)) == set(itertools.product(range(3), repeat=2))


def bilinear(maps, x, y):
    height, width = maps.shape[1:]
    x, y = min(max(x, 0), width - 1), min(max(y, 0), height - 1)
    pixels = itertools.product(range(height), range(width))
    return sum(maps[:, row, col] * max(1 - abs(x - col), 0) * max(1 - abs(y - row), 0) for row, col in pixels)


@pytest.mark.parametrize(("points", "stride"), [(1, 1), (2, 2), (3, 2), (5, 1), (9, 2)])
def test_ldconv_equals_its_obvious_form_inside_and_past_the_borders(points, stride):
    torch.manual_seed(points)
    layer = LdConv(plan(sample_points=points), "a", 3, 4, stride).eval().requires_grad_(False)
    torch.nn.init.normal_(layer.sampler.offsets.weight, std=0.4)
    x = torch.randn(2, 3, 5, 6)
    shifts = layer.sampler.offsets(x)
    expected, places = torch.zeros(2, 4, *shifts.shape[2:]), []
    for picture, row, column in np.ndindex(2, *shifts.shape[2:]):
        for point, (across, down) in enumerate(pattern(points)):
            dx, dy = shifts[picture, 2 * point : 2 * point + 2, row, column].tolist()
            places.append((column * stride + across + dx, row * stride + down + dy))
            expected[picture, :, row, column] += layer.conv.weight[:, :, 0, point] @ bilinear(x[picture], *places[-1])
    assert (np.min(places, 0) < 0).all()
    assert (np.max(places, 0) > (5, 4)).all()
    assert torch.allclose(layer(x), layer.act(layer.norm(expected)), atol=1e-5)
    assert torch.allclose(Gatherer(layer.sampler)(x[:1]), layer.sampler(x[:1]), atol=1e-5)


def test_ldconv_starts_on_whole_pixels_and_learns_to_move():
    sampler, x = Sampler(1, 3, 2), torch.arange(16.0).reshape(1, 1, 4, 4)
    assert sampler(x)[0, 0].tolist() == [[0, 1, 4, 2, 3, 6], [8, 9, 12, 10, 11, 14]]
    sampler(x)[0, 0, 1, 3].backward()
    assert sampler.offsets.bias.grad.tolist() == pytest.approx([1, 4, 0, 0, 0, 0])


def test_coordinate_attention_weights_each_row_and_column():
    layer, x = lively(CoordinateAttention(4, 4), 4, 3, 5), torch.randn(1, 4, 3, 5)

    def gate(last, line):
        return last(layer.act(layer.norm(layer.squeeze(line.mean(2)[..., None, None])))).sigmoid().flatten()

    for row, column in np.ndindex(3, 5):
        weight = gate(layer.rows, x[:, :, row]) * gate(layer.columns, x[..., column])
        assert torch.allclose(layer(x)[0, :, row, column], x[0, :, row, column] * weight, atol=1e-6)


def test_the_distribution_loss_shares_a_distance_between_two_bins():
    logits = torch.tensor([0.1, 0.2, 0.3, 0.4]).log().expand(2, 4)
    losses = distribution_loss(logits, torch.tensor([1.25, 9.0]))
    assert losses.tolist() == pytest.approx([-0.75 * math.log(0.2) - 0.25 * math.log(0.3), -math.log(0.4)])


def test_following_the_loss_through_the_head_finds_a_small_and_a_large_part():
    torch.manual_seed(0)
    labels = torch.tensor([[[1.0, 6, 5, 17, 20], [0, 20, 20, 60, 50], [-1, 0, 0, 0, 0]]])
    head, loss = build(plan(type_count=2)).heads, BinnedLoss((64, 64), torch.device("cpu"))
    maps = [torch.zeros(1, 64, side, side, requires_grad=True) for side in (8, 4, 2) * 2]
    optimiser = torch.optim.Adam(maps, 0.2)
    for _ in range(200):
        optimiser.zero_grad()
        rows, bins = head(maps[:3], maps[3:])
        loss(Output(rows, [], [], bins), labels).backward()
        optimiser.step()
    grid, learnt = Grid.of(64, 64), rows[0].detach().numpy()
    for name, *box in labels[0, :2].tolist():
        best = learnt[:, 5 + int(name)].argmax()
        assert learnt[best, 4] == learnt[best, 5 + int(name)] > 1
        assert grid.centres[best] + learnt[best, :4] * grid.reaches[best] == pytest.approx(box, abs=1.5)


def test_pruning_away_dead_channels_changes_nothing():
    teacher = lively(build(plan("s", deformed="all", attention=True)), 3, 64, 64)
    widths = prune(teacher, 0.15).plan.widths
    for name, layer in teacher.named_modules():
        if isinstance(layer, Conv):  # layers of one width lose the same channels, as a shortcut needs
            dead = np.random.default_rng(layer.width).permutation(layer.width)[widths[name] :]
            layer.conv.weight.data[dead] = layer.norm.weight.data[dead] = 0
    student, pictures = prune(teacher, 0.15).eval(), torch.rand(1, 3, 64, 96)
    assert 0.13 < student.parameter_count() / teacher.parameter_count() <= 0.15
    assert torch.allclose(student(pictures).rows, teacher(pictures).rows, atol=1e-4)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_both_runtimes_give_the_same_rows(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    network = lively(build(plan(type_count=2, channels=1, deformed="all", sample_points=5, attention=True)), 1, 96, 128)
    facts = {"types": ["a", "b"], "input_size": (128, 96), "parameters": 1, "precision": "float32"}
    model = with_graph(weights_only(network, Manifest(architecture=network.plan, **facts)))
    runtimes, seen = [OpenVinoRuntime(model), TorchRuntime(model, device)], []
    for seed in range(2):
        for runtime in runtimes:
            runtime.canvas[:] = np.random.default_rng(seed).integers(256, size=(96, 128, 1))
        ours, theirs = (runtime.run().copy() for runtime in runtimes)
        assert ours == pytest.approx(theirs, abs=0.02 if device == "cuda" else 1e-3)
        seen.append(ours)
    assert np.abs(seen[0] - seen[1]).max() > 0.2
