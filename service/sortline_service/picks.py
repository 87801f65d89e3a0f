"""Turns pictures into what a robot needs: each part once, however many pictures show it. No I/O and no clock."""

from dataclasses import dataclass
from typing import NamedTuple

from sortline_firmware.wire import diff
from sortline_service.link_settings import RobotSettings
from sortline_service.recipe import Recipe
from sortline_service.records import Reason, Record
from sortline_service.vision import Detection
from sortline_service.vision.boxes import touch
from sortline_service.vision.calibration import Calibration
from sortline_service.vision.decoding import Extent
from sortline_service.vision.identity.check import FAINT
from sortline_service.vision.verdict import is_cut_off

_DIRECTIONS = {"right": 1, "left": -1, "down": 1j, "up": -1j}
_LEAST_MISS_MM = 4  # by which the same part may lie off where it is expected; or else half its width
_MOST_REMEMBERED = 1000


@dataclass(frozen=True)
class Pick:
    part: int  # whose trigger took the picture
    index: int  # among that picture's new parts, from 1
    gate: int  # 0 is in doubt, and to be left lying
    type: str
    reason: Reason
    x_mm: float
    y_mm: float
    angle_deg: float | None  # None if its outline was not found
    encoder_count: int | None  # latched at the trigger


class _Known(NamedTuple):
    place: complex  # in millimetres
    record: Record


class Picker:
    def __init__(self, settings: RobotSettings):
        self.settings = settings
        self.is_uncounted = False  # the encoder does not count, so new parts may be taken for old ones
        self._count: int | None = None
        self._known: list[_Known] = []

    def new_parts(self, record: Record, recipe: Recipe, calibration: Calibration, veto: Reason | None) -> list[Pick]:
        """With a `veto`, none gets a gate."""
        count, self._count = self._count, record.encoder_count
        self.is_uncounted = bool(self.settings.counts_per_mm) and self._count in (None, count)
        size = calibration.picture_size
        middle = complex(*size) / 2
        along = calibration.to_belt(middle + _DIRECTIONS[self.settings.direction]) - calibration.to_belt(middle)
        view_mm = abs(calibration.to_belt(complex(*size)) - calibration.to_belt(0))
        ways_mm = ((known, self._way_mm(known.record, record)) for known in self._known[-_MOST_REMEMBERED:])
        expected = {
            known.place + way_mm * along / abs(along): known for known, way_mm in ways_mm if abs(way_mm) < view_mm
        }
        picks, self._known = list[Pick](), []
        for one in record.detections:
            if one.confidence < FAINT or is_cut_off(one.box, size):
                continue
            extent = one.extent_mm or calibration.on_belt(_upright(one))
            place = complex(extent.x, extent.y)
            self._known.append(_Known(place, record))
            miss_mm, nearest = min(((abs(at - place), at) for at in expected), default=(view_mm, 0), key=lambda m: m[0])
            if miss_mm < max(extent.width / 2, _LEAST_MISS_MM):
                expected.pop(nearest, None)
                continue
            gate, reason, _ = recipe.name([other for other in record.detections if touch(one.box, other.box)], size)
            if gate and (veto or record.recipe != recipe.id):
                gate, reason = 0, veto or Reason.TOO_LATE
            angle_deg = one.extent_mm and extent.angle_deg
            picks.append(
                Pick(record.id, len(picks) + 1, gate, one.type, reason, *extent[:2], angle_deg, record.encoder_count)
            )
        self._known[:0] = expected.values()
        return picks

    def _way_mm(self, earlier: Record, later: Record) -> float:
        if self.settings.counts_per_mm and earlier.encoder_count is not None and later.encoder_count is not None:
            return diff(later.encoder_count, earlier.encoder_count) / self.settings.counts_per_mm
        return (later.triggered_at - earlier.triggered_at) * (self.settings.speed_mm_s or 0)


def _upright(found: Detection) -> Extent:
    x0, y0, x1, y1 = found.box
    return Extent((x0 + x1) / 2, (y0 + y1) / 2, max(x1 - x0, y1 - y0), min(x1 - x0, y1 - y0), 90 * (y1 - y0 > x1 - x0))
