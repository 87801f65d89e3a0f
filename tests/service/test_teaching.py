"""Teaching, the inbox, retraining, calibration and drift, on the real daemon."""

import io
import time
import zipfile
from pathlib import Path

import numpy as np
import pytest

from rigs.line import line_toml, wait_for
from rigs.pictures import ELEVENTH, board_picture, fed
from sortline_hardware.pictures import write_picture
from sortline_hardware.simulator.tiles import TYPES, Shape
from sortline_service.vision.drift import PICTURES
from sortline_training.datasets import open_dataset

PATIENT = "deadline_ms = 5000"


@pytest.fixture
def line_of(serve, board, tmp_path):
    def start(pictures):
        (tmp_path / "frames").mkdir()
        for number, picture in enumerate(pictures):
            write_picture(tmp_path / "frames" / f"{number:03}.png", picture)
        toml = line_toml(board, "kind = 'folder'\npath = 'frames'", "CD", controller=PATIENT)
        return serve(toml + "[storage]\nsample_every = 1\n")

    return start


def feed(daemon, board, count):
    commands = [board.trigger() for _ in range(count)]
    wait_for(
        lambda: daemon.api.get(f"/api/v1/parts/{commands[-1][0]}/picture").is_success and len(daemon.parts()) >= count
    )
    return commands


def test_a_group_of_rechecks_becomes_a_type_that_sorts_and_can_be_rolled_back(line_of, board, tmp_path):
    daemon = line_of(
        [*fed(ELEVENTH, 30), *fed(Shape(27, 20, 14), 5), *fed(TYPES["C"], 9), *fed(ELEVENTH, 4, seed=1)]
    ).start()
    assert [gate for _, gate in feed(daemon, board, 44)] == [0] * 35 + [1] * 9
    new, other = (sorted(group["parts"]) for group in daemon.ask("GET", "inbox")[:2])
    assert set(new) <= set(range(1, 31))
    assert (len(new) > 26, other) == (True, [31, 32, 33, 34, 35])

    lesson = {"type": "<b>新</b>", "parts": [*new, 31, 999]}
    trial = daemon.ask("POST", "types/trial", lesson)
    assert {part["id"]: part["stray"] for part in trial["parts"] if part["stray"]} == {31: "odd", 999: "unreadable"}
    assert (trial["passed"], trial["recipe"], len(daemon.ask("GET", "recipes"))) == (True, None, 1)
    assert daemon.ask("POST", "types", lesson | {"gate": 9}, 422)["code"] == "unknown_gate"
    assert daemon.ask("POST", "types", {"type": "L", "parts": other}, 409)["code"] == "too_few_parts"
    recipe = daemon.ask("POST", "types", lesson | {"gate": 2})["recipe"]
    assert board.trigger()[1] == 0  # not before the switch
    assert daemon.ask("POST", f"recipes/{recipe}/activate")["gates"] == {"C": 1, "D": 2, "<b>新</b>": 2}
    assert [board.trigger()[1] for _ in range(2)] == [2, 2]
    daemon.ask("POST", "line/roll-back")
    assert feed(daemon, board, 1)[0][1] == 0

    assert daemon.ask("POST", "labels", {"type": "Z", "parts": other}, 422)["code"] == "unknown_type"
    assert daemon.ask("POST", "labels", {"type": "J", "parts": other}) == {"pictures": 5}
    assert not {*new, *other} & {part for group in daemon.ask("GET", "inbox") for part in group["parts"]}
    daemon.ask("POST", f"recipes/{recipe}/activate")
    zipfile.ZipFile(io.BytesIO(daemon.api.get("/api/v1/exports/dataset").content)).extractall(tmp_path / "set")
    dataset = open_dataset(tmp_path / "set")
    counts = np.bincount([int(example.labels[0, 0]) for example in dataset.examples])
    assert dict(zip(dataset.types, counts, strict=True)) == {"<b>新</b>": len(new) + 2, "J": 5, "C": 9}


