import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from rigs.line import COMMAND, line_toml
from sortline_hardware.pictures import read_picture, write_picture
from sortline_service.config import Config
from sortline_service.vision.model_file import BUNDLED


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


def test_dataset_check_lists_problems_and_still_counts(sortline, tiles, tmp_path):
    assert json.loads(sortline("dataset", "check", tiles, "--json"))["splits"] == {"train": 42, "val": 18}
    copy = shutil.copytree(tiles, tmp_path / "copy")
    (copy / "val" / "labels" / "000059.txt").write_text("\n12 0.5 0.5 0.1 0.1")
    done = subprocess.run([*COMMAND, "dataset", "check", copy], capture_output=True, text=True)
    assert done.returncode == 2
    assert "000059.txt, line 2: type 12" in done.stdout
    assert "yolo: 60 pictures" in done.stdout
    assert "000059.txt, line 2: type 12" in sortline("evaluate", copy, fails=True)
