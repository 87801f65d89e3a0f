import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from rigs import gentl
from sortline_hardware.pictures import write_picture
from sortline_hardware.simulator.render import render
from sortline_hardware.simulator.tiles import TYPES, Tile
from sortline_service.vision.model_file import BUNDLED, Model

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """With SORTLINE_NO_SKIPS set, only a test that needs a GPU may skip."""
    report = yield
    if report.skipped and os.environ.get("SORTLINE_NO_SKIPS") and not item.get_closest_marker("gpu"):
        report.outcome, report.longrepr = "failed", f"may not skip: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def program():
    def find(name, package, installer="apt-get install"):
        return shutil.which(name) or pytest.skip(f"needs {name}: {installer} {package}")

    return find


@pytest.fixture
def own_disk(program):
    """What to put before a command, so that it alone finds a small disk at a folder."""
    unshare = [program("unshare", "util-linux"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs user namespaces: sysctl kernel.unprivileged_userns_clone=1")
    return lambda folder, size: [*unshare, "sh", "-c", f'mount -t tmpfs -o size={size} disk "$0" && exec "$@"', folder]


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SORTLINE_DATA"):
        pytest.skip("needs the real photographs: set SORTLINE_DATA, as docs/development.md describes")
    return Path(os.environ["SORTLINE_DATA"]).resolve()


@pytest.fixture(scope="session")
def producer(program, tmp_path_factory):
    program("cc", "gcc")
    return gentl.build(tmp_path_factory.mktemp("producer"))


@pytest.fixture
def rig(producer, tmp_path, monkeypatch):
    monkeypatch.setenv("SORTLINE_RIG", str(tmp_path / "rig"))
    with closing(gentl.CameraRig(producer, tmp_path / "rig")) as camera:
        yield camera


@pytest.fixture
def board(tmp_path):
    pytest.importorskip("tty", reason="needs a pty, which Linux and macOS have")
    from rigs.line import Board

    board = Board(tmp_path / "board")
    yield board
    board.unplug()


@pytest.fixture
def serve(tmp_path, board):
    from rigs.line import Daemon

    with ExitStack() as stack:
        yield lambda toml, **options: stack.enter_context(closing(Daemon(tmp_path, toml, **options)))


@pytest.fixture
def chromium(program):
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        browser = playwright.chromium.launch(executable_path=program("chromium", "chromium"))
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def renamed_model(tmp_path_factory):
    """The bundled model, with other names for some of its types."""

    def write(**names):
        model, path = Model.read(BUNDLED), tmp_path_factory.mktemp("model") / "新 model.sortline"
        model.with_manifest(types=[names.get(name, name) for name in model.manifest.types]).write(path)
        return path

    return write


@pytest.fixture(scope="session")
def sortline():
    """Runs the command. Unless it should fail, gives its standard output; else its one message."""

    def run(*arguments, fails=False, **options):
        command = [sys.executable, "-m", "sortline_cli", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
        assert done.returncode == (2 if fails else 0), done.stderr
        assert not fails or len(done.stderr.splitlines()) == 1, done.stderr
        return done.stderr if fails else done.stdout

    return run


@pytest.fixture(scope="session")
def tile_picture():
    """A simulated picture of tiles, each given as its type and its place along the belt in mm."""

    def draw(**places):
        tiles = [Tile(name, TYPES[name], 0.4, False, 1, x_mm, 60) for name, x_mm in places.items()]
        return render(tiles, np.random.default_rng(0))

    return draw


@pytest.fixture
def frames(tmp_path, tile_picture):
    """Fills a folder camera with these pictures, and gives its table in line.toml."""

    def fill(*pictures):
        (tmp_path / "frames").mkdir()
        for number, places in enumerate(pictures):
            write_picture(tmp_path / "frames" / f"{number:03}.png", tile_picture(**places))
        return "kind = 'folder'\npath = 'frames'"

    return fill


@pytest.fixture(scope="session")
def tiles(sortline, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "磁瓦"
    sortline("dataset", "simulate", folder, "--images", 60, "--seed", 5)
    return folder
