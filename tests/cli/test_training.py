import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import pytest
import safetensors.torch
import torch

from rigs.line import COMMAND, wait_for
from sortline_hardware.pictures import read_picture
from sortline_service.vision import Detector
from sortline_service.vision.model_file import BUNDLED, Model
from sortline_service.vision.torch_runtime import TorchRuntime
from sortline_training.collage import Variation
from sortline_training.datasets import open_dataset
from sortline_training.material import prepare_material
from sortline_training.methods import DEFAULT
from sortline_training.school import Budget, School

SMALL = ["--size", "128"]


@pytest.mark.parametrize("method", ["default", "lkd"])
def test_training_resumes_after_a_kill_and_exports_a_working_student(sortline, tiles, tmp_path, method):
    out = tmp_path / "new.sortline"
    arguments = ["train", tiles, "--out", out, "--minutes", "0.2", "--method", method, "--start", "teacher", *SMALL]
    arguments += ["--no-identify"]
    with subprocess.Popen([*COMMAND, *arguments]) as first:
        (teacher,) = wait_for(lambda: list(tmp_path.glob("new.work/*/teacher-*.pt")), 120)
        first.kill()
    written = teacher.stat().st_mtime_ns
    assert not out.exists()
    summary = json.loads(sortline(*arguments, "--json"))
    assert teacher.stat().st_mtime_ns == written

    model = Model.read(out)
    lineage = model.manifest.lineage
    assert model.manifest.input_size == (128, 96)
    assert summary["parameters"] <= (0.3 if method == "lkd" else 0.15) * lineage["teacher"]["parameters"]
    assert (lineage["student"]["architecture"] == "yolov8n-ldconv-ca") == (method == "lkd")
    assert lineage["student"]["taught_steps"] > 0
    runtimes = [Detector.load(out, "cpu").runtime, TorchRuntime(model, "cpu")]
    for runtime in runtimes:
        runtime.canvas[:] = read_picture(tiles / "val" / "images" / "000059.jpg")[::5, ::5, None]
    assert torch.cosine_similarity(*(torch.tensor(runtime.run()).flatten() for runtime in runtimes), dim=0) > 0.99
    assert "Teacher" in out.with_suffix(".html").read_text("utf-8")


def test_a_short_run_under_torchrun_starts_from_the_bundled_student_and_reports(tiles, tmp_path):
    names = ["<script>", "磁瓦", *"CDEFGHIJ"]
    data = tmp_path / "data.yaml"
    data.write_text(f"train: {tiles / 'train' / 'images'}\nnames: {json.dumps(names, ensure_ascii=False)}", "utf-8")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    arguments = [
        "-m",
        "sortline_cli",
        "train",
        data,
        "--out",
        tmp_path / "a.sortline",
        "--minutes=0.1",
        "--json",
        *SMALL,
    ]
    done = subprocess.run([*torchrun, *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["images"] == 8  # a fifth of the 42, since it names no val split

    manifest = Model.read(tmp_path / "a.sortline").manifest
    lineage = manifest.lineage
    assert len(manifest.identity.kinds) == 10
    assert "started_from" in lineage
    assert lineage["student"]["pictures"] == 2 * (32 if torch.cuda.is_available() else 8) * lineage["student"]["steps"]
    tags, texts, page = [], [], HTMLParser()
    page.handle_starttag, page.handle_data = lambda tag, own: tags.append((tag, dict(own))), texts.append
    page.feed((tmp_path / "a.html").read_text("utf-8"))
    assert set(names) <= {text.strip() for text in texts}
    assert not any(tag in ("script", "link") for tag, _ in tags)
    assert {own["src"][:5] for tag, own in tags if tag == "img"} == {"data:"}


def test_studies_write_their_tables_and_share_their_networks(sortline, tiles, tmp_path):
    arguments = [tiles, "--out", tmp_path, "--epochs", "0.2", "--json", *SMALL]
    rows = json.loads(sortline("study", "key", *arguments))["rows"]
    assert [row["name"] for row in rows[:3]] == ["teacher, paper", "control, paper", "paper"]
    assert rows[1]["parameters"] == rows[2]["parameters"] <= 0.15 * rows[0]["parameters"]
    assert len(list(tmp_path.glob("networks.work/*/teacher-*.pt"))) == 2
    assert "| control, default |" in (tmp_path / "key.md").read_text("utf-8")
    assert all(read_picture(tmp_path / name).std() > 0 for name in ("key.png", "key-curves.png"))
    assert json.loads(sortline("study", "key", *arguments))["rows"] == rows  # even the times: nothing ran again


def test_training_on_from_a_model_keeps_its_types_in_any_order(tiles, tmp_path):
    dataset, old = open_dataset(tiles), Model.read(BUNDLED).alone()
    old = old.with_manifest(types=["gone", *old.manifest.types[:0:-1]])  # so its J names what the set calls B
    material = prepare_material(dataset, 128, Variation(), tmp_path, lambda *_: None)
    network = School(material, 0, lambda *_: None).successor(old, DEFAULT.schooling, Budget(epochs=0.01)).network
    before, after = safetensors.torch.load(old.weights)["heads.0.weight"].float(), network.heads[0].weight
    assert torch.allclose(after[[0, 4, 6, 14]], before[[0, 4, 14, 6]], atol=0.01)
    assert after[5].abs().max() < 0.06


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--levels", "9000-7000"], "two rising counts"),
        (["--points", "5"], "belong to the lkd methods"),
        (["--teacher-epochs", "5"], "needs --epochs"),
    ],
)
def test_a_wrong_option_is_named(sortline, tiles, options, words):
    assert words in sortline("train", tiles, "--out", "a.sortline", *options, fails=True)


def test_a_type_called_unknown_is_refused_before_any_training(sortline, tiles, tmp_path):
    yaml = shutil.copytree(tiles, tmp_path / "set") / "data.yaml"
    yaml.write_text(re.sub(r"\bJ\b", "unknown", yaml.read_text()))
    assert "rename that type" in sortline("train", yaml, "--out", "a.sortline", fails=True)


def test_a_wrong_method_is_named(sortline, tiles):
    assert "choose one of default, paper" in sortline(
        "train", tiles, "--out", "a.sortline", "--method", "x", fails=True
    )
