"""Trigger to command, as a board sees it: a pty, harvesters, the student and the journal."""

import tempfile
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import cv2
import psutil

from rigs import gentl
from rigs.line import Board, Daemon, line_toml
from sortline_hardware.pictures import read_picture
from sortline_service.vision.model_file import Model

_PAUSE_S = 0.02
_IDLE_S = 5


def measure(model, pictures, device):
    """Gives the times in ms, and what the daemon costs."""
    with tempfile.TemporaryDirectory() as name, patch.dict("os.environ", SORTLINE_RIG=f"{name}/rig"):
        folder = Path(name)
        rig, board = gentl.CameraRig(gentl.build(folder), folder / "rig"), Board(folder / "board")
        camera = f"kind = 'genicam'\nproducer = '{rig.producer}'\nserial = '1001'\n"
        camera += "region = [0, 0, {1}, {0}]".format(*read_picture(pictures[0]).shape)
        toml = line_toml(board, camera, Model.read(model).manifest.types, model=model)
        started = time.perf_counter()
        with closing(rig), closing(Daemon(folder, toml.replace("[model]", f"[model]\ndevice = '{device}'"))) as daemon:
            ready_s = time.perf_counter() - started
            daemon.start()
            times_ms = []
            for path in pictures:
                rig.show(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE))
                time.sleep(_PAUSE_S)
                started = time.perf_counter()
                board.write(b"TRIG\n")
                board.command()
                times_ms.append((time.perf_counter() - started) * 1000)
            assert daemon.status()["counts"]["triggers"] == len(pictures)
            return times_ms, {"start to ready, s": ready_s, **_costs(psutil.Process(daemon.process.pid))}


def _costs(daemon):
    processes = [daemon, *daemon.children()]
    before_s = sum(sum(process.cpu_times()[:2]) for process in processes)
    time.sleep(_IDLE_S)
    spent_s = sum(sum(process.cpu_times()[:2]) for process in processes) - before_s
    return {
        "memory of all processes (RSS), MB": sum(process.memory_info().rss for process in processes) / 1e6,
        "idle CPU, % of one core": 100 * spent_s / _IDLE_S,
    }
