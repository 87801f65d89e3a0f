"""The identity check and teaching, against limits that each model brought with it. Nothing is tuned here."""

import argparse
import os
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from sortline_hardware.pictures import list_pictures, read_picture
from sortline_hardware.simulator.feed import Feed
from sortline_hardware.simulator.render import render
from sortline_hardware.simulator.tiles import TYPES, Shape, Tile
from sortline_service.teaching import teach
from sortline_service.vision import Detector
from sortline_service.vision.detector import size_of
from sortline_service.vision.model_file import BUNDLED, Model
from sortline_service.vision.verdict import judge
from sortline_training.datasets import open_dataset

PARTS = Path(__file__).resolve().parent / "models" / "parts.sortline"
ELEVENTH = Shape(44, 33, 26)  # between D and F
_PAUSE_S = 0.02


def bin_of(detector, picture):
    """A type, or the reason for a recheck."""
    best, doubt = judge(detector.inspect(picture), size_of(picture), detector.manifest)
    return doubt or best.type


def fate(detector, picture, truth):
    chosen = bin_of(detector, picture)
    return "right" if {chosen} == truth else "wrong" if chosen in detector.manifest.types else f"recheck ({chosen})"


def show(title, fates):
    print(f"{title}, {fates.total()}: " + ", ".join(f"{count} {name}" for name, count in fates.most_common()))


def drawn(feed, number, shape=None):
    tiles, rng = feed.tiles(number), np.random.default_rng([feed.seed, number, 2])
    if shape:
        tile = Tile.of("K", shape, rng)
        tiles = [tile.at(tiles[0].box_mm()[2] - tile.reach_mm(0), tiles[0].y_mm)]
    return render(tiles, rng), [tile.type for tile in tiles]


def real(_):
    data, detector = Path(os.environ["SORTLINE_DATA"]), Detector.load(PARTS, "cpu")
    dataset, fates = open_dataset(data / "parts"), defaultdict(Counter)
    for example in dataset.split("val"):
        truth = {dataset.types[int(index)] for index in example.labels[:, 0]}
        kind = "One part" if len(example.labels) == 1 else "Several parts"
        fates[kind][fate(detector, read_picture(example.path), truth)] += 1
    for folder in ("formats", "thermal", "tile-surfaces"):
        for path in list_pictures(data / folder, deep=True):
            picture = read_picture(path)
            grey = cv2.resize(picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), (640, 480))
            fates["Strangers as they are"][fate(detector, picture, None)] += 1
            fates["Strangers, grey and 640 x 480"][fate(detector, grey, None)] += 1
    for title, counted in fates.items():
        show(title, counted)


def line(arguments):
    detector, feed = Detector.load(BUNDLED, "cpu"), Feed(arguments.seed, stranger_share=0.05)
    fates, tiles, number = defaultdict(Counter), 0, 0
    while tiles < arguments.tiles:
        picture, types = drawn(feed, number := number + 1)
        kind = "touching pairs" if types[1:] else "known, free-lying" if types[0] in TYPES else types[0]
        fates[kind][fate(detector, picture, set(types))] += 1
        tiles += len(types)
    for title, counted in fates.items():
        show(f"Simulated, {title}", counted)


def eleventh(arguments):
    model, feed = Model.read(BUNDLED), Feed(arguments.seed + 1)
    pictures = [drawn(feed, number, ELEVENTH)[0] for number in range(1, 41)]
    started_s = time.perf_counter()
    taught = teach(model, "K", [partial(np.asarray, picture) for picture in pictures], None)
    print(f"Taught in {time.perf_counter() - started_s:.1f} s; recognised {taught.recognised:.0%}")
    before, after, fates = Detector.of(model), Detector.of(taught.model), defaultdict(Counter)
    for number in range(41, 41 + arguments.tiles // 30):
        fates["the new type"][fate(after, drawn(feed, number, ELEVENTH)[0], {"K"})] += 1
        picture, types = drawn(feed, number)
        for name, detector in (("the old types before", before), ("the old types after", after)):
            fates[name][fate(detector, picture, set(types))] += 1
    for title, counted in fates.items():
        show(f"Simulated, {title}", counted)


def cost(arguments):
    val = open_dataset(Path(os.environ["SORTLINE_DATA"]) / "parts").split("val")
    sets = {
        BUNDLED: [drawn(Feed(arguments.seed + 2), number)[0] for number in range(1, 201)],
        PARTS: [read_picture(example.path) for example in val if len(example.labels) == 1][:200],
    }
    for path, pictures in sets.items():
        times_ms = {identify: [] for identify in (False, True)}
        detectors = {identify: Detector.load(path, "cpu", identify) for identify in times_ms}
        for picture in pictures:
            for identify, detector in detectors.items():
                time.sleep(_PAUSE_S)
                started_s = time.perf_counter()
                detector.inspect(picture)
                times_ms[identify].append(1000 * (time.perf_counter() - started_s))
        alone, checked = (np.median(times) for times in times_ms.values())
        print(f"{path.name}: the student takes {alone:.2f} ms, and the check adds {checked - alone:.2f} ms")


def main():
    parts = {part.__name__: part for part in (real, line, eleventh, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(parts), nargs="+", default=list(parts))
    parser.add_argument("--tiles", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    if {"real", "cost"} & set(arguments.only) and not os.environ.get("SORTLINE_DATA"):
        parser.error("set SORTLINE_DATA to the folder of real photographs; see docs/development.md")
    for name in arguments.only:
        parts[name](arguments)


if __name__ == "__main__":
    main()
