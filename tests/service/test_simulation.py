"""A short version of benchmarks/faults.py, and proof that its checker sees what it should."""

import pytest

from rigs.simulation import FAULTS, ordeal
from sortline_firmware.track import Track
from sortline_hardware.controllers import tracking_protocol


@pytest.mark.parametrize(("seed", "encoder", "fault_every_s"), [(4, True, 2.5), (2, False, 2.5), (3, True, 0.7)])
def test_no_promise_is_broken_and_sorting_resumes(seed, encoder, fault_every_s):
    world, calm_share = ordeal(seed, 3000, encoder=encoder, fault_every_s=fault_every_s)
    assert world.violations() == {}
    assert calm_share == 1
    assert set(world.injected) == set(FAULTS)
    assert world.outcomes()["sorted: identified"] > 500


def test_the_checker_catches_one_planted_slip():
    shown = []

    def slip_once(tiles):
        shown.append(tiles)
        return shown[-2] if len(shown) == 50 else tiles

    world, _ = ordeal(1, 10, faults=(), show=slip_once)
    assert world.violations() == {"a wrong bin": 1, "another part's picture": 1}


def test_the_checker_catches_a_gate_that_ignores_neighbours(monkeypatch):
    monkeypatch.setattr(Track, "obstacle", lambda *_: None)
    assert ordeal(1, 200, faults=["crowding"])[0].violations()["a pulse on the wrong part"]


def test_the_checker_catches_a_doubled_record(monkeypatch):
    monkeypatch.setattr(tracking_protocol, "REMEMBERED_PARTS", 1)
    assert ordeal(1, 50, faults=["doubled lines"])[0].violations()["a trigger with two records"]
