"""Models and recipes, through the API of a running line."""

import io
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from rigs.line import line_toml, wait_for
from sortline_service.store.models import safe_name
from sortline_service.vision.model_file import BUNDLED


@pytest.fixture
def daemon(serve, board, frames):
    toml = line_toml(board, frames({"H": 80}), "HJ", controller="deadline_ms = 5000  # a remark")
    return serve(f"{toml}[storage]\nsample_every = 1\n").start()


def test_try_switch_between_two_parts_crash_and_roll_back(daemon, board, renamed_model, tmp_path):
    (first,) = daemon.ask("GET", "recipes")
    assert daemon.ask("POST", "line/roll-back", status=409)["code"] == "no_earlier_recipe"
    assert board.trigger() == (1, 1)
    model = daemon.ask(
        "POST", "models", params={"name": "..\\..\\新.sortline"}, content=renamed_model(H="=H").read_bytes()
    )
    assert model["id"].startswith("新.sortline@")
    new = {"name": "night", "model": model["id"], "gates": {"=H": 2, "J": 2, "A": 1}}
    for change, code in [
        ({"gates": {"H": 1}}, "unknown_type"),
        ({"gates": {"A": 3}}, "unknown_gate"),
        ({"name": first["name"]}, "name_taken"),
        ({"model": "../line.toml"}, "not_found"),
    ]:
        assert daemon.api.post("/api/v1/recipes", json=new | change).json()["code"] == code
    second = daemon.ask("POST", "recipes", new)
    assert daemon.ask("POST", "recipes", new | {"name": "again"}, 409)["cause"] == "night"
    daemon.ask("PATCH", f"recipes/{first['id']}", {"name": "day"})
    assert daemon.status()["recipe_name"] == "day"
    trial = daemon.ask("POST", f"recipes/{second['id']}/trial")
    assert (trial["pictures"], trial["other_gate"], trial["changed"][0]["now"]["type"]) == (1, 1, "=H")

    with ThreadPoolExecutor() as pool:
        switching, gates = pool.submit(daemon.ask, "POST", f"recipes/{second['id']}/activate"), [1]
        while not switching.done() or gates[-1] != 2:
            gates.append(board.trigger()[1])
            assert not (switching.done() and switching.exception())
    assert gates == sorted(gates)
    assert {(part["gate"], part["type"], part["recipe"]) for part in daemon.parts()} == {
        (1, "H", first["id"]),
        (2, "=H", second["id"]),
    }
    text = (tmp_path / "line.toml").read_text("utf-8")
    assert "# a remark" in text
    assert [gate["types"] for gate in tomllib.loads(text)["gates"]] == [["A"], ["=H", "J"]]
    for path in (f"models/{model['id']}", f"recipes/{second['id']}"):
        assert daemon.ask("DELETE", path, status=409)["code"] == "in_use"

    daemon.line_process().kill()
    wait_for(lambda: daemon.status()["state"] == "stopped" and "interrupted" in daemon.alarms())
    assert daemon.start().status()["recipe_name"] == "night"
    assert board.trigger()[1] == 2
    assert daemon.ask("POST", "line/roll-back")["id"] == first["id"]
    assert board.trigger()[1] == 1

    # A model that breaks on the disk leaves the line and its file as they are.
    text = (tmp_path / "line.toml").read_text("utf-8")
    next((tmp_path / "data" / "models").glob("*/新.sortline")).write_bytes(b"damaged")
    assert daemon.ask("POST", f"recipes/{second['id']}/activate", status=422)["code"] == "bad_model"
    assert ((tmp_path / "line.toml").read_text("utf-8"), board.trigger()[1]) == (text, 1)
    daemon.ask("DELETE", f"recipes/{second['id']}")
    daemon.ask("DELETE", f"models/{model['id']}")
    assert daemon.ask("GET", f"recipes/{second['id']}")["gates"] == new["gates"]

    (tmp_path / "line.toml").write_text(text.replace("number = 1", "number = 1\nactuator_ms = 15"), "utf-8")
    assert daemon.ask("POST", f"recipes/{first['id']}/activate", status=409)["code"] == "file_edited"
    actions = [change["action"] for change in daemon.ask("GET", "changes")["items"]][::-1]
    assert (
        " ".join(actions)
        == "start upload_model save_recipe rename_recipe activate_recipe start roll_back "
        + "delete_recipe delete_model"
    )


def test_uploads_are_checked_and_stay_in_their_folder(daemon, tile_picture, tmp_path):
    def altered(members):
        file = io.BytesIO()
        with zipfile.ZipFile(BUNDLED) as source, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in ({name: source.read(name) for name in source.namelist()} | members).items():
                archive.writestr(name, data)
        return file.getvalue()

    for upload in (b"", b"PK", altered({"cpu.xml": b"\x08\x07"}), altered({"cpu.bin": b""})):
        assert daemon.ask("POST", "models", content=upload, status=422)["code"] == "bad_model"
    daemon.ask("POST", "models?name=/../../out", content=altered({"../../out.py": b"print(1)"}))
    assert [path.relative_to(tmp_path).parts[:2] for path in tmp_path.rglob("out*")] == [("data", "models")]
    assert daemon.ask("POST", "detect", content=bytes(32 * 2**20 + 1), status=413)["cause"] == "32 MB"

    found = daemon.ask("POST", "detect", content=cv2.imencode(".png", tile_picture(J=80))[1].tobytes())
    assert (found["type"], found["gate"], found["width"], len(found["detections"])) == ("J", 2, 640, 1)
    assert daemon.ask("POST", "detect", content=b"GIF89a", status=422)["code"] == "bad_picture"
    huge = cv2.imencode(".png", np.zeros((8000, 8000), np.uint8))[1].tobytes()
    assert daemon.ask("POST", "detect", content=huge, status=413)["code"] == "too_many_pixels"
    assert daemon.status()["counts"]["triggers"] == 0


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("C:\\a\\磁瓦 v2.SORTLINE", "磁瓦-v2"),
        ("..", "model"),
        ("NUL", "NUL-model"),
        ("a@b\0:c", "a-b-c"),
        ("", "model"),
    ],
)
def test_a_models_name_is_made_safe(name, safe):
    assert safe_name(name) == f"{safe}.sortline"
