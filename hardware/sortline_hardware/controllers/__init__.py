"""Triggers in, gate commands out."""

from typing import NamedTuple, Protocol

from sortline_hardware.keeper import Device


class Trigger(NamedTuple):
    at_s: float  # on the monotonic clock; where in doubt, the earliest that it can have been
    number: int | None = None  # the board's own, if it sends one


class Controller(Device, Protocol):
    def read(self) -> list[Trigger]:
        """Waits a few milliseconds for triggers."""

    def send(self, part: int, gate: int, trigger: Trigger) -> None:
        """Called from another thread than `read`. Raises DeviceError if the command may not have left."""
