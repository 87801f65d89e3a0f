"""Pruning, the losses of the labels and the collages, each against an answer worked out another way."""

import numpy as np
import pytest
import torch

from sortline_service.vision.architecture import Architecture
from sortline_service.vision.boxes import overlap
from sortline_service.vision.grid import Grid
from sortline_service.vision.networks import Output
from sortline_service.vision.networks.yolov5 import Anchors, YoloV5
from sortline_training.collage import Collages, Labelled, Variation
from sortline_training.export import round_keeping_sums
from sortline_training.losses.aligned import AlignedLoss
from sortline_training.losses.anchored import AnchoredLoss
from sortline_training.losses.overlap import complete_iou, generalised_iou
from sortline_training.losses.paper import on_finest_cells
from sortline_training.losses.pooled import PooledTypes
from sortline_training.methods import DEFAULT
from sortline_training.optimiser import orthogonalise
from sortline_training.pruning import prune
from sortline_training.silhouettes import lift, turn


def test_pruning_keeps_fifteen_percent_and_the_channels_with_most_l1_weight():
    teacher = YoloV5(Architecture(type_count=10))
    with torch.no_grad():  # odd channels have the larger L1 norm, and even ones the larger L2 norm
        teacher.stem.conv.weight[1::2] = 0.1
        teacher.stem.conv.weight[0::2] = 0
        teacher.stem.conv.weight[0::2, 0, 0, 0] = 3
    student = prune(teacher, 0.15)
    assert 0.14 < student.parameter_count() / teacher.parameter_count() <= 0.15
    assert student.stem.conv.weight.shape[0] == 16
    assert (student.stem.conv.weight == 0.1).all()
    assert teacher.parameter_count() == 7_046_599
    assert student(torch.rand(2, 3, 64, 64)).rows.shape == (2, 252, 15)


def test_a_trimmed_student_keeps_its_teachers_backbone_and_answers_for_each_fine_cell():
    teacher = YoloV5(DEFAULT.schooling.architecture(2, 1))
    student = prune(teacher, 0.15, trim=True).eval()
    assert student.parameter_count() < 0.11 * teacher.parameter_count()
    assert torch.isin(student.down32.conv.weight[:4, :4], teacher.down32.conv.weight).all()
    assert all(width % 16 == 0 for width in student.plan.widths.values())
    with torch.no_grad():  # each of a cell's four boxes gives its own number
        student.heads[0].weight.zero_()
        student.heads[0].bias.copy_(torch.arange(4).repeat_interleave(7))
    x, y = Grid.of(96, 64, 1, student.plan.strides).centres[:, :2].T // 8
    assert student(torch.rand(1, 1, 64, 96)).rows[0, :, 0].tolist() == (2 * (y % 2) + x % 2).tolist()


