"""Frame to boxes, beside the peer. Contenders take turns, so that a noisy minute hits them all."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sortline_service.vision.model_file import Model

_FRAMES_A_TURN, _CALIBRATION_PICTURES = 16, 32
_NETWORKS = ("yolov8n", "yolo26n")


class Case(NamedTuple):
    size: tuple[int, int]
    frames: int
    pause_ms: int = 20
    bayer: bool = False

    def __str__(self):
        return "{} x {} {}, {} ms apart".format(*self.size, "Bayer" if self.bayer else "mono", self.pause_ms)


def measure(model, dataset, peer_python, cache, device, cases):
    """Gives each case with each contender's times in ms. The peer gets an input of the same size as ours."""
    script, manifest = Path(__file__).with_name("contender.py"), Model.read(model).manifest
    pictures = [example.path for example in dataset.split("val")]
    (cache / "images").mkdir(parents=True, exist_ok=True)
    for example in dataset.split("train")[:_CALIBRATION_PICTURES]:
        shutil.copyfile(example.path, cache / "images" / example.path.name)
    shape = list(map(str, (len(manifest.types), *manifest.input_size)))
    commands = {"sortline": [sys.executable, script, "ours", model, device]}
    for network in _NETWORKS:
        for precision in ("cuda",) if device == "cuda" else ("float32", "int8"):
            commands[f"{network} {precision}"] = [peer_python, script, "peer", network, precision, cache, *shape]
    if device == "cpu" and manifest.architecture.is_default:
        commands["our teacher in torch"] = [sys.executable, script, "teacher", model]
    with ExitStack() as stack:
        contenders = {}
        for name, command in commands.items():
            print(f"preparing {name}", file=sys.stderr)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            contenders[name] = stack.enter_context(subprocess.Popen(command, cwd=cache, **pipes))
            _turn(contenders[name], pictures[:1], cases[0])
        for case in cases:
            times = {name: [] for name in contenders}
            chosen = [pictures[index] for index in np.linspace(0, len(pictures) - 1, case.frames, dtype=int)]
            for paths in np.array_split(chosen, max(len(chosen) // _FRAMES_A_TURN, 2)):
                for name, contender in contenders.items():
                    times[name] += _turn(contender, paths, case)
            yield case, times


def _turn(contender, paths, case):
    print(json.dumps([list(map(str, paths)), case.size, case.pause_ms, case.bayer]), file=contender.stdin, flush=True)
    return json.loads(contender.stdout.readline())
