from contextlib import closing

from rigs.line import line_toml
from rigs.tracking import TrackingRig
from sortline_service.config import Config
from sortline_service.doctor import cameras, examine


def findings(folder, toml):
    (folder / "line.toml").write_text(toml)
    return {one.subject: (one.ok, one.message) for one in examine(Config.read(folder / "line.toml"))}


def test_a_sound_line_passes_and_nothing_is_sent_or_left_behind(tmp_path, board, rig, tile_picture):
    rig.show(tile_picture(H=80))
    camera = f"kind = 'genicam'\nproducer = '{rig.producer}'\nserial = '1001'\nslack_ms = 1000"
    found = findings(tmp_path, line_toml(board, camera, "ABCDEFGH"))
    assert [ok for ok, _ in found.values()] == [True] * 7
    assert (found["focus"][1][:5], found["exposure"][1][:8]) == ("Sharp", "Well lit")
    assert "PC's limit alone" in found["rate"][1]
    assert any("serial 1001" in name for name in cameras(Config.read(tmp_path / "line.toml")))
    assert found["model"][1].endswith("no gate for I, J")
    assert found["camera"][1] == "its pictures are 640 x 480; it sees H"
    assert board.line(0) is None
    assert not (tmp_path / "data").exists()


def test_every_problem_is_named_at_once(sortline, tmp_path, board, frames):
    board.unplug()
    (tmp_path / "data").write_text("a file")
    found = findings(tmp_path, line_toml(board, frames({}), "Z") + "[switch]\ny_px = 500")
    causes = {"disk": "cannot be written", "model": "takes 'Z'", "controller": "No such file", "camera": "outside"}
    assert {subject: (ok, causes[subject] in message) for subject, (ok, message) in found.items()} == dict.fromkeys(
        causes, (False, True)
    )
    assert "mend the disk and the model" in sortline("doctor", cwd=tmp_path, fails=True)


def test_it_reads_a_tracking_controllers_inputs_and_gives_the_rate(tmp_path, board, frames):
    with closing(TrackingRig(board, "H", 240)) as plant:
        found = findings(tmp_path, plant.toml(frames({"H": 80})).replace("distance_mm = 1000.0", "distance_mm = 20"))
    assert "the beam is clear, the drive's contact is closed" in found["inputs"][1]
    assert "153 mm apart" in found["rate"][1]
    assert found["gates"][1].startswith("Gate 1 is too near")
