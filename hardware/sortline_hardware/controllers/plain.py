"""A board that reports each beam break as a line of text, and times its own pulses."""

import os
import socket
import time
from collections import Counter
from contextlib import suppress

import serial

from sortline_hardware.controllers import Trigger
from sortline_hardware.controllers.plain_protocol import TriggerReader
from sortline_hardware.controllers.settings import PlainSettings
from sortline_hardware.errors import DeviceError

_READ_S = 0.02
_STALLED_S = 0.06  # between two reads; longer means that this process was not running
_WRITE_S = 0.5  # pyserial also times out a write that has left, if the process was held up this long
_STUCK_S = 0.25  # for queued bytes not to move
_MOST_BYTES = 4096


class PlainController:
    def __init__(self, settings: PlainSettings):
        self.name = f"controller {settings.port}"
        self.counts: Counter[str] = Counter(noise=0, bounces=0)
        self._settings = settings
        self._port: serial.Serial | None = None
        self._write_problem: str | None = None

    def open(self) -> None:
        settings = self._settings
        try:
            port = serial.serial_for_url(
                settings.port, settings.baud, timeout=_READ_S, write_timeout=_WRITE_S, exclusive=True
            )
        except (OSError, ValueError) as error:
            number = getattr(error, "errno", None)
            cause = "another program has it open" if "lock" in str(error) else os.strerror(number) if number else error
            raise DeviceError(f"{self.name}: cannot open the port: {cause}") from error
        # USB adapters hold bytes for 16 ms unless asked not to. Other ports refuse the request.
        with suppress(AttributeError, NotImplementedError, OSError, ValueError):
            port.set_low_latency_mode(True)
        if link := getattr(port, "_socket", None):  # pyserial offers no other way to a socket:// port's options
            _tune(link)
        self._queued, self._moved_s = 0, time.perf_counter()
        self._reader = TriggerReader(settings.trigger, settings.debounce_ms / 1000, self.counts)
        self._read_s = time.perf_counter()
        self._port, self._write_problem = port, None

    def close(self) -> None:
        port, self._port = self._port, None
        if port:
            with suppress(Exception):  # termios.error, once the device is gone
                port.reset_output_buffer()  # a command that is still queued would leave overdue
            with suppress(OSError):
                port.close()

    def read(self) -> list[Trigger]:
        assert self._port
        if self._write_problem:
            raise DeviceError(self._write_problem)
        try:
            data = self._port.read(1)
            while data and len(data) < _MOST_BYTES and (waiting := self._port.in_waiting):
                data += self._port.read(waiting)
            self._check_output(getattr(self._port, "out_waiting", 0))
        except OSError as error:
            raise DeviceError(f"{self.name}: the link is lost: {error}") from error
        before_s, self._read_s = self._read_s, time.perf_counter()
        stalled = self._read_s - before_s > _STALLED_S
        return self._reader.feed(data, before_s if stalled else self._read_s, backlog=stalled)

    def _check_output(self, queued: int) -> None:
        """A board that has stopped reading would get its commands overdue."""
        if not (queued and self._queued) or queued < self._queued:
            self._moved_s = time.perf_counter()
        elif time.perf_counter() - self._moved_s > _STUCK_S:
            raise DeviceError(f"{self.name}: takes no commands")
        self._queued = queued

    def send(self, part: int, gate: int, trigger: Trigger) -> None:
        port = self._port
        if not port or self._write_problem:
            raise DeviceError(f"{self.name}: the link is down")
        command = self._settings.command.format(part=part, gate=gate, trigger=trigger.number or 0)
        try:
            port.write(f"{command}\n".encode())  # in one piece, or TCP would hold the rest back
        except (OSError, TypeError, AttributeError) as error:  # the last two if it closes meanwhile
            self._write_problem = f"{self.name}: takes no commands: {error}"
            raise DeviceError(self._write_problem) from error


def _tune(link: socket.socket) -> None:
    """Commands leave at once. A pulled cable is noticed, and what it held up is not delivered later."""
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    options = {"TCP_NODELAY": 1, "TCP_KEEPIDLE": 1, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 2, "TCP_USER_TIMEOUT": 500}
    for name in options.keys() & dir(socket):  # not every system has them all
        link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), options[name])
