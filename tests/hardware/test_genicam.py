"""The GenICam camera, through real harvesters."""

import queue
import time
from contextlib import ExitStack
from pathlib import Path

import genicam
import numpy as np
import pytest

from rigs.line import wait_for
from sortline_hardware.cameras.settings import GenicamSettings
from sortline_hardware.cameras.station import Station
from sortline_hardware.controllers import Trigger
from sortline_hardware.levels import eight_bits


class Taker:
    def __init__(self, settings):
        self._delivered = queue.Queue()
        self.station = Station(settings.build(), lambda _, picture, __: self._delivered.put(picture))
        self.station.keeper.start()
        self.problem = self.station.keeper.first_problem(30)

    def take(self, age_s=0):
        asked = self.station.request(1, Trigger(time.perf_counter() - age_s))
        return self._delivered.get(timeout=10) if asked else None


@pytest.fixture
def open_camera(rig):
    with ExitStack() as stack:

        def open_(**changes):
            # The slack is wide, so that a busy test machine misses no picture.
            usual = {"producer": rig.producer, "serial": "1001", "region": (0, 0, 16, 4), "slack_ms": 200}
            taker = Taker(GenicamSettings(**usual | changes))
            stack.callback(taker.station.keeper.close)
            return taker

        yield open_


def grey(rig, value):
    rig.show([value] * 64)


@pytest.mark.parametrize(("pixel_format", "dimensions"), [("Mono8", 2), ("RGBa8", 3)])
def test_the_genicam_wheels_own_producer(open_camera, pixel_format, dimensions):
    viky = {"producer": Path(genicam.__file__).with_name("viky.cti"), "serial": "1", "region": None}
    camera = open_camera(**viky, trigger="none", pixel_format=pixel_format, timeout_ms=1000)
    assert camera.problem is None
    first, second = camera.take(), camera.take()
    assert first.ndim == dimensions
    assert first.std() > 0
    assert not np.array_equal(first, second)  # it shows a moving ball


def test_a_camera_without_a_trigger_says_what_to_set(open_camera):
    camera = open_camera(producer=Path(genicam.__file__).with_name("viky.cti"), serial="0", region=None)
    assert 'set trigger = "none"' in camera.problem


def test_settings_reach_the_chosen_camera(rig, open_camera):
    camera = open_camera(serial=1002, exposure_us=250, gain_db=3.5, region=(8, 6, 32, 10), nodes={"ReverseX": True})
    assert camera.take().shape == (10, 32)
    wanted = {"OpenedSerial": 1002, "ExposureAuto": 0, "ExposureTime": 250, "Gain": 3.5, "OffsetX": 8, "OffsetY": 6}
    assert (wanted | {"ReverseX": 1, "AcquisitionMode": 0}).items() <= rig.nodes().items()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"producer": Path("missing.cti")}, "missing.cti is not there"),
        ({"producer": Path(__file__)}, "does not load"),
        ({"serial": "7"}, "no camera has this serial number; found 1001, 1002"),
        ({"serial": None}, "set serial to choose a camera; found 1001, 1002"),
        ({"exposure_us": 1}, "ExposureTime refuses 1.0: it takes 10 to 100000"),
        ({"region": (0, 0, 18, 4)}, "Width refuses 18: it takes 8 to 1280 in steps of 4"),
        ({"trigger": "hardware", "trigger_source": "Line9"}, "it takes Software, Line0"),
        ({"nodes": {"Gamm": 1}}, "no node Gamm"),
        ({"nodes": {"Width": "wide"}}, "Width refuses 'wide'"),
        ({"pixel_format": "YUV422_8"}, "YUV422_8 is not Mono"),
    ],
)
def test_a_wrong_setting_is_named(open_camera, changes, words):
    assert words in open_camera(**changes).problem


