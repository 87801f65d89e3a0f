"""Commands as whole processes, beside the peer's."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from contender import peer_environment
from sortline_service.vision.model_file import Model


def measure(model, folder, peer_python, cache):
    """Gives each one's median in seconds, over three turns."""
    width, height = Model.read(model).manifest.input_size
    ours = Path(sys.executable).with_name("sortline")
    commands = {"sortline --help": [ours, "--help"]}
    commands["sortline detect --no-identify"] = [ours, "detect", folder, "--model", model, "--no-identify"]
    commands["sortline detect"] = [ours, "detect", folder, "--model", model]
    # Its own entry point, with OpenVINO's telemetry off.
    yolo = "import sys; sys.modules['openvino_telemetry'] = None; from ultralytics.cfg import entrypoint; entrypoint()"
    for export in sorted(cache.glob("*_openvino_model")):
        options = [f"model={export}", f"source={folder}", f"imgsz={height},{width}", "save=False", "device=cpu"]
        commands[f"yolo predict, {export.name}"] = [peer_python, "-c", yolo, "detect", "predict", *options]
    times_s = {name: [] for name in commands}
    for _ in range(3):
        for name, command in commands.items():
            started_s = time.perf_counter()
            subprocess.run(
                command, cwd=cache, env=os.environ | peer_environment(cache), capture_output=True, check=True
            )
            times_s[name].append(time.perf_counter() - started_s)
    return {name: np.median(times) for name, times in times_s.items()}
