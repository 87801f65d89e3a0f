import json
import zipfile
from contextlib import closing

import pytest

from rigs.line import Daemon, line_toml, wait_for
from sortline_hardware.errors import InputError
from sortline_service.config import Config
from sortline_service.replay import replay
from sortline_service.store.backup import back_up, restore
from sortline_service.vision.model_file import BUNDLED, Model


def test_replay_backup_and_restore_while_the_line_runs(sortline, serve, board, frames, tmp_path):
    model = Model.read(BUNDLED)
    model.write(tmp_path / "磁瓦.sortline")
    swapped = [{"H": "I", "I": "H", "J": "A", "A": "J"}.get(name, name) for name in model.manifest.types]
    model.with_manifest(types=swapped).write(tmp_path / "other.sortline")
    camera = frames({"H": 80}, {"J": 80}, {"I": 80}, {}, {})
    toml = line_toml(board, camera, "HJ", model=tmp_path / "磁瓦.sortline", controller="deadline_ms = 5000")
    daemon = serve(f"\ufeff{toml}[Storage]\r\nPath = 'old\\data'  # a remark\r\nsample_every = 2").start()
    assert [board.trigger()[1] for _ in range(5)] == [1, 2, 0, 0, 0]
    wait_for(lambda: daemon.api.get("/api/v1/parts/5/picture").is_success)
    assert [daemon.api.get(f"/api/v1/parts/{part}/picture").status_code for part in (1, 2)] == [404, 200]

    config = ["--config", tmp_path / "line.toml"]
    replayed = json.loads(sortline("replay", *config, "--model", tmp_path / "other.sortline", "--json"))
    assert (replayed["pictures"], replayed["same"]) == (4, 2)
    assert [(one["id"], one["change"]) for one in replayed["changed"]] == [(2, "now_recheck"), (3, "now_sorted")]

    assert "sortline is running" in sortline("doctor", *config)
    token = daemon.api.post("/api/v1/accounts", json={"name": "MES", "role": "viewer"}).json()["token"]
    recipes = daemon.api.get("/api/v1/recipes").json()
    sortline("backup", tmp_path / "line.zip", *config)
    rows = daemon.parts()
    daemon.close()
    for path in ("old", "frames", "磁瓦.sortline"):
        (tmp_path / path).rename(tmp_path / f"gone-{path}")
    new = tmp_path / "新 PC"
    sortline("restore", tmp_path / "line.zip", new)
    assert "is there already" in sortline("restore", tmp_path / "line.zip", new, fails=True)
    assert "# a remark" in (new / "line.toml").read_text("utf-8")
    assert sortline("replay", cwd=new) == "4 pictures: 4 as before\n"
    with closing(Daemon(new, (new / "line.toml").read_text("utf-8"))) as daemon:
        assert daemon.parts() == rows
        assert daemon.api.get("/api/v1/recipes").json() == recipes
        assert daemon.api.get("/api/v1/status", headers={"Authorization": f"Bearer {token}"}).json()["signed_in"]
        daemon.start()
        part, gate = board.trigger()
        assert (part > 10_000, gate) == (True, 1)

    with (new / "data" / "sortline.db").open("r+b") as database:
        database.seek(3 * 4096)
        database.write(b"damaged " * 512)
    for attempt in (
        lambda: back_up(new / "line.toml", tmp_path / "b.zip", pictures=False),
        lambda: list(replay(Config.read(new / "line.toml"), "", 1)[1]),
    ):
        with pytest.raises(InputError, match=r"sortline\.db: "):
            attempt()

    whole = (tmp_path / "line.zip").read_bytes()
    for damaged in (whole[:-100], whole[:200_000] + b"damaged" + whole[200_007:]):
        (tmp_path / "bad.zip").write_bytes(damaged)
        with pytest.raises(InputError, match="damaged, or not a sortline backup"):
            restore(tmp_path / "bad.zip", tmp_path / "nothing")
    assert not list(tmp_path.glob("nothing/*"))


def test_a_newer_backup_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("backup.json", '{"format": 2}')
    with pytest.raises(InputError, match="newer sortline"):
        restore(tmp_path / "a.zip", tmp_path)
