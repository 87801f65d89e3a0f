from rigs.line import line_toml
from sortline_service.config import Config
from sortline_service.doctor import examine


def findings(folder, toml):
    (folder / "line.toml").write_text(toml)
    return {one.subject: (one.ok, one.message) for one in examine(Config.read(folder / "line.toml"))}


def test_a_sound_line_passes_and_nothing_is_sent_or_left_behind(tmp_path, board, rig, tile_picture):
    rig.show(tile_picture(H=80))
    camera = f"kind = 'genicam'\nproducer = '{rig.producer}'\nserial = '1001'\nslack_ms = 1000"
    found = findings(tmp_path, line_toml(board, camera, "ABCDEFGH"))
    assert [ok for ok, _ in found.values()] == [True] * 4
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
