import math

import cv2
import numpy as np
import pytest

from sortline_hardware.simulator.belt import BINS, Belt
from sortline_hardware.simulator.dataset import scatter
from sortline_hardware.simulator.feed import Feed
from sortline_hardware.simulator.render import MM_PER_PX, render
from sortline_hardware.simulator.tiles import TYPES, Tile


@pytest.mark.parametrize("name", TYPES)
def test_a_tile_fills_its_box_and_has_its_area(name):
    shape = TYPES[name]
    tile = Tile(name, shape, 0.5, False, 3, 80, 60)
    added = render([tile], np.random.default_rng(0)).astype(int) - render([], np.random.default_rng(0))
    mask = (added > 8).astype(np.uint8)
    x, y, width, height = cv2.boundingRect(mask)
    assert np.array([x, y, x + width, y + height]) * MM_PER_PX == pytest.approx(tile.box_mm(), abs=0.8)
    area = shape.length_mm * shape.chord_mm - shape.notch_mm**2 - 2 * shape.corner_cut_mm**2
    rim = 2 * (shape.length_mm + shape.chord_mm) * 0.3  # where the edge blurs into its shadow
    assert mask.sum() * MM_PER_PX**2 == pytest.approx(area, abs=rim)

    def shows_tile(along_mm, across_mm):
        place = (80 + 60j + (along_mm + across_mm * 1j) * np.exp(0.5j)) / MM_PER_PX
        return bool(mask[int(place.imag), int(place.real)])

    assert shows_tile(shape.length_mm / 2 - 2, 0) == (name != "E")
    assert shows_tile(shape.length_mm / 2 - 1, shape.chord_mm / 2 - 1) == (name != "G")


def test_pictures_are_mixed_like_the_papers():
    scenes = [scatter(np.random.default_rng(seed)) for seed in range(1500)]
    assert np.mean([len(tiles) > 1 for tiles in scenes]) == pytest.approx(0.31, abs=0.03)
    covered = [tile.covered_by(tiles[n + 1 :]) for tiles in scenes for n, tile in enumerate(tiles[:-1])]
    assert 0.5 < max(covered) <= 0.6


def test_two_in_a_hundred_tiles_touch():
    arrivals = [Feed(0).tiles(number) for number in range(1, 4001)]
    pairs = [tiles for tiles in arrivals if len(tiles) == 2]
    assert 2 * len(pairs) / sum(map(len, arrivals)) == pytest.approx(0.02, abs=0.006)
    for one, other in pairs:
        way = math.atan2(one.y_mm - other.y_mm, one.x_mm - other.x_mm)
        assert one.covered_by([other]) == 0
        assert one.covered_by([other.at(other.x_mm + math.cos(way), other.y_mm + math.sin(way))]) > 0


def test_the_bins_tell_the_truth():
    feed = Feed(seed=1, parts=4)
    belt = Belt(feed, 60)
    gates = {name: gate for gate, name in BINS.items()}
    right = [gates[feed.tiles(number)[0].type] for number in (1, 2, 3, 4)]
    for gate, late_s in [(right[0], 0.01), (right[1] % 10 + 1, 0.01), (0, 0.01), (right[3], 5)]:
        now_s = belt.next_part_s
        belt.command(belt.advance(now_s, feeding=True), gate, now_s + late_s)
    assert belt.tally()["lost"] > 0
    assert belt.advance(100, feeding=True) is None
    assert belt.finished
    assert belt.tally() == {"parts": 4, "right": 1, "wrong": 1, "recheck": 2, "lost": 0}
