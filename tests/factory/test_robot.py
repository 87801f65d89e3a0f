import json
import socket
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigs.line import wait_for
from rigs.peers import START, free_port
from rigs.tracking import TrackingRig
from sortline_service.factory.robot import as_line
from sortline_service.link_settings import RobotSettings
from sortline_service.picks import Pick, Picker
from sortline_service.recipe import Recipe
from sortline_service.records import Reason, Record
from sortline_service.vision import Detection
from sortline_service.vision.calibration import Calibration
from sortline_service.vision.model_file import BUNDLED, Model

QUARTER_MM = {"picture_size": [640, 480], "to_mm": [0.25, 0, 0, 0, 0.25, 0, 0, 0, 1], "residual_mm": 0}
CALIBRATION = "[calibration]\n" + "".join(f"{key} = {value}\n" for key, value in QUARTER_MM.items())
RECIPE = Recipe("m", Model.read(BUNDLED).manifest, {"A": 1, "B": 2})


def test_each_part_is_told_once_with_its_place_and_the_latched_count(serve, plc, frames):
    camera, port = frames({"C": 40}, {"C": 110, "H": 40}, {"H": 115, "A": 45}), free_port()
    toml = f"[server]\nport = 0\n[camera]\n{camera}\n[controller]\nkind = 'plc'\ndeadline_ms = 5000\n{plc.toml()}"
    toml += f"[robot]\nport = {port}\ndirection = 'right'\ncounts_per_mm = 10\n{CALIBRATION}"
    daemon = serve(toml + "[[gates]]\nnumber = 4\ntypes = ['C', 'H']")
    plc.get_ready()
    plc.order(START)
    with (
        socket.create_connection(("127.0.0.1", port), 20) as robot,
        daemon.api.stream("GET", "/api/v1/events") as events,
    ):
        for count in (2**32 - 300, 400, 1150):
            plc.trigger(count)
        text = robot.makefile(newline="")
        lines = [text.readline().split(",") for _ in range(3)]
        picks = (json.loads(line[6:]) for line in events.iter_lines() if "x_mm" in line)
        assert [next(picks)["type"] for _ in range(3)] == ["C", "H", "A"]
    assert [[*line[:3], *line[6:]] for line in lines] == [
        ["1", "1", "4", str(2**32 - 300), "identified", "C\r\n"],
        ["2", "1", "4", "400", "identified", "H\r\n"],
        ["3", "1", "0", "1150", "no_gate", "A\r\n"],
    ]
    for line, x_mm in zip(lines, (40, 40, 45), strict=True):
        assert list(map(float, line[3:6])) == pytest.approx([x_mm, 60, 22.9], abs=1)


def test_the_tracking_controller_latches_its_encoder(serve, board, frames):
    with closing(TrackingRig(board, "H", 600)) as plant:
        daemon = serve(plant.toml(frames({"H": 80})) + f"[robot]\nport = {free_port()}\ndirection = 'right'")
        plant.feeding = True
        wait_for(lambda: len(counts := [one["encoder_count"] for one in daemon.parts()]) > 3 and counts)
        counts = [one["encoder_count"] for one in daemon.parts() if one["encoder_count"] is not None]
        assert len(counts) > 1
        assert counts == sorted(set(counts))
        assert "calibrated" in daemon.status()["devices"]["robot"]["problem"]


@given(st.lists(st.tuples(st.integers(22, 200), st.integers(20, 100), st.floats(-2, 2)), max_size=30), st.booleans())
def test_however_close_the_parts_ride_each_is_picked_once(parts, by_encoder):
    """Each part takes a picture as it reaches 100 mm. The belt's way is known to 2 mm."""
    belt = {"counts_per_mm": 10} if by_encoder else {"speed_mm_s": 500}
    picker, told = Picker(RobotSettings(direction="left", **belt)), []
    ways_mm = [sum(gap for gap, *_ in parts[: number + 1]) for number in range(len(parts))]
    for number, (way_mm, (*_, slip_mm)) in enumerate(zip(ways_mm, parts, strict=True)):
        places = [(100 + own_mm - way_mm, y_mm) for own_mm, (_, y_mm, _) in zip(ways_mm, parts, strict=True)]
        boxes = [(max(4 * x - 40, 0), 4 * y - 40, min(4 * x + 40, 640), 4 * y + 40) for x, y in places if 0 < x < 160]
        record = Record(
            number, (way_mm + slip_mm) / 500, recipe=RECIPE.id, encoder_count=round(10 * (way_mm + slip_mm))
        )
        record.detections = [Detection("A", 1, box, 1, 1) for box in boxes]
        picks = picker.new_parts(record, RECIPE, Calibration(**QUARTER_MM), None)
        told += [(round(way_mm + pick.x_mm - 100), pick.gate) for pick in picks]
    assert sorted(told) == [(way_mm, 1) for way_mm in ways_mm]


def test_a_part_in_doubt_gets_no_gate():
    touching = [Detection("A", 1, (100, 100, 200, 200), 1, 1), Detection("B", 1, (190, 100, 290, 200), 1, 1)]
    record = Record(1, 0, recipe=RECIPE.id, detections=[*touching, Detection("B", 1, (400, 100, 500, 200), 1, 1)])
    for veto, gates in ((None, [0, 0, 2]), (Reason.STOPPED, [0, 0, 0])):
        picker = Picker(RobotSettings(direction="up", speed_mm_s=1))
        picks = picker.new_parts(record, RECIPE, Calibration(**QUARTER_MM), veto)
        assert [pick.gate for pick in picks] == gates


def test_an_encoder_that_stands_is_noticed():
    picker, noticed = Picker(RobotSettings(direction="up", counts_per_mm=1)), []
    for count in (0, 0, 500, None):
        picker.new_parts(Record(1, 0, encoder_count=count), RECIPE, Calibration(**QUARTER_MM), None)
        noticed.append(picker.is_uncounted)
    assert noticed == [False, True, False, True]


def test_a_types_name_cannot_make_a_field_or_a_line():
    pick = Pick(1, 1, 0, "磁,\r\n9", Reason.UNSURE, 1.5, 2.0, None, None)
    assert as_line(pick) == "1,1,0,1.5,2.0,,,unsure,磁   9\r\n"
