import json
import subprocess
import sys
import zipfile

import cv2
import numpy as np
import pytest
import torch

from sortline_hardware.errors import InputError
from sortline_service.vision import Detection, Detector
from sortline_service.vision.architecture import Architecture
from sortline_service.vision.decoding import decode
from sortline_service.vision.grid import Grid
from sortline_service.vision.model_file import BUNDLED, Model, Thresholds
from sortline_service.vision.networks.yolov5 import YoloV5
from sortline_service.vision.torch_runtime import TorchRuntime
from sortline_service.vision.verdict import at_switch, judge


@pytest.fixture(scope="module")
def detector():
    return Detector.load(device="cpu")


@pytest.mark.parametrize(
    ("size", "types", "count"),
    [
        ("n", 80, 1_872_157),
        ("n", 10, 1_777_447),
        ("n", 7, 1_773_388),
        ("s", 80, 7_235_389),
        ("s", 10, 7_046_599),
        ("s", 7, 7_038_508),
    ],
)
def test_yolov5_has_its_published_size(size, types, count):
    assert YoloV5(Architecture(size=size, type_count=types)).parameter_count() == count


def test_any_widths_run_and_folding_changes_nothing():
    torch.manual_seed(0)
    network = YoloV5(Architecture(size="n", type_count=2, widths={"stem": 5, "down16": 33, "out8.bypass": 7}))
    pictures = torch.rand(2, 3, 64, 96)
    network(pictures)  # moves the batch norms off their first values
    rows = network.eval()(pictures).rows
    assert rows.shape == (2, 3 * (8 * 12 + 4 * 6 + 2 * 3), 7)
    assert torch.allclose(network.folded()(pictures).rows, rows, atol=1e-4)


@pytest.mark.parametrize("scale", [0.75, 1, 4.05])
@pytest.mark.parametrize("colour", [False, True])
def test_boxes_are_in_the_frames_own_pixels(detector, tile_picture, scale, colour):
    frame = cv2.resize(tile_picture(H=60), None, fx=scale, fy=scale)
    (found,) = detector.detect(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR) if colour else frame)
    assert found.type == "H"
    assert np.array(found.box) / scale == pytest.approx([115, 145, 365, 335], abs=6)


def test_a_deep_frame_is_mapped_by_the_models_levels(detector, tile_picture):
    model, grey = Model.read(BUNDLED), tile_picture(H=60)
    windowed = model.with_manifest(levels=(7000, 7510))
    assert windowed.digest() != model.digest()
    assert detector.detect(grey.astype(np.uint16) << 8) == detector.detect(grey)
    assert Detector.of(windowed).detect(7000 + 2 * grey.astype(np.uint16)) == detector.detect(grey)


def test_an_empty_belt_shows_nothing(detector, tile_picture):
    assert detector.detect(tile_picture()) == []


