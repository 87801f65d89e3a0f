"""Frame to boxes, beside the peer. Contenders take turns, so that a noisy minute hits them all."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from sortline_service.vision.model_file import Model

_FRAMES_A_TURN, _CALIBRATION_PICTURES = 50, 32
_NETWORKS = ("yolov8n", "yolo26n")


def measure(model, dataset, peer_python, cache, device, sizes):
    """Gives, for each size, each contender's times in ms. The peer gets an input of the same size as ours."""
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
    with ExitStack() as stack:
        contenders = {}
        for name, command in commands.items():
            print(f"preparing {name}", file=sys.stderr)
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            contenders[name] = stack.enter_context(subprocess.Popen(command, cwd=cache, **pipes))
            _turn(contenders[name], pictures[:1], sizes[0])
        results = {}
        for size in sizes:
            times = results["{} x {}".format(*size)] = {name: [] for name in contenders}
            chosen = pictures if size == sizes[0] else pictures[::8]
            for paths in np.array_split(chosen, max(len(chosen) // _FRAMES_A_TURN, 1)):
                for name, contender in contenders.items():
                    times[name] += _turn(contender, paths, size)
        return results


def _turn(contender, paths, size):
    print(json.dumps([list(map(str, paths)), size]), file=contender.stdin, flush=True)
    return json.loads(contender.stdout.readline())