def test_a_teachers_coarse_box_reaches_the_fine_cells_under_it():
    rows, coarse, fine = torch.full((1, 126, 7), -9.0), Grid.of(96, 64), Grid.of(96, 64, 1, (8,))
    rows[0, 96 + 8] = torch.tensor([0.2, 0.3, 0.4, 0.5, 3, 1, 0])  # stride 16, third cell of the second row
    mapped = on_finest_cells(Output(rows, [torch.zeros(1, 1, 64 // n, 96 // n) for n in (8, 16, 32)], []))[0].numpy()
    (cells,) = (mapped[:, 4] == 3).nonzero()
    assert fine.centres[cells, :2].tolist() == [[36, 20], [44, 20], [36, 28], [44, 28]]
    box = coarse.centres[104] + rows[0, 104, :4].numpy() * coarse.reaches[104]
    assert fine.centres[cells] + mapped[cells, :4] * fine.reaches[cells] == pytest.approx(np.tile(box, (4, 1)))


def test_following_the_detection_loss_finds_a_thin_and_a_large_part():
    labels = torch.tensor([[[1.0, 8, 5, 10, 40], [0, 20, 20, 60, 50], [-1, 0, 0, 0, 0]]])
    rows = torch.tensor([0.5, 0.5, 0.5, 0.5, -3, 0, 0]).repeat(1, 84, 1).requires_grad_()
    loss, optimiser = AlignedLoss((64, 64), torch.device("cpu")), torch.optim.Adam([rows])
    for step in range(500):
        optimiser.param_groups[0]["lr"] = 0.05 * (1 - step / 500) ** 2
        optimiser.zero_grad()
        loss(Output(rows, [], []), labels).backward()
        optimiser.step()
    grid, learnt = Grid.of(64, 64), rows[0].detach().numpy()
    for name, *box in labels[0, :2].tolist():
        best = np.where(learnt[:, 5:].argmax(1) == name, learnt[:, 4], -99).argmax()
        assert grid.centres[best] + learnt[best, :4] * grid.reaches[best] == pytest.approx(box, abs=3)


def test_orthogonalising_evens_the_singular_values():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalise(torch.randn(2, 40, 10) * torch.logspace(0, 1, 10)))
    assert 0.6 < values.min() <= values.max() < 1.3


@pytest.mark.parametrize("variation", [Variation(mirror=False), Variation(), Variation(stretch=0.2)])
def test_a_collages_boxes_lie_on_its_parts(variation):
    picture = np.zeros((128, 160, 1), np.uint8)
    picture[40:60, 50:80] = 255
    picture[42:48, 52:58] = 0  # a hole in one corner makes the part handed
    collages = Collages([Labelled(picture, np.float32([[0, 50, 40, 80, 60]]))], (160, 128), variation)
    hands, sizes = set(), set()
    for seed in range(20):
        made = collages.make(np.random.default_rng(seed))
        for x0, y0, x1, y1 in made.labels[:, 1:].round().astype(int):
            if min(x0, y0, 160 - x1, 128 - y1) > 0:
                hole = made.picture[y0:y1, x0:x1, 0] < 90
                assert hole.mean() < 0.16
                assert made.picture[y0 - 1, x0:x1].mean() < 160
                row, column = np.argwhere(hole).mean(0) < np.array(hole.shape) / 2
                hands.add(row ^ column ^ (x1 - x0 > y1 - y0))
                sizes.add((x1 - x0) * (y1 - y0))
    assert len(hands) == 1 + variation.mirror
    assert (sizes == {600}) == (not variation.stretch)


def test_a_part_that_is_laid_at_any_angle_keeps_its_size_and_fills_its_box():
    picture = np.full((128, 160, 1), 20, np.uint8)
    picture[40:60, 50:110] = 220
    silhouette = lift(picture, np.float32([50, 40, 110, 60]))
    cos, sin = np.cos(0.5), np.sin(0.5)
    layers, box = turn(silhouette, np.float32([[cos, -sin], [sin, cos]]))
    assert layers[..., -1].sum() == pytest.approx(1200, rel=0.08)
    assert box[2:] - box[:2] == pytest.approx([60 * cos + 20 * sin, 60 * sin + 20 * cos], abs=1)
    assert (box[2:] + box[:2]) / 2 - 0.5 == pytest.approx(np.argwhere(layers[..., -1] > 0.5).mean(0)[::-1], abs=0.3)
    assert lift(picture, np.float32([50, 40, 130, 60])) is None  # the label is not this outline's
    picture[::4] = 90
    assert lift(picture, np.float32([50, 40, 110, 60])) is None  # the belt is not plain


def test_collages_lay_parts_across_one_another():
    picture = np.full((128, 160, 1), 20, np.uint8)
    picture[40:50, 50:110] = 220
    collages = Collages([Labelled(picture, np.float32([[0, 50, 40, 110, 50]]))] * 5, (160, 128), Variation())
    boxes = [collages.make(np.random.default_rng(seed)).labels[:, 1:] for seed in range(20)]
    assert 5 < sum(any(overlap(some[-1], other) > 0.05 for other in some[:-1]) for some in boxes) < 20


def test_box_overlaps():
    one, other = torch.tensor([0.0, 0, 2, 2]), torch.tensor([1.0, 1, 3, 3])
    assert generalised_iou(one, other).item() == pytest.approx(1 / 7 - 2 / 9, abs=1e-5)
    assert complete_iou(one, other).item() == pytest.approx(1 / 7 - 2 / 18, abs=1e-5)


def test_the_anchor_head_decodes_as_published():
    raw = torch.randn(1, 3 * 4 * 4, 6, generator=torch.Generator().manual_seed(0))
    grid, row = Grid.of(64, 64, 3), 3 * (2 * 4 + 1) + 2  # stride 16, cell (1, 2), third anchor
    box = grid.centres[192 + row] + Anchors()(raw, 1)[0, row, :4].numpy() * grid.reaches[192 + row]
    squashed = raw[0, row, :4].sigmoid().numpy()
    assert (box[:2] + box[2:]) / 2 == pytest.approx((2 * squashed[:2] - 0.5 + (1, 2)) * 16, abs=1e-3)
    assert box[2:] - box[:2] == pytest.approx((2 * squashed[2:]) ** 2 * (59, 119), abs=1e-3)


def test_a_part_is_given_to_three_cells_for_each_anchor_that_fits():
    rows = torch.full((1, 252, 7), 0.4, requires_grad=True)
    AnchoredLoss((64, 64), torch.device("cpu"))(
        Output(rows, [], []), torch.tensor([[[1.0, 22, 23, 32, 35]]])
    ).backward()
    # At 10 x 12, it fits all of stride 8's anchors and no other. Its centre is at cell (3.4, 3.6).
    cells = [(3, 3), (2, 3), (3, 4)]
    expected = sorted(3 * (8 * y + x) + anchor for x, y in cells for anchor in range(3))
    assert rows.grad[0, :, 6].nonzero().flatten().tolist() == expected


def test_rounded_filters_keep_their_sums():
    filters = np.random.default_rng(0).standard_normal((16, 1, 6, 6), dtype=np.float32)
    step = np.abs(filters).max((1, 2, 3), keepdims=True) / 63
    exact, whole = filters / step, round_keeping_sums(filters) / step
    assert whole == pytest.approx(whole.round(), abs=1e-3)
    assert np.abs(whole - exact).max() < 1
    assert whole.sum((1, 2, 3)) == pytest.approx(exact.sum((1, 2, 3)), abs=0.51)


def test_the_pooled_loss_hears_only_the_cells_in_a_box():
    stages = [torch.rand(1, 4, side, side, requires_grad=True) for side in (8, 4, 2)]
    PooledTypes([4] * 3, 2).eval()(stages, torch.tensor([[[1.0, 8, 16, 20, 32], [-1, 0, 0, 0, 0]]])).backward()
    assert (stages[0].grad[0].abs().sum(0) > 1e-6).nonzero().tolist() == [[2, 1], [2, 2], [3, 1], [3, 2]]
