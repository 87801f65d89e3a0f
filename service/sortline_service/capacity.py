"""How closely parts may follow one another on a line, and so how many it can sort."""

from typing import Literal, NamedTuple, TypeAlias

from sortline_hardware.controllers.settings import TrackingSettings
from sortline_hardware.controllers.tracking_setup import reach_mm
from sortline_service.config import Config, Gate

_PC_MARGIN = 2  # for the picture, the record, and whatever else the PC does
_TWO_FRAMES_MS = 2000 / 30

Limit: TypeAlias = Literal["gate", "camera", "pc", "pc_alone"]  # the last if the gates' needs are not known


class Capacity(NamedTuple):
    spacing_mm: int | None  # from one part's middle to the next; None unless a tracking controller's belt moves
    spacing_ms: float
    rate_per_min: int
    limit: Limit
    gate: int | None  # that needs the most room
    too_near: list[int]  # gates that would sweep belt which has yet to pass the beam, and so never fire


def capacity(config: Config, detecting_ms: float, measured_mm_s: float | None) -> Capacity:
    """For evenly spaced parts, each as long as the controller's `longest_part_mm`."""
    controller, pc_ms = config.controller, _PC_MARGIN * detecting_ms
    needs_ms, too_near, speed_mm_s = {}, [], 0.0
    if not isinstance(controller, TrackingSettings):
        needs_ms = {gate.number: gate.spacing_ms for gate in config.gates if gate.spacing_ms}
    elif (speed_mm_s := controller.speed_mm_s or max(measured_mm_s or 0, 0)) > 0:
        for gate in config.gates:
            needs_ms[gate.number] = 1000 * _room_mm(controller, gate, speed_mm_s) / speed_mm_s
            if (gate.distance_mm or 0) < reach_mm(controller, gate) + speed_mm_s * gate.active_ms / 1000:
                too_near.append(gate.number)
    number = max(needs_ms, key=needs_ms.__getitem__, default=None)
    limits_ms: dict[Limit, float] = {
        "gate": max(needs_ms.values(), default=0),
        "camera": _camera_ms(config),
        "pc" if needs_ms else "pc_alone": max(pc_ms, getattr(controller, "debounce_ms", 0)),
    }
    limit = max(limits_ms, key=limits_ms.__getitem__)
    spacing_ms = limits_ms[limit]
    return Capacity(
        round(spacing_ms * speed_mm_s / 1000) or None,
        round(spacing_ms, 1),
        int(60_000 / spacing_ms),
        limit,
        number,
        too_near,
    )


def _camera_ms(config: Config) -> float:
    """What the line waits for, by its own rules. It does not know a triggered camera's frame rate."""
    camera = config.camera
    if camera.trigger == "none":
        return _TWO_FRAMES_MS
    if camera.kind == "genicam" and camera.trigger == "hardware" and config.controller.kind != "tracking":
        return camera.slack_ms
    return 0


def _room_mm(controller: TrackingSettings, gate: Gate, speed_mm_s: float) -> float:
    """The gate must miss both neighbours, and the beam must see a gap between them."""
    way_mm = speed_mm_s * max(gate.actuator_ms, gate.pulse_ms + gate.retract_ms) / 1000
    clear_mm = controller.longest_part_mm + speed_mm_s * controller.debounce_ms / 1000
    return max(reach_mm(controller, gate) + way_mm + controller.longest_part_mm / 2, clear_mm)
