import json
import subprocess
import sys

import pytest

from rigs.pictures import ELEVENTH, fed, hardware
from sortline_hardware.pictures import write_picture
from sortline_hardware.simulator.tiles import TYPES
from sortline_service.vision import Detector
from sortline_service.vision.model_file import BUNDLED, Model
from sortline_service.vision.verdict import judge


def saved(folder, pictures):
    folder.mkdir()
    for number, picture in enumerate(pictures):
        write_picture(folder / f"{number:02}.jpg", picture)
    return folder


def bins(model, pictures):
    detector = Detector.load(model, "cpu")
    verdicts = (judge(detector.inspect(picture), (640, 480), detector.manifest) for picture in pictures)
    return [None if doubt else best.type for best, doubt in verdicts]


def test_an_eleventh_tile_is_taught_without_torch_and_its_strays_are_named(tmp_path, tile_picture):
    strays = [
        tile_picture(),
        tile_picture(A=40, H=110),
        tile_picture(H=5),
        tile_picture(J=80),
        tile_picture(D=60)[:, :480],
    ]
    photos, out = saved(tmp_path / "磁瓦", [*fed(ELEVENTH, 34), *strays]), tmp_path / "k.sortline"
    (photos / "39.jpg").write_text("no picture")
    program = "import sys; sys.modules['torch'] = None; from sortline_cli.main import main; main()"
    command = [sys.executable, "-c", program, "teach", photos, "--type", " 新 K ", "--out", out, "--json"]
    verdict = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert list(verdict["strays"].values()) == ["no_part", "several", "cut_off", "odd", "picture_shape", "unreadable"]
    assert (verdict["passed"], verdict["gauged"], len(verdict["pairs"])) == (True, True, 10)
    new = bins(out, fed(ELEVENTH, 30, seed=1))
    assert set(new) <= {"新 K", None}
    assert new.count(None) <= 1
    old = [picture for shape in TYPES.values() for picture in fed(shape, 2, seed=2)]
    assert bins(out, old) == bins(BUNDLED, old)
    assert Detector.load(out, "cpu", identify=False).manifest.types == list(TYPES)


def test_a_line_begins_from_nothing_with_parts_that_are_no_tiles(sortline, tmp_path):
    model, start = tmp_path / "own.sortline", ["--fresh"]
    for kind in ("washer", "nut"):
        photos = saved(tmp_path / kind, hardware(kind, 30))
        assert "100% of its parts are recognised" in sortline("teach", photos, "--type", kind, "--out", model, *start)
        assert set(bins(model, hardware("bracket", 5))) == {None}
        start = ["--model", model]
    for kind in ("washer", "nut"):
        assert bins(model, hardware(kind, 10, seed=1)) == [kind] * 10
    sortline("teach", photos, "--type", "NUT", "--out", model, *start)
    assert json.loads(sortline("model", "info", model, "--json"))["types"] == ["washer", "NUT"]
    assert "no student" in sortline("detect", photos, "--model", model, "--no-identify", fails=True)


def test_of_two_types_fed_under_one_name_only_the_commoner_is_learnt(sortline, tmp_path):
    photos = saved(tmp_path / "photos", [*hardware("washer", 18), *hardware("bracket", 14)])
    verdict = json.loads(
        sortline("teach", photos, "--type", "a", "--fresh", "--out", tmp_path / "a.sortline", "--json")
    )
    assert verdict["pictures"] == 18
    assert set(bins(tmp_path / "a.sortline", hardware("bracket", 5, seed=1))) == {None}


def test_a_type_that_this_camera_cannot_tell_from_another_is_named(sortline, tmp_path):
    photos, out = saved(tmp_path / "photos", fed(TYPES["D"], 30)), tmp_path / "d.sortline"
    done = subprocess.run(
        [sys.executable, "-m", "sortline_cli", "teach", photos, "--type", "D2", "--out", out],
        capture_output=True,
        text=True,
    )
    assert "cannot tell it from D" in done.stdout or "Parts of type D would be taken" in done.stderr
    assert not out.exists() or "D2" not in bins(out, fed(TYPES["D"], 20, seed=1))


@pytest.mark.parametrize(
    ("name", "count", "words"),
    [("c", 1, "is taken"), ("Unknown", 1, "is taken"), ("a\nb", 1, "one line"), ("K", 5, "Fewer than 12")],
)
def test_what_cannot_be_taught_says_why(sortline, tmp_path, name, count, words):
    photos, out = saved(tmp_path / "photos", fed(ELEVENTH, count)), tmp_path / "k.sortline"
    assert words in sortline("teach", photos, "--type", name, "--out", out, fails=True)
    assert not out.exists()


def test_a_model_without_an_identity_check_says_so(sortline, tmp_path):
    Model.read(BUNDLED).alone().write(old := tmp_path / "old.sortline")
    photos = saved(tmp_path / "photos", fed(ELEVENTH, 1))
    assert "no identity check" in sortline("teach", photos, "--type", "K", "--model", old, "--out", old, fails=True)
