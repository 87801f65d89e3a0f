"""Triggers in, gate commands out."""

from typing import NamedTuple, Protocol

from sortline_hardware.keeper import Device


class Trigger(NamedTuple):
    at_s: float  # on perf_counter, as monotonic is coarse on Windows; if in doubt, the earliest possible
    number: int | None = None  # the board's own, if it sends one
    on_time: bool = True  # False if it waited unread, so that its time is only a bound


class Controller(Device, Protocol):
    def read(self) -> list[Trigger]:
        """Waits a few milliseconds for triggers."""

    def send(self, part: int, gate: int, trigger: Trigger) -> None:
        """Called from another thread than `read`. Raises DeviceError if the command may not have left."""
