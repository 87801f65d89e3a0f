"""Reruns the speed figures in docs/performance.md. Leave the machine otherwise idle."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "tests"))  # for the board and the camera

import frame_to_boxes  # noqa: E402
import trigger_to_command  # noqa: E402
from sortline_training.datasets import open_dataset  # noqa: E402

SIZES = {"parts": [(640, 480), (1280, 1024), (2448, 2048)], "thermal": [(320, 320), (640, 640)]}
PEER = HERE.parent / ".peer"


def peer_python():
    """Ultralytics is AGPL, so it lives in an environment of its own."""
    python = PEER / "bin" / "python"
    if not python.exists():
        venv.create(PEER, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "-r", HERE / "peer-requirements.txt"], check=True)
    return python


def row(name, times_ms, ours_ms):
    median, slow = np.percentile(times_ms, [50, 99])
    print(f"  {name:<20}{median:8.2f}{slow:8.2f}{median / np.median(ours_ms):8.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--set", choices=list(SIZES), default="parts", help="the photographs, and their model")
    parser.add_argument("--model", type=Path, help="in place of the set's own")
    parser.add_argument("--peer-python", type=Path, help="one that has Ultralytics, on a PC without the internet")
    arguments = parser.parse_args()
    if not os.environ.get("SORTLINE_DATA"):
        parser.error("set SORTLINE_DATA to the folder of real photographs; see docs/development.md")
    dataset, sizes = open_dataset(Path(os.environ["SORTLINE_DATA"]).resolve() / arguments.set), SIZES[arguments.set]
    model = (arguments.model or HERE / "models" / f"{arguments.set}.sortline").resolve()
    python, cache = arguments.peer_python or peer_python(), PEER / "exports" / arguments.set

    results = frame_to_boxes.measure(model, dataset, python, cache, arguments.device, sizes)

    print(f"{'ms':<22}{'median':>8}{'99th':>8}{'of ours':>9}")
    for size, contenders in results.items():
        print(f"Frame to boxes, {size}, {len(contenders['sortline'])} frames")
        for name, times_ms in contenders.items():
            row(name, times_ms, contenders["sortline"])
    line_ms, costs = trigger_to_command.measure(model, [one.path for one in dataset.split("val")], arguments.device)
    print(f"Trigger to command, {len(line_ms)} parts")
    row("sortline serve", line_ms, next(iter(results.values()))["sortline"])
    for name, value in costs.items():
        print(f"  {name}: {value:.1f}")


if __name__ == "__main__":
    main()