def pack(values, bits, packing):
    """One row as the pixel format naming convention lays it out, bit by bit."""
    values = list(map(int, values))
    if packing == "Packed":
        low = bits - 8
        pairs = zip(values[::2], values[1::2], strict=True)
        return b"".join(bytes([a >> low, a % 2**low | (b % 2**low) << 4, b >> low]) for a, b in pairs)
    step = bits if packing or bits == 8 else 16
    return sum(value << step * index for index, value in enumerate(values)).to_bytes(len(values) * step // 8, "little")


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize(
    ("bits", "packing"), [(8, ""), (10, ""), (10, "p"), (10, "Packed"), (12, "p"), (12, "Packed"), (14, ""), (16, "")]
)
def test_mono_formats(rig, open_camera, bits, packing, padding):
    picture = np.random.default_rng(0).integers(2**bits, size=(4, 16))
    rig.show(b"".join(pack(row, bits, packing) + b"\xff" * padding for row in picture))
    camera = open_camera(pixel_format=f"Mono{bits}{packing}", nodes={"RowPadding": padding})
    first = camera.take()
    grey(rig, 0)
    for _ in range(9):  # every buffer is used again
        camera.take()
    assert np.array_equal(first if bits == 8 else first.values, picture)
    assert np.array_equal(eight_bits(first, "top"), picture >> bits - 8)


@pytest.mark.parametrize(
    ("name", "rows", "bits", "packing"),
    [
        ("BayerRG8", ("RG", "GB"), 8, ""),
        ("BayerGR8", ("GR", "BG"), 8, ""),
        ("BayerGB8", ("GB", "RG"), 8, ""),
        ("BayerBG8", ("BG", "GR"), 8, ""),
        ("BayerRG12p", ("RG", "GB"), 12, "p"),
        ("BayerGB16", ("GB", "RG"), 16, ""),
        ("RGB8", ("RGBRGB",) * 2, 8, ""),
        ("RGB12", ("RGBRGB",) * 2, 12, ""),
        ("BGR8", ("BGRBGR",) * 2, 8, ""),
        ("BGRa8", ("BGRaBGRa",) * 2, 8, ""),
    ],
)
def test_colour_formats_give_bgr(rig, open_camera, name, rows, bits, packing):
    light = {"R": 200, "G": 100, "B": 20, "a": 255}
    rig.show(
        b"".join(pack([(light[letter] + 1 << bits - 8) - 1 for letter in row * 8], bits, packing) for row in rows * 2)
    )
    assert np.array_equal(open_camera(pixel_format=name).take(), np.full((4, 16, 3), (20, 100, 200)))


@pytest.mark.parametrize("fate", "ilxd")
def test_after_a_bad_frame_each_trigger_has_its_own_picture(rig, open_camera, fate):
    camera = open_camera(nodes={"NextFrameId": 65533})
    seen = []
    for value in range(1, 7):
        grey(rig, value)
        rig.next_fate(fate if value == 2 else "o")
        picture = camera.take()
        seen.append(None if picture is None else picture[0, 0])
    assert seen == [1, None, 3, 4, 5, 6]


def test_a_trigger_that_waited_too_long_gets_no_picture(open_camera):
    assert open_camera().take(age_s=0.3) is None


@pytest.mark.parametrize("fate", "oilx")
def test_hardware_trigger(rig, open_camera, fate):
    camera = open_camera(trigger="hardware", timeout_ms=300, nodes={"NextFrameId": 65534})
    seen = []
    for value in range(1, 6):
        time.sleep(0.35 if value == 3 else 0.01)
        grey(rig, value)
        rig.pulse(fate if value == 2 else "o")
        picture = camera.take()
        seen.append(None if picture is None else picture[0, 0])
    assert seen == [1, 2 if fate == "o" else None, 3, 4, 5]


def test_a_frame_without_a_trigger_is_not_given_to_the_next_part(rig, open_camera):
    camera = open_camera(trigger="hardware")
    grey(rig, 1)
    rig.pulse()
    time.sleep(1.2)
    grey(rig, 2)
    rig.pulse()
    assert camera.take()[0, 0] == 2
    assert camera.station.health().counts["stray_frames"] == 1


def test_it_comes_back_after_an_unplug_with_its_settings(rig, open_camera):
    camera = open_camera()
    for value in (1, 2):
        rig.unplug()
        wait_for(lambda: not camera.station.health().ok)
        assert camera.take() is None
        wait_for(lambda: "finds no camera" in camera.station.health().problem)
        grey(rig, value)
        rig.plug()
        wait_for(lambda: camera.station.health().ok)
        assert np.array_equal(camera.take(), np.full((4, 16), value))
