"""The firmware as it goes on a board, under real MicroPython, with the PC's driver across a pty."""

import os
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest

import sortline_firmware
from rigs import pico
from sortline_hardware.controllers import Report, Trigger
from sortline_hardware.controllers.settings import GateSettings, TrackingSettings
from sortline_hardware.controllers.tracking import TrackingController

MECHANICS = {"width_mm": 10, "actuator_ms": 20, "pulse_ms": 40, "retract_ms": 20}
GATES = [GateSettings(number=1, distance_mm=150, **MECHANICS), GateSettings(number=10, distance_mm=210, **MECHANICS)]
ORDERS = {1: 10, 2: 1, 3: 0, 4: 10, 5: 1}


@pytest.mark.parametrize("belt", [{"counts_per_mm": pico.COUNTS_PER_MM}, {"speed_mm_s": pico.SPEED_MM_S}])
def test_each_gate_fires_at_its_part_across_the_wrap(program, belt):
    micropython = program("micropython", "-c conda-forge micropython", "micromamba install")
    pytest.importorskip("tty", reason="needs a pty, which Linux and macOS have")
    near, far = os.openpty()
    settings = TrackingSettings(port=os.ttyname(far), shortest_part_mm=40, acceleration_mm_s2=0, **belt)
    arguments = [micropython, pico.__file__, Path(sortline_firmware.__file__).parents[1]]
    fates, give_up_s = {}, time.monotonic() + 20
    with subprocess.Popen(arguments, stdin=near, stdout=near, stderr=subprocess.PIPE, text=True) as board:
        try:
            with closing(TrackingController(settings, GATES)) as controller:
                controller.open()
                while len(fates) < pico.PARTS and time.monotonic() < give_up_s:
                    controller.allow(True)
                    for news in controller.read():
                        if isinstance(news, Trigger):
                            controller.send(0, ORDERS[news.number], news, news.at_s)
                        elif isinstance(news, Report):
                            fates[news.key[1]] = news.fate, news.gate
                            controller.acknowledge(news.key)
                time.sleep(0.2)
        finally:
            board.kill()
            log = board.stderr.read()
            os.close(near)
            os.close(far)
    assert fates == {number: ("fired" if gate else "passed", gate) for number, gate in ORDERS.items()}, log
    edges = [tuple(map(float, line.split())) for line in log.splitlines()]
    assert sum(level for pin, level, *_ in edges if pin == 4) == pico.PARTS  # the camera
    for pin, gate in zip((6, 15), GATES, strict=True):
        middles_mm = [pico.FIRST_MM + pico.PITCH_MM * (n - 1) + 21 for n in ORDERS if ORDERS[n] == gate.number]
        expected_mm = [middle_mm + gate.distance_mm + after_mm for middle_mm in middles_mm for after_mm in (-4, 4)]
        assert [at_mm for own, _, at_mm, _ in edges if own == pin] == pytest.approx(expected_mm, abs=15)
    assert edges[0][3] > 2**29 > edges[-1][3]
