"""Triggers in, gate commands out."""

from typing import NamedTuple, Protocol, TypeAlias

from sortline_hardware.keeper import Device

Key: TypeAlias = tuple[int, int]  # a tracking controller's boot id, and its number for the part


class Trigger(NamedTuple):
    at_s: float  # on perf_counter, as monotonic is coarse on Windows; if in doubt, the earliest possible
    number: int | None = None  # the board's own, if it sends one
    on_time: bool = True  # False if it waited unread, so that its time is only a bound
    boot: int | None = None  # only a controller that tracks its parts has one
    skipped: int | None = 0  # beam breaks since the last one that was told; None if unknown
    bygone: bool = False  # it is told out of turn, too late for a picture
    by_software: bool = False  # no controller knows of it, so none gets a command
    encoder: int | None = None  # its count at that moment
    exact: bool = False  # the controller itself has timed it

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


class TestFired(NamedTuple):
    """The answer to a test fire."""

    gate: int
    fate: str  # fired, or why not


News: TypeAlias = Trigger | Report | Restart | TestFired


class Inputs(NamedTuple):
    """What a tracking controller's pins showed at one moment."""

    at_s: float
    beam: bool  # blocked
    drive: bool
    sensors: list[int]  # the gates whose bin sensor sees something
    way_mm: float  # that the belt has gone, from an arbitrary start
    speed_mm_s: float

    def way_at(self, at_s: float) -> float:
        return self.way_mm + self.speed_mm_s * (at_s - self.at_s)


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

    @property
    def inputs(self) -> Inputs | None:
        """None if the board does not tell them."""

    def read(self) -> list[News]:
        """Waits a few milliseconds for news."""

    def test_fire(self, gate: int) -> None:
        """Asks for one pulse with no part. The answer comes as news."""