@pytest.mark.parametrize("frame", [np.zeros((9, 9)), np.zeros((9, 9, 4), np.uint8), np.zeros((0, 9), np.uint8)])
def test_a_wrong_frame_is_refused(detector, frame):
    with pytest.raises(ValueError, match="a frame is uint8"):
        detector.detect(frame)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_torch_path_agrees_with_the_cpu_path(tile_picture, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")
    model = Model.read(BUNDLED).alone()
    detector, other = Detector.of(model), Detector(model.manifest, TorchRuntime(model, device))
    for left, right in zip("ABCDE", "FGHIJ", strict=True):
        frame = tile_picture(**{left: 40, right: 115})
        ours, theirs = (sorted(one.detect(frame)) for one in (detector, other))
        assert [found.type for found in ours] == [found.type for found in theirs] == [left, right]
        for one, twin in zip(ours, theirs, strict=True):
            assert one.box == pytest.approx(twin.box, abs=3)
            assert one.score == pytest.approx(twin.score, abs=0.1)


def test_auto_takes_the_gpu_only_if_there_is_one():
    assert Detector.load().runtime.device == ("cuda" if torch.cuda.is_available() else "cpu")


def decoded(*cells):
    """Each cell is a box and its type logits."""
    grid = Grid.of(64, 64)
    rows = np.full((len(grid.centres), 7), -20, np.float32)
    for index, (box, logits) in enumerate(cells):
        rows[index] = [*(box - grid.centres[index]) / grid.reaches[index], 3, *logits]
    return decode(rows, grid, ["A", "B"], 0.25, (2, 2), (128, 128))


def test_one_part_with_two_names_is_one_unsure_detection():
    (found,) = decoded(([10, 10, 40, 40], [9, 0]), ([10, 10, 40, 42], [0, 9]))
    assert found.certainty == pytest.approx(0.5, abs=0.01)
    assert found.box == pytest.approx((20, 20, 80, 82))


def test_overlapping_parts_of_two_types_stay_apart():
    assert len(decoded(([10, 10, 40, 40], [9, 0]), ([10, 10, 40, 52], [0, 9]))) == 2
    assert len(decoded(([10, 10, 40, 40], [9, 0]), ([10, 10, 40, 52], [9, 0]))) == 1


def seen(name="A", x=50, confidence=0.9, certainty=0.99):
    return Detection(name, confidence * certainty, (x, 50, x + 50, 100), confidence, certainty)


@pytest.mark.parametrize(
    ("detections", "doubt"),
    [
        ([seen()], None),
        ([seen(), seen(x=200)], None),
        ([seen(), seen(x=200, certainty=0.95)], None),
        ([seen(certainty=0.999), seen(x=90, certainty=0.999)], None),
        ([seen(certainty=0.999), seen(x=90, certainty=0.95)], "unsure"),
        ([], "no_part"),
        ([seen(), seen("B", 200, confidence=0.3)], "mixed_types"),
        ([seen(x=1)], "cut_off"),
        ([seen(), seen(x=589)], "cut_off"),
        ([seen(certainty=0.8)], "unsure"),
        ([seen(confidence=0.4)], "unsure"),
        ([seen(), seen(x=200, certainty=0.6)], "unsure"),
    ],
)
def test_verdicts(detections, doubt):
    manifest = Model.read(BUNDLED).manifest.model_copy(update={"thresholds": Thresholds()})
    assert judge(detections, (640, 480), manifest).doubt == doubt


def test_the_switch_takes_the_part_at_the_beam_and_all_that_crowd_it():
    ahead, own, touching, behind_that, apart = (seen(x=x) for x in (500, 350, 290, 230, 100))
    assert at_switch([ahead, own, apart], 0, 400, 20) == [own]
    assert at_switch([behind_that, ahead, own, touching, apart], 0, 400, 20) == [behind_that, own, touching]
    assert at_switch([ahead, seen(x=340)], 0, 400, 20) == []  # a follower that has yet to reach the beam
    assert at_switch([ahead, apart], 1, 100, 20) == [ahead, apart]  # side by side, on a belt that runs down


def test_runners_up_are_listed_only_for_a_curve():
    rows = np.full((len(Grid.of(64, 64).centres), 7), -20, np.float32)
    rows[27] = [0.3, 0.3, 0.3, 0.3, 20, np.log(0.7), np.log(0.3)]
    for runners_up, scores in ((False, {"A": 0.7}), (True, {"A": 0.7, "B": 0.3})):
        found = decode(rows, Grid.of(64, 64), "AB", 0.001, (1, 1), (64, 64), runners_up=runners_up)
        assert {one.type: one.score for one in found} == pytest.approx(scores)


def rewritten(path, name, change):
    with zipfile.ZipFile(BUNDLED) as source, zipfile.ZipFile(path, "w") as target:
        for member in source.namelist():
            target.writestr(member, change(source.read(member)) if member == name else source.read(member))


def changed(**keys):
    return lambda data: json.dumps(json.loads(data) | keys)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_bytes(BUNDLED.read_bytes()[:100_000]), "damaged"),
        (lambda path: path.write_bytes((data := BUNDLED.read_bytes())[:500_000] + b"oops" + data[500_004:]), "damaged"),
        (lambda path: rewritten(path, "manifest.json", lambda _: "[]"), "damaged"),
        (lambda path: rewritten(path, "manifest.json", changed(types=["A"])), "types do not match"),
        (lambda path: rewritten(path, "manifest.json", changed(input_size=[64, 64])), "does not run"),
        (lambda path: rewritten(path, "manifest.json", changed(format=3)), "newer sortline"),
        (lambda path: rewritten(path, "cpu.xml", lambda data: data[:999]), "does not run"),
        (lambda path: rewritten(path, "cpu.bin", lambda data: data[:999]), "does not run"),
    ],
)
def test_a_damaged_model_is_named(tmp_path, damage, words):
    damage(tmp_path / "bad.sortline")
    with pytest.raises(InputError, match=rf"bad\.sortline: .*{words}"):
        Detector.load(tmp_path / "bad.sortline", "cpu")


def run_python(code, **options):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True, **options).stdout


def test_training_and_the_gpu_path_import_without_openvino():
    code = """
import sys
sys.modules["openvino"] = None
import sortline_training.pipeline, sortline_service.vision.torch_runtime
print("fine")
"""
    assert run_python(code) == "fine\n"


def test_a_model_of_format_1_opens_under_the_id_that_stored_recipes_have(tmp_path, tile_picture):
    model = Model.read(BUNDLED).alone()
    later = {"levels": True, "identity": True, "architecture": {"deformed", "sample_points", "attention"}}
    with zipfile.ZipFile(tmp_path / "old.sortline", "w") as archive:
        archive.writestr("manifest.json", model.with_manifest(format=1).manifest.model_dump_json(exclude=later))
        archive.writestr("weights.safetensors", model.weights)
        archive.writestr("cpu.xml", model.graph)
        archive.writestr("cpu.bin", model.graph_weights)
    detector = Detector.load(tmp_path / "old.sortline", "cpu")
    assert detector.name == "old.sortline@2c39b58e"
    assert [found.type for found in detector.detect(tile_picture(H=60))] == ["H"]
