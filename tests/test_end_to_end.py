"""Photographs through a pty trigger, harvesters, the student and SQLite, and back out as commands."""

import sqlite3
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from rigs.line import line_toml
from sortline_hardware.pictures import read_picture
from sortline_hardware.simulator.dataset import write_dataset
from sortline_service.vision.model_file import BUNDLED
from sortline_training.datasets import open_dataset

MODELS = Path(__file__).parents[1] / "benchmarks" / "models"


@pytest.fixture
def sort(serve, board, rig, tmp_path, capsys):
    def sort_(data, model, settings="", as_sent=lambda picture: picture):
        dataset = open_dataset(data)
        camera = f"kind = 'genicam'\nproducer = '{rig.producer}'\nserial = '1001'\nslack_ms = 1000\n{settings}"
        toml = line_toml(board, camera, dataset.types, model=model, controller="deadline_ms = 5000")
        daemon = serve(toml).start()
        commands, single, several = [], Counter(), Counter()
        for example in dataset.split("val"):
            rig.show(as_sent(read_picture(example.path)))
            commands.append(board.trigger())
            gate, wanted = commands[-1][1], set(example.labels[:, 0] + 1)
            fate = "recheck" if not gate else "right" if wanted == {gate} else "wrong"
            (single if len(example.labels) == 1 else several)[fate] += 1
        assert board.line(0.3) is None
        assert daemon.close() == 0
        with closing(sqlite3.connect(tmp_path / "data" / "sortline.db")) as database:
            assert database.execute("SELECT id, gate FROM parts ORDER BY id").fetchall() == commands
        with capsys.disabled():
            print(f"\n{model.name}: one part {dict(single)}, several parts {dict(several)}", file=sys.stderr)
        return single, several

    return sort_


def test_real_photographs(sort, real_data):
    single, _ = sort(real_data / "parts", MODELS / "parts.sortline")
    assert single.total() == 540
    assert single["right"] >= 0.75 * 540
    assert single["wrong"] < 0.03 * 540


def test_thermal_photographs_as_mono16_counts(sort, real_data, tmp_path):
    rng = np.random.default_rng(0)

    def as_counts(picture):
        """Within a twentieth of the range, and as warm as the day happens to be."""
        grey = picture if picture.ndim == 2 else picture[..., 0]
        return (rng.integers(7000, 9000) + rng.uniform(4, 12) * grey).astype("<u2")

    settings = "pixel_format = 'Mono16'\nregion = [0, 0, 320, 320]"
    fates = sum(sort(real_data / "thermal", MODELS / "thermal.sortline", settings, as_counts), Counter())
    assert fates.total() == 423
    assert fates["right"] > 10 * fates["wrong"]  # few get a gate, since most scenes show several types
    dataset = open_dataset(real_data / "thermal")
    with closing(sqlite3.connect(tmp_path / "data" / "sortline.db")) as database:
        rows = zip(database.execute("SELECT type FROM parts ORDER BY id"), dataset.split("val"), strict=True)
        assert sum(name in {dataset.types[int(n)] for n in one.labels[:, 0]} for (name,), one in rows) > 0.8 * 423


def test_simulated_pictures(sort, tmp_path):
    list(write_dataset(tmp_path / "tiles", 200, seed=7))
    single, _ = sort(tmp_path / "tiles", BUNDLED)
    assert single["right"] >= 0.85 * single.total()
    assert single["wrong"] == 0
