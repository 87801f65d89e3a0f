"""A pyserial port that never delivers a command long after it was written."""

import os
import select
import socket
import time
from contextlib import suppress

import serial

from sortline_hardware.errors import DeviceError

_READ_S = 0.02
_WRITE_S = 0.5  # pyserial also times out a write that has left, if the process was held up this long
_STUCK_S = 0.25  # for queued bytes not to move
_MOST_BYTES = 4096


class Port:
    def __init__(self, url: str, baud: int):
        self.name = f"controller {url}"
        self._url, self._baud = url, baud
        self._port: serial.Serial | None = None
        self._write_problem: str | None = None

    def open(self) -> None:
        try:
            port = serial.serial_for_url(self._url, self._baud, timeout=_READ_S, write_timeout=_WRITE_S, exclusive=True)
        except (OSError, ValueError) as error:
            number = getattr(error, "errno", None)
            cause = "another program has it open" if "lock" in str(error) else os.strerror(number) if number else error
            raise DeviceError(f"{self.name}: cannot open the port: {cause}") from error
        # USB adapters hold bytes for 16 ms unless asked not to. Other ports refuse the request.
        with suppress(AttributeError, NotImplementedError, OSError, ValueError):
            port.set_low_latency_mode(True)
        self._socket: socket.socket | None = getattr(port, "_socket", None)  # pyserial offers no other way to it
        if self._socket:
            _tune(self._socket)
        self._queued, self._moved_s = 0, time.perf_counter()
        self._port, self._write_problem = port, None

    def close(self) -> None:
        port, self._port = self._port, None
        if port:
            with suppress(Exception):  # termios.error, once the device is gone
                port.reset_output_buffer()  # a command that is still queued would leave overdue
            with suppress(OSError):
                port.close()

    def read(self) -> bytes:
        """Waits a few milliseconds for the first byte."""
        assert self._port
        if self._write_problem:
            raise DeviceError(self._write_problem)
        try:
            data = self._port.read(1)
            if data and self._socket:  # its `in_waiting` is at most 1
                data += self._socket.recv(_MOST_BYTES) if select.select([self._socket], [], [], 0)[0] else b""
            while data and len(data) < _MOST_BYTES and (waiting := self._port.in_waiting):
                data += self._port.read(waiting)
            self._check_output(getattr(self._port, "out_waiting", 0))
        except OSError as error:
            raise DeviceError(f"{self.name}: the link is lost: {error}") from error
        return data

    def write(self, data: bytes) -> None:
        """May be called from another thread. Give whole lines, or TCP would hold the rest back."""
        port = self._port
        if not port or self._write_problem:
            raise DeviceError(f"{self.name}: the link is down")
        try:
            port.write(data)
        except (OSError, TypeError, AttributeError) as error:  # the last two if it closes meanwhile
            self._write_problem = f"{self.name}: takes no commands: {error}"
            raise DeviceError(self._write_problem) from error

    def _check_output(self, queued: int) -> None:
        """A board that has stopped reading would get its commands overdue."""
        if not (queued and self._queued) or queued < self._queued:
            self._moved_s = time.perf_counter()
        elif time.perf_counter() - self._moved_s > _STUCK_S:
            raise DeviceError(f"{self.name}: takes no commands")
        self._queued = queued


def _tune(link: socket.socket) -> None:
    """Commands leave at once. A pulled cable is noticed, and what it held up is not delivered later."""
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    options = {"TCP_NODELAY": 1, "TCP_KEEPIDLE": 1, "TCP_KEEPINTVL": 1, "TCP_KEEPCNT": 2, "TCP_USER_TIMEOUT": 500}
    for name in options.keys() & dir(socket):  # not every system has them all
        link.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), options[name])
