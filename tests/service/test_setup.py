"""Commissioning: meters, capacity, the test fire, and settings that are written into line.toml."""

import tomllib
from contextlib import closing

import cv2
import numpy as np
import pytest

from rigs.line import line_toml, wait_for
from rigs.tracking import TrackingRig
from sortline_firmware.controller import Controller
from sortline_firmware.wire import Reader, encode
from sortline_hardware.controllers.tracking_setup import setup_lines
from sortline_hardware.simulator.belt import Belt, Load
from sortline_service.capacity import capacity
from sortline_service.config import Config
from sortline_service.config_file import edited
from sortline_service.vision.meters import measure


@pytest.mark.parametrize("blur_px", [1, 2, 4])
@pytest.mark.parametrize("contrast", [60, 180])
def test_the_focus_meter_reads_the_blur_whatever_the_contrast(blur_px, contrast):
    picture = np.full((480, 640), 30.0)
    picture[100:300, 200:400] += contrast
    noisy = cv2.GaussianBlur(picture, (0, 0), blur_px) + np.random.default_rng(0).normal(0, 1.5, picture.shape)
    assert measure(noisy.astype(np.uint8), 320).blur_px == pytest.approx(blur_px, rel=0.2)


def test_the_meters_verdicts(tile_picture):
    picture = tile_picture(H=80)
    pictures = [picture, cv2.GaussianBlur(picture, (0, 0), 4), picture // 5, cv2.add(picture, 200), tile_picture()]
    meters = [measure(one, 320) for one in pictures]
    assert [one.exposure for one in meters[:4]] == ["good", "good", "dark", "bright"]
    assert [meters[n].focus for n in (0, 1, 4)] == ["sharp", "blurred", "no_edges"]


@pytest.mark.parametrize(("share", "fates"), [(1.03, {"fired"}), (0.95, {"close"})])
def test_the_firmware_sorts_at_the_stated_spacing_and_not_below(share, fates):
    controller = {"kind": "tracking", "port": "-", "counts_per_mm": 4, "longest_part_mm": 61}
    gates = [{"number": 1, "distance_mm": 600, "types": []}]
    config = Config.model_validate({"camera": {"kind": "opencv"}, "controller": controller, "gates": gates})
    holds = capacity(config, 5, 500)
    assert (holds.limit, holds.rate_per_min) == ("gate", int(60_000 / holds.spacing_ms))
    belt = Belt(config.gates, 4, lambda _: None)
    belt.speed_mm_s, firmware = 500, Controller(belt, 1)
    for number in range(5):
        belt.put(Load([], 60), 200 + number * share * holds.spacing_mm)
    lines, said = setup_lines(config.controller, config.gates)[1], []
    for step in range(3500):
        for number, (word, *fields) in enumerate([*lines, *[("PING", 1)] * (step % 100 == 0)], 1):
            belt.to_controller += encode(word, 1, 10 * step + number, belt.ticks_us(), *fields)
        belt.advance(1000)
        firmware.step()
        heard, belt.from_controller = Reader().feed(belt.from_controller), b""
        lines, said = [("SORT", line[4], 1, 0) for line in heard if line[0] == "TRIG"], said + heard
    assert {line[-1] for line in said if line[0] == "DONE" and line[4] < 5} == fates


@pytest.mark.parametrize(
    "text",
    [
        "# top\r\n[Camera]\r\nKind = 'x'  # why\r\n[[Gates]]\r\nNumber = 1\r\nPulse_MS = 5\r\n[[Gates]]\r\nnumber=2",
        "# top\ngates = [{number = 1, pulse_ms = 5}, {number = 2}]\ncamera.kind = 'x'  # why\n",
        "# top\n[[gates]]\nnumber = 1\npulse_ms = 5\n[camera]\nkind = 'x'  # why\n[[gates]]\nnumber = 2",
    ],
)
def test_an_edit_keeps_remarks_however_the_file_is_written(text):
    gates = {1: {"pulse_ms": None, "types": ['"\n磁']}, 2: None, 3: {"delay_ms": 9}}
    after = edited(text, {"camera": {"gain_db": 2}, "switch": {"x_px": 4, "y_px": None}, "gates": gates})
    assert ("# top" in after, "# why" in after, "\r\n" in after) == (True, True, "\r\n" in text)
    assert tomllib.loads(after.lower()) == {
        "camera": {"kind": "x", "gain_db": 2},
        "switch": {"x_px": 4},
        "gates": [{"number": 1, "types": ['"\n磁']}, {"number": 3, "types": [], "delay_ms": 9}],
    }


def test_a_tracking_line_is_commissioned(serve, board, rig, tile_picture, tmp_path):
    rig.show(tile_picture(H=80))
    camera = f"kind = 'genicam'\nproducer = '{rig.producer}'\nserial = '1001'\nslack_ms = 500"
    with closing(TrackingRig(board, "H", 120)) as plant:
        daemon, pulses, belt = serve(plant.toml(camera)), [], plant.machine.belt
        set_gate = belt.set_gate
        belt.set_gate = lambda gate, on: (pulses.append((gate, on)), set_gate(gate, on))
        view = wait_for(lambda: daemon.ask("GET", "setup/view"))
        assert (view["detections"][0]["type"], view["meters"]["focus"]) == ("H", "sharp")
        lamps = wait_for(
            lambda: (found := daemon.ask("GET", "setup/checks")["lamps"]) and found["speed_mm_s"] and found
        )
        assert lamps == {"beam": False, "drive": True, "sensors": [], "speed_mm_s": pytest.approx(800, rel=0.05)}
        daemon.ask("POST", "gates/3/test-fire")
        wait_for(lambda: pulses == [(3, True), (3, False)])

        settings, text = daemon.ask("GET", "setup")["settings"], (tmp_path / "line.toml").read_text()
        for change, code in [
            ({"camera": {"exposure_us": 1}}, "settings_refused"),
            ({"gates": [{"number": 1}]}, "invalid"),
        ]:
            assert daemon.api.put("/api/v1/setup", json=settings | change).json()["code"] == code
        assert (tmp_path / "line.toml").read_text() == text
        settings |= {"camera": {"exposure_us": 750}, "switch": {"x_px": 330}, "gates": settings["gates"][1:]}
        assert daemon.ask("PUT", "setup", settings)["settings"] == settings
        assert (rig.nodes()["ExposureTime"], daemon.status()["missed_alarms"]) == (750, [])
        facts = daemon.ask("GET", "changes")["items"][0]["facts"]
        assert (facts["switch.x_px"], facts["gate 1.distance_mm"]) == ([None, 330], [1000, None])

        daemon.start()
        assert daemon.ask("POST", "gates/3/test-fire", status=409)["code"] == "not_stopped"
        assert daemon.ask("PUT", "setup", settings, status=409)["code"] == "not_stopped"
        plant.feeding = True
        wait_for(
            lambda: any(rider["gate"] == 8 and rider["place"] > 0.2 for rider in daemon.ask("GET", "belt")["riders"])
        )
        wait_for(lambda: plant.machine.tally()["right"])
        assert {gate for gate, _ in pulses[2:]} == {8}


def test_a_plain_board_gets_no_test_that_it_could_take_for_a_part(serve, board, frames):
    toml = line_toml(board, frames({"H": 80}), "HJ") + "delay_ms = 300\n"
    daemon = serve(toml)
    assert daemon.ask("POST", "gates/1/test-fire", status=409)["code"] == "no_test_command"
    daemon.ask("POST", "gates/2/test-fire")
    assert board.line() == "SORT 0 2"
    board.trigger()
    assert daemon.ask("POST", "gates/2/test-fire", status=409)["code"] == "belt_not_clear"
    assert daemon.ask("PUT", "setup", daemon.ask("GET", "setup")["settings"], 409)["code"] == "parts_are_coming"
    assert board.line(0) is None
