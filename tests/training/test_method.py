"""Pruning, the losses, the collages and the scorer, each against an answer worked out another way."""

import numpy as np
import pytest
import torch

from sortline_service.vision import Detection
from sortline_service.vision.architecture import Architecture
from sortline_service.vision.grid import Grid
from sortline_service.vision.model_file import Thresholds
from sortline_service.vision.yolov5 import YoloV5
from sortline_training.collage import Collages, Labelled, Variation
from sortline_training.detection_loss import DetectionLoss
from sortline_training.distillation import output_loss, spatial_attention_loss
from sortline_training.evaluation import Observation, choose_thresholds, score
from sortline_training.optimiser import orthogonalise
from sortline_training.pruning import prune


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


def test_the_attention_loss_equals_the_one_that_builds_both_maps():
    torch.manual_seed(0)
    student, teacher = torch.rand(2, 3, 4, 5), torch.randn(2, 7, 4, 5)
    maps = [
        torch.cosine_similarity(x.flatten(2)[..., None], x.flatten(2)[:, :, None], dim=1) for x in (student, teacher)
    ]
    assert torch.isclose(spatial_attention_loss(student, teacher), (maps[0] - maps[1]).square().mean(), rtol=1e-4)


def test_the_output_loss_ignores_types_and_boxes_in_the_teachers_background():
    teacher = torch.tensor([[[1.0, 1, 1, 1, 30, 30, 0], [9, 9, 9, 9, -30, 30, 0]]])
    student = torch.tensor([[[1.5, 1, 1, 1, 0, 0, 0], [0, 0, 0, 0, -30, 0, 30]]])
    assert output_loss(student, teacher).item() == pytest.approx(0.5**2 + 0.5**2 + 2 * 0.5**2)


def test_following_the_detection_loss_finds_a_thin_and_a_large_part():
    labels = torch.tensor([[[1.0, 8, 5, 10, 40], [0, 20, 20, 60, 50], [-1, 0, 0, 0, 0]]])
    rows = torch.tensor([0.5, 0.5, 0.5, 0.5, -3, 0, 0]).repeat(1, 84, 1).requires_grad_()
    loss, optimiser = DetectionLoss((64, 64), torch.device("cpu")), torch.optim.Adam([rows])
    for step in range(500):
        optimiser.param_groups[0]["lr"] = 0.05 * (1 - step / 500) ** 2
        optimiser.zero_grad()
        loss(rows, labels).backward()
        optimiser.step()
    grid, learnt = Grid.of(64, 64), rows[0].detach().numpy()
    for name, *box in labels[0, :2].tolist():
        best = np.where(learnt[:, 5:].argmax(1) == name, learnt[:, 4], -99).argmax()
        assert grid.centres[best] + learnt[best, :4] * grid.reaches[best] == pytest.approx(box, abs=3)


def test_orthogonalising_evens_the_singular_values():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalise(torch.randn(40, 10) * torch.logspace(0, 1, 10)))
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


def observed(truth, named, certainty, x=100):
    found = [Detection(named, certainty, (x, 100, x + 100, 200), 1, certainty)]
    return Observation((640, 480), [truth], np.float32([[100, 100, 200, 200]]), found, found)


def test_scores():
    # For A, a wrong name ranks first and half are found: AP 0.5 x 51/101. For B, one of two is found.
    observations = [
        observed("A", "A", 0.95),
        observed("B", "A", 0.99),
        observed("A", "A", 0.5, 300),
        observed("B", "B", 0.8),
    ]
    figures = score(observations, Thresholds())
    assert figures["map50"] == figures["map50_95"] == pytest.approx(0.75 * 51 / 101, abs=1e-4)
    assert (figures["precision"], figures["recall"]) == (0.5, 0.5)
    assert figures["single_part"] == {"right": 1, "wrong": 1, "recheck": 2}


def test_thresholds_give_up_twenty_parts_to_avoid_one_wrong_bin():
    held_out = [observed("B", "A", 0.96), *[observed("A", "A", 0.96)] * 20, *[observed("A", "A", 0.985)] * 50]
    assert choose_thresholds(held_out).certainty == 0.98
