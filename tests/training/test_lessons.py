"""Each distillation loss against an example worked by hand, or against its obvious form."""

import math

import pytest
import torch
from torch import nn

from sortline_service.vision.networks import Output
from sortline_training.methods import LESSONS
from sortline_training.studies.running import balance


def features(*values, shape=(1, 1, 1, -1)):
    maps = torch.tensor(values, dtype=torch.float32).reshape(shape)
    return Output(torch.zeros(1, 1, 7), [maps] * 3, [maps] * 3)


def rows(*cells):
    return Output(torch.tensor([cells], dtype=torch.float32), [], [])


def lesson(name, student, teacher):
    """With every layer of its own set to pass the first channel through."""
    made = LESSONS[name](student, teacher)
    for layer in made.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.dirac_(layer.weight)
            nn.init.zeros_(layer.bias)
    return made


def loss(name, student, teacher):
    return lesson(name, student, teacher)(student, teacher).item()


@pytest.mark.parametrize("stages", [1, 2, 3])
def test_spatial_attention_equals_building_both_maps(stages):
    torch.manual_seed(0)
    pair = torch.rand(2, 3, 4, 5), torch.randn(2, 7, 4, 5)
    ours, theirs = (torch.cosine_similarity(x.flatten(2)[..., None], x.flatten(2)[:, :, None], dim=1) for x in pair)
    student, teacher = (Output(None, [x] * 3, []) for x in pair)
    assert loss(f"attention{stages}", student, teacher) == pytest.approx(
        4 * stages * (ours - theirs).square().mean().item(), rel=1e-4
    )


@pytest.mark.parametrize(
    ("name", "expected"), [("box", 4), ("confidence", 0.25), ("class", 0.5), ("class+confidence+box", 4.75)]
)
def test_output_losses_ignore_the_teachers_background(name, expected):
    teacher = rows([1, 1, 1, 1, 30, 30, 0], [9, 9, 9, 9, -30, 30, 0])
    student = rows([3, 1, 1, 1, 0, 0, 0], [0, 0, 0, 0, -30, 0, 30])
    assert loss(name, student, teacher) == pytest.approx(expected)


def test_vanilla():
    teacher = rows([0, 0, 0, 0, 30, 4 * math.log(3), 0], [0, 0, 0, 0, -30, 30, 0])  # softened: 3/4 and 1/4
    expected = 16 * (0.75 * math.log(1.5) + 0.25 * math.log(0.5))
    assert loss("vanilla", rows([0] * 7, [0] * 7), teacher) == pytest.approx(expected, rel=1e-4)


def test_fitnet():
    assert loss("fitnet", features(1, 2), features(2, 5)) == pytest.approx(15 * (1 + 9) / 2)


def test_attention_transfer():
    # The squares 3, 4 and 4, 3 become 0.6, 0.8 and 0.8, 0.6.
    assert loss("at", features(3**0.5, 2), features(-20, 300**0.5)) == pytest.approx(25 * 3 * 0.2**2, rel=1e-4)


def test_correlation_congruence():
    alike, apart = features(1, 0, 5, 0, shape=(2, 2, 1, 1)), features(1, 0, 0, 1, shape=(2, 2, 1, 1))
    assert loss("cc", alike, apart) == pytest.approx(0.005 * 2 * (1 - math.exp(-0.8)) ** 2, rel=1e-4)


def test_activation_boundaries():
    student, teacher = features(2, 0.5, 0.5, -3), features(1, 1, 0, 0)
    assert lesson("ab", student, teacher).prepare(student, teacher).item() == pytest.approx(3 * (0.5**2 + 1.5**2) / 4)
    assert loss("ab", student, teacher) == 0


def test_factor_transfer():
    student, teacher = features(3, 4), features(8, 6, 1, 3, shape=(1, 2, 1, 2))
    made = lesson("ft", student, teacher)
    assert made.prepare(student, teacher).item() == pytest.approx((1 + 9) / 4)  # the second channel is lost
    assert made(student, teacher).item() == pytest.approx(200 * 0.2)
    made(student, teacher).backward()
    assert made.paraphraser[0].weight.grad is None


def test_pkd():
    # Their Pearson correlation is 0.5.
    assert loss("pkd", features(1, 2, 3), features(10, 30, 20)) == pytest.approx(6 * 3 * 0.5, rel=1e-3)


def test_masked_generation_hides_two_thirds_of_the_cells_in_all_channels():
    torch.manual_seed(0)
    student = features(*[3] * 2 * 80 * 80, shape=(1, 2, 80, 80))
    student.necks[0].requires_grad_()
    # At 640 px. A cell that shows is right, and a hidden one is 3 too low in both channels, at three levels.
    assert loss("mgd", student, student) == pytest.approx(2e-5 * 0.67 * 6400 * 2 * 3**2 * 3, rel=0.02)
    small = features(*[3] * 2 * 2 * 40 * 40, shape=(2, 2, 40, 40))
    assert loss("mgd-lkd", small, small) == pytest.approx(2e-6 / 8 * 0.67 * 6400 * 2 * 3**2 * 3, rel=0.02)
    one_level = student._replace(necks=student.necks[:1])
    other = features(*[5] * 2 * 80 * 80, shape=(1, 2, 80, 80))._replace(necks=[torch.full((1, 2, 80, 80), 5.0)])
    lesson("mgd", one_level, other)(one_level, other).backward()
    heard = student.necks[0].grad[0] != 0
    assert torch.equal(heard[0], heard[1])
    assert heard.float().mean() == pytest.approx(0.33, abs=0.02)


def test_channel_wise():
    expected = 10 * 3 * (0.75 * math.log(1.5) + 0.25 * math.log(0.5))
    assert loss("cwd", features(7, 7), features(math.log(3), 0)) == pytest.approx(expected, rel=1e-4)


def test_the_papers_score():
    teacher, control, student = ({"precision": x, "recall": x, "map50": x} for x in (0.99, 0.9, 0.98))
    assert balance(0.15, teacher, control, student) == pytest.approx(0.85 / 3 * math.exp(3 * 0.07))
