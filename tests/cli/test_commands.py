import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from rigs.line import COMMAND, line_toml, wait_for
from sortline_hardware.pictures import read_picture, write_picture
from sortline_service.config import Config
from sortline_service.vision import Detector
from sortline_service.vision.model_file import BUNDLED, Model
from sortline_service.vision.torch_runtime import TorchRuntime


@pytest.fixture(scope="module")
def tiles(sortline, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "磁瓦"
    sortline("dataset", "simulate", folder, "--images", 60, "--seed", 5)
    return folder


def test_help_loads_no_heavy_library():
    code = "import sys, sortline_cli.main; print({'numpy', 'cv2', 'torch', 'pydantic', 'fastapi'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_init_writes_a_valid_file_once(sortline, tmp_path):
    sortline("init", tmp_path / "new")
    assert Config.read(tmp_path / "new" / "line.toml").server.port == 8000
    assert "is there already" in sortline("init", tmp_path / "new", fails=True)


def test_serve_names_every_missing_device(sortline, board, tmp_path):
    (tmp_path / "line.toml").write_text(line_toml(board, "kind = 'folder'\npath = 'frames'", "A"))
    board.unplug()
    message = sortline("serve", "--config", tmp_path / "line.toml", fails=True)
    assert "frames: no such folder" in message
    assert "board: cannot open the port" in message


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"controller": "bauds = 1"}, "unknown key controller.bauds"),
        ({"model": "line.toml"}, "not a sortline model file"),
        ({"gates": "Z"}, "gate 1 takes 'Z', but the model's types are A, B"),
    ],
)
def test_serve_names_a_mistake(sortline, board, frames, tmp_path, changes, words):
    (tmp_path / "line.toml").write_text(line_toml(board, frames({}), **{"gates": "A"} | changes))
    assert words in sortline("serve", "--config", tmp_path / "line.toml", fails=True)


def test_detect_goes_on_past_an_unreadable_picture(tile_picture, tmp_path):
    for folder in ("一", "二"):
        (tmp_path / "in" / folder).mkdir(parents=True)
        write_picture(tmp_path / "in" / folder / "a.PNG", tile_picture(J=80))
    (tmp_path / "in" / "0.jpg").write_text("no picture")
    arguments = [*COMMAND, "detect", tmp_path / "in", "--json", "--no-identify", "--draw", tmp_path / "out"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (2, f"sortline: {tmp_path / 'in' / '0.jpg'}: not a readable picture\n")
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert [[found["type"] for found in line["detections"]] for line in lines] == [["J"], ["J"]]
    drawn = sorted((tmp_path / "out").iterdir())
    assert [np.ptp(read_picture(path), axis=2).max() > 100 for path in drawn] == [True, True]


def test_detect_never_draws_over_its_input(sortline, tiles):
    folder = tiles / "val" / "images"
    assert "draw into another folder" in sortline("detect", folder, "--draw", folder, fails=True)


def test_model_info(sortline):
    info = json.loads(sortline("model", "info", "--json"))
    assert (info["architecture"], info["types"]) == ("yolov5s-pruned", list("ABCDEFGHIJ"))
    assert info["parameters"] <= 1_070_000


def test_evaluate(sortline, tiles):
    figures = json.loads(sortline("evaluate", tiles, "--model", BUNDLED, "--json"))
    assert figures["images"] == 18
    assert min(figures[key] for key in ("map50", "map50_95", "precision", "recall")) > 0.8


def test_simulate_keeps_what_is_there(sortline, tiles):
    assert "is not empty" in sortline("dataset", "simulate", tiles, fails=True)


def test_training_resumes_after_a_kill_and_exports_a_working_student(sortline, tiles, tmp_path):
    out = tmp_path / "new.sortline"
    arguments = ["train", tiles, "--out", out, "--minutes", "0.2", "--size", "128"]
    with subprocess.Popen([*COMMAND, *arguments]) as first:
        (teacher,) = wait_for(lambda: list(tmp_path.glob("new.work/*/teacher.pt")), 120)
        first.kill()
    written = teacher.stat().st_mtime_ns
    assert not out.exists()
    summary = json.loads(sortline(*arguments, "--json"))
    assert teacher.stat().st_mtime_ns == written

    model = Model.read(out)
    lineage = model.manifest.lineage
    assert model.manifest.input_size == (128, 96)
    assert summary["parameters"] <= 0.15 * lineage["teacher"]["parameters"]
    assert lineage["student"]["taught_steps"] > 0
    runtimes = [Detector.load(out, "cpu").runtime, TorchRuntime(model, "cpu")]
    for runtime in runtimes:
        runtime.canvas[:] = read_picture(next(tiles.glob("val/images/*")))[::5, ::5, None]
    assert torch.cosine_similarity(*(torch.tensor(runtime.run()).flatten() for runtime in runtimes), dim=0) > 0.99