def test_a_type_that_is_taught_again_leaves_none_of_its_first_parts_in_the_dataset(line_of, board, tmp_path):
    daemon = line_of([*fed(ELEVENTH, 20), *fed(Shape(27, 20, 14), 20), *fed(TYPES["C"], 2)]).start()
    for first, count in ((1, 15), (21, 27)):  # the first teaching's last five parts are sorted by it
        feed(daemon, board, count)
        recipe = daemon.ask("POST", "types", {"type": "K", "parts": [*range(first, first + 15)], "gate": 2})["recipe"]
        daemon.ask("POST", f"recipes/{recipe}/activate")
    assert sum(part["type"] == "K" and part["outcome"] == "sorted" for part in daemon.parts()) >= 4
    names = zipfile.ZipFile(io.BytesIO(daemon.api.get("/api/v1/exports/dataset").content)).namelist()
    assert {int(Path(name).stem) for name in names} == {*range(21, 36), 41, 42}
    assert len(list((tmp_path / "data" / "labelled" / "replaced").glob("*.jpg"))) == 15


def test_retraining_makes_a_model_while_the_line_sorts(line_of, board):
    daemon = line_of([*fed(TYPES["C"], 12), *fed(TYPES["D"], 12, seed=1)]).start()
    daemon.ask("POST", "training", {"minutes": 0.1})
    assert "no pictures" in wait_for(lambda: daemon.ask("GET", "training")["remark"])
    feed(daemon, board, 24)
    daemon.ask("POST", "training", {"minutes": 60})
    assert daemon.ask("POST", "training", {"minutes": 1}, 409)["code"] == "busy"
    assert daemon.ask("DELETE", "training")["state"] == "cancelled"
    wait_for(lambda: daemon.api.post("/api/v1/training", json={"minutes": 0.1}).is_success)
    assert board.trigger()[1] == 1
    ending = wait_for(lambda: (now := daemon.ask("GET", "training"))["state"] != "running" and now, 400)
    assert ending["state"] == "done", ending
    assert {model["id"]: model["types"] for model in daemon.ask("GET", "models")}[ending["model"]] == ["C", "D"]


def test_a_calibrated_line_records_millimetres(line_of, board, tmp_path):
    daemon = line_of([board_picture(0), *fed(TYPES["C"], 1)])
    assert daemon.ask("POST", "setup/calibration", {"square_mm": 8}, 409)["code"] == "no_board"
    wait_for(lambda: daemon.ask("GET", "setup/view"))
    camera = daemon.ask("POST", "setup/calibration", {"square_mm": 8})
    assert (camera["mm_per_px"], camera["residual_mm"]) == pytest.approx((0.25, 0), abs=0.03)
    (low, high), text = camera["tolerances"][2]["length_mm"], (tmp_path / "line.toml").read_text()
    assert 38 < low < 39.6 < 40.4 < high < 42
    assert "[calibration]" in text
    daemon.start()
    assert [gate for _, gate in feed(daemon, board, 2)] == [0, 1]
    extent = daemon.parts()[-1]["detections"][0]["extent_mm"]
    assert (extent["length"], extent["width"]) == pytest.approx((40, 30), abs=0.7)


def test_a_dimmed_lamp_raises_an_alarm_until_the_commissioning_picture_is_taken_again(line_of, board, tmp_path):
    pictures = fed(TYPES["C"], PICTURES)
    daemon = line_of(pictures).start()

    def commission():
        assert daemon.ask("POST", "setup/commissioning")["pictures_missing"] == PICTURES
        wait_for(lambda: board.trigger() and not daemon.ask("GET", "setup/camera")["pictures_missing"], 60)

    commission()
    assert daemon.ask("GET", "setup/camera")["commissioned_at"]
    for number, picture in enumerate(pictures):
        write_picture(tmp_path / "new.png", (picture * 0.7).astype(np.uint8))
        (tmp_path / "new.png").replace(tmp_path / "frames" / f"{number:03}.png")
    wait_for(lambda: board.trigger() and not time.sleep(0.2) and "light" in daemon.alarms(), 60)
    commission()
    assert "light" not in daemon.alarms()
