"""Turns millimetres and milliseconds into the whole numbers that the tracking controller works with."""

import math
from binascii import crc32
from collections.abc import Sequence

from sortline_firmware.track import SPEED_WINDOW_US
from sortline_firmware.wire import MASK
from sortline_hardware.controllers.settings import GateSettings, TrackingSettings

_SLIP = 0.01  # of the way from the switch, by which a part may be elsewhere than counted


def reach_mm(settings: TrackingSettings, gate: GateSettings) -> float:
    """How far to each side of its middle a gate may touch what the controller takes to be there."""
    active_s, window_s = gate.active_ms / 1000, SPEED_WINDOW_US / 1e6
    # The speed that the controller goes by is up to two windows old, and up to one count short.
    gain_mm = settings.acceleration_mm_s2 * active_s * (active_s / 2 + 2 * window_s)
    short_mm = math.ceil(active_s / window_s) / settings.units_per_mm
    return gate.width_mm / 2 + _SLIP * (gate.distance_mm or 0) + gain_mm + short_mm


def setup_lines(settings: TrackingSettings, gates: Sequence[GateSettings]) -> tuple[int, list[tuple[str | int, ...]]]:
    """An id that changes with the settings, and the lines that carry them."""

    def way(length_mm: float) -> int:
        return math.ceil(length_mm * settings.units_per_mm)

    def micro(time_ms: float | None) -> int:
        return round((time_ms or 0) * 1000)

    rows = []
    for gate in gates:
        assert gate.distance_mm
        times = [micro(ms) for ms in (gate.actuator_ms, gate.pulse_ms, gate.retract_ms, gate.confirm_ms)]
        rows.append((gate.number, way(gate.distance_mm), way(reach_mm(settings, gate)), *times))
    belt = (
        len(gates),
        int(bool(settings.counts_per_mm)),
        micro(settings.debounce_ms),
        micro(settings.watchdog_ms),
        way(settings.shortest_part_mm),
        way(settings.longest_part_mm),
    )
    setup_id = crc32(repr((rows, belt)).encode()) & MASK or 1
    lines: list[tuple[str | int, ...]] = [("GATE", setup_id, *row) for row in rows]
    return setup_id, [*lines, ("SETUP", setup_id, *belt)]
