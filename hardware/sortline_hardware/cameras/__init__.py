"""A trigger in, that trigger's picture out."""

import math
from dataclasses import dataclass
from typing import Protocol

from sortline_hardware.keeper import Device
from sortline_hardware.levels import Frame


@dataclass
class Shot:
    """The request for one trigger's picture."""

    sequence: int  # counts triggers from 1
    at_s: float
    number: int | None = None  # the board's own
    next_at_s: float = math.inf  # filled in when the following trigger comes
    exact: bool = False  # the controller has timed it, and will itself refuse a picture from after the next trigger
    skipped: int | None = 0  # triggers since the last shot that the camera was given; None if unknown
    taken_by_s: float | None = None  # set by a camera that knows better than the time at which `grab` returns


class MissedPictureError(Exception):
    """There is no picture that is surely this trigger's. The camera itself still works."""


class Camera(Device, Protocol):
    """All calls come from one thread. Any of them may raise DeviceError."""

    @property
    def idle_s(self) -> float:
        """How often `idle` wants to be called."""

    def idle(self) -> None:
        """Housekeeping between shots."""

    def grab(self, shot: Shot) -> Frame: ...

    def look(self) -> Frame:
        """A picture for no trigger. Raises MissedPictureError if only the switch can make it take one."""
