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

import commands  # noqa: E402
import frame_to_boxes  # noqa: E402
import trigger_to_command  # noqa: E402
from frame_to_boxes import Case  # noqa: E402
from sortline_training.datasets import open_dataset  # noqa: E402

SIZES = [(640, 480), (1280, 1024), (2448, 2048)]
CASES = {
    "parts": [
        Case(SIZES[0], 400),
        Case(SIZES[0], 16, pause_ms=500),
        *(Case(size, 50) for size in SIZES[1:]),
        *(Case(size, 50, bayer=True) for size in SIZES),
    ],
    "thermal": [Case((320, 320), 160), Case((640, 640), 50)],
}
PEER = HERE.parent / ".peer"


def peer_python():
    """Ultralytics is AGPL, so it lives in an environment of its own."""
    python = PEER / "bin" / "python"
    if not python.exists():
        venv.create(PEER, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "-q", "-r", HERE / "peer-requirements.txt"], check=True)
    return python


def show(title, contenders):
    print(f"{title:<52}{'median':>8}{'99th':>8}{'of first':>9}")
    first_ms = np.median(next(iter(contenders.values())))
    for name, times_ms in contenders.items():
        median, slow = np.percentile(times_ms, [50, 99])
        print(f"  {name:<50}{median:8.2f}{slow:8.2f}{median / first_ms:8.2f}x", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--set", choices=list(CASES), default="parts", help="the photographs, and their model")
    parser.add_argument("--model", type=Path, help="in place of the set's own")
    parser.add_argument("--peer-python", type=Path, help="one that has Ultralytics, on a PC without the internet")
    parser.add_argument("--avx2", action="store_true", help="cap everyone's instruction set, as on a cheap PC")
    parser.add_argument("--brief", action="store_true", help="only the first size of frame")
    parts = ["boxes", "line", "links", "crowd", "rate", "commands"]
    parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    arguments = parser.parse_args()
    if not os.environ.get("SORTLINE_DATA"):
        parser.error("set SORTLINE_DATA to the folder of real photographs; see docs/development.md")
    if arguments.avx2:
        os.environ.update(ONEDNN_MAX_CPU_ISA="AVX2", ATEN_CPU_CAPABILITY="avx2")
    dataset, device = open_dataset(Path(os.environ["SORTLINE_DATA"]).resolve() / arguments.set), arguments.device
    model = (arguments.model or HERE / "models" / f"{arguments.set}.sortline").resolve()
    python, cache = arguments.peer_python or peer_python(), PEER / "exports" / arguments.set
    pictures = [one.path for one in dataset.split("val")]

    if "boxes" in arguments.only:
        cases = CASES[arguments.set][: 1 if arguments.brief else None]
        for case, contenders in frame_to_boxes.measure(model, dataset, python, cache, device, cases):
            show(f"Frame to boxes, ms, {case}", contenders)
    for name, trial in trigger_to_command.TRIALS.items():
        if name in arguments.only:
            show(
                f"Trigger to command, ms, {name}", trial(trigger_to_command.Line(model, pictures, device, dataset.path))
            )
    if "rate" in arguments.only:
        subprocess.run([sys.executable, HERE / "soak.py", "--flood", "--rate=15000", "--minutes=0.5"], check=True)
    if "commands" in arguments.only and device == "cpu":
        for name, seconds in commands.measure(model, pictures[0].parent, python, cache).items():
            print(f"{name:<52}{seconds:8.2f} s")


if __name__ == "__main__":
    main()
