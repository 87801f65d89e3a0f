"""The second look, the outline, calibration and drift, on pictures whose truth is known."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from rigs.pictures import board_picture, fed, tile
from sortline_hardware.errors import InputError
from sortline_hardware.simulator.feed import Feed
from sortline_hardware.simulator.render import render
from sortline_hardware.simulator.tiles import TYPES, Shape, Tile
from sortline_service.vision import Detection, Detector
from sortline_service.vision.calibration import Calibration
from sortline_service.vision.decoding import Extent
from sortline_service.vision.drift import PICTURES, changes, glance, view_of
from sortline_service.vision.identity import belt
from sortline_service.vision.identity.gallery import Gallery, Kind, Reader, Samples
from sortline_service.vision.identity.outline import outline
from sortline_service.vision.model_file import BUNDLED, Model
from sortline_service.vision.verdict import judge


@pytest.fixture(scope="module")
def detector():
    return Detector.load(device="cpu")


def doubt(detector, picture):
    return judge(detector.inspect(picture), (640, 480), detector.manifest).doubt


@settings(max_examples=40)
@given(st.floats(60, 300), st.floats(0.3, 0.9), st.floats(0, 179), st.booleans())
def test_a_plate_is_measured_to_a_fraction_of_a_pixel(length, ratio, angle_deg, dark):
    corners = cv2.boxPoints(((320, 240), (length, length * ratio), angle_deg))
    large = cv2.fillPoly(np.full((3840, 5120), 40, np.uint8), [np.int32(8 * corners)], 140)
    picture = cv2.resize(255 - large if dark else large, (640, 480), interpolation=cv2.INTER_AREA)
    found = outline(picture, (*corners.min(0), *corners.max(0)))
    assert (found.length, found.width) == pytest.approx((length, length * ratio), abs=0.7)
    assert found.centre == pytest.approx((320, 240), abs=1.5)
    assert abs(math.sin(math.radians(found.angle_deg - angle_deg))) < 0.03
    assert max(found.dent, found.gap, *found.corners) < 4


@given(st.tuples(*[st.floats(0, 64)] * 4), st.integers(0, 9))
def test_any_box_on_any_picture_gives_an_outline_or_none(sides, seed):
    picture = cv2.resize(np.random.default_rng(seed).integers(256, size=(seed + 1, 6), dtype=np.uint8), (64, 64))
    found = outline(picture, (*np.minimum(sides[:2], sides[2:]), *np.maximum(sides[:2], sides[2:])))
    assert found is None or 0 < found.width <= found.length < 130


def test_a_piece_of_a_larger_part_is_not_measured():
    assert outline(render([tile(Shape(90, 30, 24), 0)], np.random.default_rng(0)), (140, 180, 300, 300)) is None


def test_the_gallery_says_unknown_unsure_or_misshapen():
    a, b, c = np.eye(64, dtype=np.float32)[:3]
    gauged = Kind(usual=0.1, reach=0.4, tolerance=([0.0] * 8, [1.0] * 8))
    examples = [Samples(np.array([looks] * 3), np.zeros((3, 8), np.float32)) for looks in (a, b)]
    reader, fitting = Reader(Gallery([gauged, Kind(usual=0.1, reach=0.4)], examples)), np.full(8, 0.5)
    assert reader.read(a, fitting).shares == pytest.approx([1, 0], abs=1e-3)
    assert reader.read((a + b) / 2**0.5, fitting).shares == pytest.approx([0.5, 0.5])
    assert reader.read((a + b) / 2**0.5, 3 * fitting).shares == pytest.approx([0, 0.5])
    chipped = 0.87 * a + 0.49 * b  # within the reach of both, but much nearer the one whose measures it fails
    wider = Reader(Gallery([gauged, Kind(usual=0.1, reach=0.6)], examples))
    assert max(wider.read(chipped, 3 * fitting).shares) < 0.01
    for looks, measures, misshapen in ((c, fitting, False), (a, 3 * fitting, True), (a, np.nan * fitting, True)):
        reading = reader.read(looks, measures)
        assert (any(reading.shares), reading.misshapen) == (False, misshapen)


@pytest.mark.parametrize(
    "shape",
    [
        Shape(42.2, 30, 24),
        Shape(24, 17, 12),
        replace(TYPES["H"], chip_mm=(10, 14, 2.5)),
        replace(TYPES["A"], chip_mm=(15, 12, 2.5)),
        replace(TYPES["E"], chip_mm=(-20, 0, 3)),
        replace(TYPES["E"], chip_mm=(20, -8, 3)),  # beside its notch
        replace(TYPES["C"], chip_mm=(20, 0, 4)),  # as deep as E's notch
        Shape(60, 24, 20),  # two of A, end to end
    ],
)
def test_a_stranger_that_the_student_would_name_goes_to_recheck(detector, shape):
    pictures = fed(shape, 6)
    assert all(doubt(detector, picture) for picture in pictures)
    assert "unknown" in {detector.detect(picture)[0].type for picture in pictures}
    alone = Detector.load(device="cpu", identify=False)
    assert all(alone.detect(picture)[0].type in TYPES for picture in pictures)


def test_simulated_strangers_go_to_recheck_and_known_tiles_to_their_bins(detector):
    feed, fates = Feed(3, stranger_share=0.3), []
    for number in range(1, 201):
        (first, *others), rng = feed.tiles(number), np.random.default_rng(number)
        if not others:
            best, doubted = judge(detector.inspect(render([first], rng)), (640, 480), detector.manifest)
            assert doubted or best.type == first.type
            fates += [not doubted] * (first.type in TYPES)
    assert 120 < len(fates) < 160
    assert np.mean(fates) > 0.97


def test_with_the_empty_belt_a_foreign_object_at_a_parts_box_stops_its_gate():
    model, rng = Model.read(BUNDLED), np.random.default_rng(0)
    detector = Detector.of(model.with_gallery(replace(model.open_gallery(), belt=belt.small(render([], rng)))))
    for number in (2, 3, 4):
        picture = render(Feed(1).tiles(number), rng)
        assert not doubt(detector, picture)
        x0, y0, _, _ = map(round, detector.inspect(picture)[0].box)
        assert doubt(detector, cv2.circle(picture, (x0 - 12, y0 - 12), 20, 170, 10))


def test_a_smooth_neighbour_is_not_bare_belt():
    picture, part = np.full((480, 640), 40, np.uint8), Extent(180, 230, 120, 100, 0)
    picture[180:280, 120:360] = 200
    assert not belt.is_bare(picture, (240, 180, 360, 280), part)
    assert belt.is_bare(picture, (120, 240, 240, 400), part)


@pytest.mark.gpu
def test_the_gpu_checks_as_the_cpu_does(detector):
    if not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    other = Detector.load(device="cuda")
    for shape in (TYPES["E"], TYPES["G"], Shape(42.2, 30, 24)):
        for picture in fed(shape, 4):
            assert other.detect(picture)[0].type == detector.detect(picture)[0].type


def test_a_damaged_gallery_is_named(tmp_path):
    replace(Model.read(BUNDLED), gallery=b"PK\x03\x04 no more").write(tmp_path / "bad.sortline")
    with pytest.raises(InputError, match="damaged"):
        Detector.load(tmp_path / "bad.sortline")


@pytest.mark.parametrize("turn_deg", [4, 93, 184])
def test_a_board_at_any_angle_gives_millimetres(turn_deg):
    calibration = Calibration.of(board_picture(turn_deg), (1280, 960), 8)  # the live picture is half the size
    assert calibration.residual_mm < 0.05
    assert calibration.mm_per_px == pytest.approx(0.125, rel=0.005)
    found = [Detection("A", 1, (0, 0, 1, 1), 1, 1, None, Extent(500, 400, 320, 240, 40))]
    extent = calibration.applied(found, (1280, 960))[0].extent_mm
    assert (extent.length, extent.width, extent.angle_deg) == pytest.approx((40, 30, 40 - turn_deg % 90), abs=0.2)
    assert calibration.applied(found, (640, 480))[0].extent_mm is None
    assert Calibration.of(board_picture(turn_deg)[:, :320], (320, 480), 8) is None


def smudged(picture):
    spot = cv2.GaussianBlur(cv2.circle(np.ones(picture.shape, np.float32), (120, 100), 45, 0.6, -1), (0, 0), 12)
    return (picture * spot).astype(np.uint8)


def shifted(x, y):
    return lambda picture: cv2.warpAffine(picture, np.float32([[1, 0, x], [0, 1, y]]), (640, 480), borderMode=2)


@pytest.fixture(scope="module")
def view(detector):
    feed = Feed(11)
    pictures = [render(feed.tiles(number), np.random.default_rng(number)) for number in range(1, 2 * PICTURES + 1)]

    for picture in pictures:
        picture[84:90] = 110  # a guide rail

    def of(half, change=np.asarray):
        changed = list(map(change, pictures[half::2]))
        return view_of([glance(picture, (640, 480), detector.inspect(picture)) for picture in changed])

    return of


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (np.asarray, []),
        (lambda picture: (picture * 0.72).astype(np.uint8), ["light"]),
        (lambda picture: cv2.GaussianBlur(picture, (0, 0), 1.8), ["focus"]),
        (smudged, ["dirt"]),
        (shifted(24, 0), ["moved"]),
        (shifted(0, 24), ["moved"]),
    ],
)
def test_drift_is_noticed_while_tiles_are_still_named_right(detector, view, change, expected):
    assert changes(view(0), view(1, change)) == expected
    tiles = [Tile.random(np.random.default_rng(seed)).at(90, 60) for seed in range(10)]
    verdicts = [
        judge(detector.inspect(change(render([one], np.random.default_rng(0)))), (640, 480), detector.manifest)
        for one in tiles
    ]
    assert all(doubted or best.type == one.type for one, (best, doubted) in zip(tiles, verdicts, strict=True))
    assert sum(not doubted for _, doubted in verdicts) >= 8
