"""A PLC as the line's controller. The Modbus server has a process of its own, and these messages pass between them."""

import multiprocessing
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Client, Connection
from typing import NamedTuple, TypeAlias

from sortline_hardware.controllers import Key, News, Report, Trigger
from sortline_hardware.errors import DeviceError
from sortline_service.records import Reason, Record

_READ_S, _SILENT_S = 0.02, 1.5


class Triggered(NamedTuple):
    number: int
    at_s: float
    encoder_count: int
    skipped: int  # triggers before it that could not be taken


class Accepted(NamedTuple):
    """The trigger is on record."""

    number: int
    part: int


class Result(NamedTuple):
    part: int
    type: str | None
    gate: int
    reason: Reason | None
    score: float
    number: int | None = None  # of the trigger, if the line waits to hear what became of it

    @classmethod
    def of(cls, record: Record, number: int | None = None) -> "Result":
        return cls(record.id, record.type, record.gate or 0, record.reason, record.score or 0, number)


class Taken(NamedTuple):
    """What became of a result, in a tracking controller's words."""

    number: int
    fate: str
    gate: int


class Halted(NamedTuple):
    """The line is not running, so no gate may be named."""


FromLine: TypeAlias = Accepted | Result | Halted
ToLine: TypeAlias = Triggered | Taken | bool  # the last says whether the PLC is there


class PlcController:
    name = "controller PLC"
    belt = "unknown"
    inputs = None

    def __init__(self, address: str):
        self.counts: Mapping[str, int] = {}
        self._address = address
        self._server: Connection | None = None
        self._records: dict[int, Record] = {}

    def open(self) -> None:
        self._boot, self._heard_s, self._is_first = secrets.randbits(30), time.perf_counter(), True
        try:
            self._server = Client(self._address, authkey=multiprocessing.current_process().authkey)
            if self._server.poll(_SILENT_S) and self._server.recv() is True:
                return
        except (OSError, EOFError):
            pass
        raise self._silence()

    def close(self) -> None:
        server, self._server = self._server, None
        if server:
            server.close()

    def read(self) -> list[News]:
        assert self._server
        try:
            message = self._server.recv() if (has_news := self._server.poll(_READ_S)) else None
        except (OSError, EOFError) as error:
            raise self._silence() from error
        if message:
            self._heard_s = time.perf_counter()
        elif has_news or time.perf_counter() - self._heard_s > _SILENT_S:
            raise self._silence()
        if isinstance(message, Triggered):
            skipped, self._is_first = None if self._is_first else message.skipped, False
            return [Trigger(message.at_s, message.number, True, self._boot, skipped, encoder=message.encoder_count)]
        return [Report((self._boot, message.number), message.fate, message.gate)] if isinstance(message, Taken) else []

    def accept(self, record: Record) -> None:
        """Gives the PLC the part's id."""
        if record.key:
            self._records[record.id] = record
            with suppress(DeviceError):
                self._tell(Accepted(record.key[1], record.id), record.key[0])

    def send(self, part: int, gate: int, trigger: Trigger, picture_s: float) -> None:  # noqa: ARG002
        self._tell(Result.of(self._records.pop(part), trigger.number if gate else None), trigger.boot)

    def allow(self, running: bool) -> None:
        if not running:
            with suppress(DeviceError):
                self._tell(Halted(), None)

    def acknowledge(self, key: Key) -> None:
        """A report is told only once."""

    def test_fire(self, gate: int) -> None:
        """The gates are the PLC's, so the line never asks."""

    def _tell(self, message: FromLine, boot: int | None) -> None:
        if not (server := self._server) or boot not in (None, self._boot):
            raise self._silence()
        try:
            server.send(message)
        except (OSError, TypeError) as error:  # the latter if it closes meanwhile
            raise self._silence() from error

    def _silence(self) -> DeviceError:
        return DeviceError(f"{self.name}: no heartbeat comes from it")
