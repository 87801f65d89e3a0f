"""What the logic asks of a board. Only type checkers read this file."""

from typing import Protocol


class Pins(Protocol):
    gates: int  # how many outputs it has, numbered from 1
    sensors: int  # how many of the first gates have an input for a bin sensor

    def ticks_us(self) -> int: ...

    def count(self) -> int:
        """The encoder's, rising as the belt goes forward."""

    def beam(self) -> bool:
        """Whether it is blocked."""

    def at_speed(self) -> bool:
        """The drive's contact."""

    def sensor(self, gate: int) -> bool: ...

    def set_gate(self, gate: int, on: bool) -> None: ...

    def set_camera(self, on: bool) -> None: ...

    def read(self) -> bytes:
        """What the PC has sent. Never waits."""

    def write(self, line: bytes) -> None:
        """Never waits, and may drop the line."""
