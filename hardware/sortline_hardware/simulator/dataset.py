"""Labelled tile pictures in YOLO format, mixed like the magnet tile paper's set."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from sortline_hardware.errors import InputError
from sortline_hardware.pictures import write_picture
from sortline_hardware.simulator.render import HEIGHT_MM, WIDTH_MM, render
from sortline_hardware.simulator.tiles import TYPES, Tile

SEVERAL_SHARE = 0.31
MOST_COVERED = 0.6
VAL_SHARE = 0.3


def write_dataset(out: Path, images: int, seed: int) -> Iterator[Path]:
    """Writes the set, and yields each picture's path as it is done."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out}: is not empty; name a new folder")
    for split in (out / "train", out / "val"):
        (split / "images").mkdir(parents=True)
        (split / "labels").mkdir()
    names = "".join(f"  {index}: {name}\n" for index, name in enumerate(TYPES))
    (out / "data.yaml").write_text(f"train: train/images\nval: val/images\nnames:\n{names}")
    for number in range(images):
        rng = np.random.default_rng([seed, number])
        tiles = scatter(rng)
        split = out / ("val" if number >= images * (1 - VAL_SHARE) else "train")
        (split / "labels" / f"{number:06}.txt").write_text("".join(map(_label, tiles)))
        path = split / "images" / f"{number:06}.jpg"
        write_picture(path, render(tiles, rng))
        yield path


def scatter(rng: np.random.Generator) -> list[Tile]:
    """The tiles of one picture, all wholly in view: apart, touching or on top of each other."""
    count = rng.integers(2, 5) if rng.random() < SEVERAL_SHARE else 1
    tiles: list[Tile] = []
    while len(tiles) < count:
        tile = Tile.random(rng)
        for _ in range(20):  # keeps the type, so that large tiles are as common as small ones
            placed = tile.at(rng.uniform(0, WIDTH_MM), rng.uniform(0, HEIGHT_MM))
            if tiles and rng.random() < 0.25:
                placed = tile.pushed_against(tiles[-1], rng.uniform(0, math.tau))
            stack = [*tiles, placed]
            if _in_view(placed) and all(
                below.covered_by(stack[index + 1 :]) <= MOST_COVERED for index, below in enumerate(tiles)
            ):
                tiles = stack
                break
    return tiles


def _in_view(tile: Tile) -> bool:
    x0, y0, x1, y1 = tile.box_mm()
    return x0 > 0 and y0 > 0 and x1 < WIDTH_MM and y1 < HEIGHT_MM


def _label(tile: Tile) -> str:
    x0, y0, x1, y1 = tile.box_mm()
    shares = (tile.x_mm / WIDTH_MM, tile.y_mm / HEIGHT_MM, (x1 - x0) / WIDTH_MM, (y1 - y0) / HEIGHT_MM)
    return f"{list(TYPES).index(tile.type)} {' '.join(f'{share:.6f}' for share in shares)}\n"
