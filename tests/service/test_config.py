import re

import pytest

from sortline_hardware.errors import InputError
from sortline_service.config import Config, Gate, route

SMALLEST = """
[camera]
kind = "folder"
path = "画面/today"

[controller]
kind = "plain"
port = "COM3"

[[gates]]
number = 1
types = ["scalpel"]
"""


@pytest.fixture
def read(tmp_path):
    def read_(text, encoding="utf-8"):
        (tmp_path / "line.toml").write_bytes(text.encode(encoding))
        return Config.read(tmp_path / "line.toml")

    return read_


def test_defaults_are_safe_and_paths_start_at_the_file(read, tmp_path):
    config = read(SMALLEST)
    assert (config.server.host, config.controller.debounce_ms) == ("127.0.0.1", 5)
    assert (config.storage.path, config.camera.path) == (tmp_path / "data", tmp_path / "画面" / "today")


def test_a_file_saved_on_windows_reads_the_same(read):
    text = SMALLEST.replace('"画面/today"', r"'画面\today'").replace("[camera]", "[Camera]").replace("\n", "\r\n\r\n")
    assert read(text.replace('kind = "folder"', 'Kind = "Folder"'), "utf-8-sig") == read(SMALLEST)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("port =", "prot =", "unknown key controller.prot (did you mean port?)"),
        ("path =", "pth =", "unknown key camera.pth (did you mean path?)"),
        ("[camera]", "[camra]", "unknown key camra (did you mean camera?)"),
        ("number = 1", "number = 0", "gates.1.number: should be greater than or equal to 1"),
        ('"folder"', '"webcam"', "camera.kind must be one of folder, genicam, opencv"),
        ("[[gates]]", "[switch]\ngap_px = 5\n[[gates]]", "switch: set x_px if the belt runs across"),
        ("[[gates]]", "[[gates]]\ndistance_mm = 5", "gate 1: distance_mm needs a tracking controller"),
        ("[[gates]]", "[[gates]]\npulse_ms = 200", "waits 315 ms for a following part"),
        ('"plain"', '"Tracking"', "controller: set counts_per_mm"),
        ('"plain"', '"tracking"\nspeed_mm_s = 500', "gate 1: a tracking controller needs its distance_mm"),
        ('"plain"', '"arduino"', "controller.kind must be one of plain, tracking, plc"),
        ("[controller]", "[plc]\nwriters = ['192.168.0.10']\n[controller]", "192.168.0.10 cannot reach 127.0.0.1"),
        ("[controller]", "[robot]\ndirection = 'up'\n[controller]", "robot needs speed_mm_s"),
        ("[controller]", "[mqtt]\nhost = 'a'\ntopic = 'a'\nuser_name = 'b'\n[controller]", "did you mean username"),
        ("画面/today", r"C:\Users", "single quotes"),
        ("画面/today", r"C:\data", "single quotes"),
        ("画面/today", r"C:\new", "single quotes"),
        ('port = "COM3"', 'port = "COM3"\ncommand = "SORT {part}"', "must hold {gate}"),
        ('port = "COM3"', 'port = "COM3"\ncommand = "{gate} {type}"', "may hold only {part}, {gate} and {trigger}"),
        ('port = "COM3"', 'port = "COM3"\nPort = "COM4"', "a key stands twice"),
        ('["scalpel"]', '["scalpel"]\n[[gates]]\nnumber = 1\ntypes = []', "gate 1 is listed twice"),
        ('"folder"\npath = "画面/today"', '"opencv"\nsource = "rtsp://camera"', "needs latency_ms"),
        ('"folder"\npath = "画面/today"', '"opencv"\nlatency_ms = 300', "deadline_ms must be longer"),
        ("number = 1", "number = ", "line 11"),
    ],
)
def test_a_mistake_is_named(read, old, new, words):
    with pytest.raises(InputError, match=rf"line\.toml: .*{re.escape(words)}"):
        read(SMALLEST.replace(old, new))


def test_another_encoding_is_named(read):
    with pytest.raises(InputError, match="save it as UTF-8"):
        read(SMALLEST, "gbk")


def test_types_are_matched_to_the_model():
    one, two = Gate(number=1, types=["Clamp"]), Gate(number=2, types=["clamp"])
    assert route([one], ["clamp", "scalpel"]) == {"clamp": one}
    with pytest.raises(ValueError, match="given to gates 1 and 2"):
        route([one, two], ["clamp"])
    with pytest.raises(ValueError, match="the model's types are CLAMP, clamp"):
        route([one], ["CLAMP", "clamp"])
