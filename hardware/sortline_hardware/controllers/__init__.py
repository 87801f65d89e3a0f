"""Triggers in, gate commands out."""

from typing import NamedTuple, Protocol, TypeAlias

from sortline_hardware.keeper import Device

Key: TypeAlias = tuple[int, int]  # a tracking controller's boot id, and its number for the part


class Trigger(NamedTuple):
    at_s: float  # on perf_counter, as monotonic is coarse on Windows; if in doubt, the earliest possible
    number: int | None = None  # the board's own, if it sends one
    on_time: bool = True  # False if it waited unread, so that its time is only a bound
    boot: int | None = None  # only a tracking controller has one
    skipped: int | None = 0  # beam breaks since the last one that was told; None if unknown
    bygone: bool = False  # it is told out of turn, too late for a picture

    @property
    def key(self) -> Key | None:
        return None if self.boot is None or self.number is None else (self.boot, self.number)


class Report(NamedTuple):
    """What a tracking controller did with a part."""

    key: Key
    fate: str  # as docs/controller.md lists them
    gate: int = 0  # that fired


class Restart(NamedTuple):
    """The controller has started anew, and forgotten its parts."""


News: TypeAlias = Trigger | Report | Restart


class Commands(Protocol):
    """The side of a controller that the line's decisions go to."""

    def send(self, part: int, gate: int, trigger: Trigger, picture_s: float) -> None:
        """The picture was taken by `picture_s`. Raises DeviceError if the command may not have left."""

    def allow(self, running: bool) -> None:
        """Lets the gates fire for the next second, or stops them."""

    def acknowledge(self, key: Key) -> None:
        """The report is on record, and may be forgotten."""


class Controller(Device, Commands, Protocol):
    """Commands come from another thread than `read`."""

    @property
    def belt(self) -> str:
        """moving, still, jammed, uncounted or unknown"""

    def read(self) -> list[News]:
        """Waits a few milliseconds for news."""
