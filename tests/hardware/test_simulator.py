import math

import cv2
import numpy as np
import pytest

from sortline_hardware.controllers.settings import GateSettings
from sortline_hardware.simulator.belt import Belt, Load
from sortline_hardware.simulator.dataset import scatter
from sortline_hardware.simulator.feed import Feed
from sortline_hardware.simulator.machine import Machine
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


def test_a_gate_pushes_all_that_is_before_it_until_it_has_retracted():
    landed = []
    belt = Belt([GateSettings(number=1, distance_mm=500, width_mm=20, actuator_ms=10, retract_ms=50)], 1, landed.append)
    belt.speed_mm_s = 1000
    for name, front_mm in zip("ABCD", (10, 70, 160, 220), strict=True):
        belt.put(Load([name], 30), front_mm)
    for time_ms in range(1200):
        belt.set_gate(1, 570 <= time_ms < 600)  # acts from 580 to 660, on the places from 70 to 170
        belt.advance(1000)
    assert {load.types[0]: load.bin for load in landed} == {"A": 0, "B": 1, "C": 1, "D": 0}


def test_with_no_pc_every_part_rides_to_recheck():
    machine = Machine(Feed(seed=1, parts=4).loads(), 600)
    machine.exchange(b"", 500_000, feeding=True)
    assert machine.tally()["lost"] == 4
    machine.exchange(b"", 3_000_000, feeding=True)
    assert machine.finished
    assert machine.tally() == {"parts": 4, "right": 0, "wrong": 0, "recheck": 4, "lost": 0}
