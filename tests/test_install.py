"""The product as users get it: outside the checkout, and without torch."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*arguments, cwd):
    done = subprocess.run(arguments, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A fresh environment with the wheel, which is built from the source archive."""
    folder = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)
    run(sys.executable, "-m", "venv", "venv", cwd=folder)
    scripts = folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    wheel = next(folder.glob("*.whl"))
    run(
        scripts / "pip",
        "install",
        "--only-binary=:all:",
        "--no-compile",
        "-c",
        ROOT / "constraints.txt",
        wheel,
        cwd=folder,
    )
    return scripts


def test_the_demo_sorts(installed, tmp_path, capsys):
    bins = json.loads(run(installed / "sortline", "demo", "--parts", "300", "--rate", "600", "--json", cwd=tmp_path))
    with capsys.disabled():
        print(f"\ndemo: {bins}", file=sys.stderr)
    assert (bins["parts"], bins["wrong"], bins["lost"]) == (300, 0, 0)
    assert bins["right"] >= 285
    assert bins["right"] + bins["recheck"] == 300


def test_only_training_needs_torch(installed, tmp_path):
    assert "torch" not in run(installed / "pip", "list", cwd=tmp_path)
    run(installed / "sortline", "dataset", "simulate", "tiles", "--images", "10", cwd=tmp_path)
    assert "mAP50" in run(installed / "sortline", "evaluate", "tiles", cwd=tmp_path)
    arguments = [installed / "sortline", "train", "tiles", "--out", "a.sortline"]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2
    assert "needs the train extra" in done.stderr
