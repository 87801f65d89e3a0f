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

SIZES = [(640, 480), (1280, 1024), (2448, 2048)]


def peer_python():
    """Ultralytics is AGPL, so it lives in an environment of its own."""
    folder = HERE.parent / ".peer"
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "-r", HERE / "peer-requirements.txt"], check=True)
    return python


def row(name, times_ms, ours_ms):
    median, slow = np.percentile(times_ms, [50, 99])
    print(f"  {name:<20}{median:8.2f}{slow:8.2f}{median / np.median(ours_ms):8.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--model", type=Path, default=HERE / "models" / "parts.sortline")
    arguments = parser.parse_args()
    if not os.environ.get("SORTLINE_DATA"):
        parser.error("set SORTLINE_DATA to the folder of real photographs; see docs/development.md")
    data, model = Path(os.environ["SORTLINE_DATA"]).resolve() / "parts", arguments.model.resolve()
    pictures = sorted((data / "val" / "images").iterdir())

    results = frame_to_boxes.measure(model, data, pictures, peer_python(), arguments.device, SIZES)
    line_ms, costs = trigger_to_command.measure(model, pictures, arguments.device)
    print(f"{'ms':<22}{'median':>8}{'99th':>8}{'of ours':>9}")
    for size, contenders in results.items():
        print(f"Frame to boxes, {size}, {len(contenders['sortline'])} frames")
        for name, times_ms in contenders.items():
            row(name, times_ms, contenders["sortline"])
    print(f"Trigger to command, 640 x 480, {len(line_ms)} parts")
    row("sortline serve", line_ms, results["640 x 480"]["sortline"])
    for name, value in costs.items():
        print(f"  {name}: {value:.1f}")


if __name__ == "__main__":
    main()
