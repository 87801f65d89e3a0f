"""The simulated line's plain controller board, behind a pyserial `socket://` port on loopback."""

import re
import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from sortline_hardware.simulator.belt import Belt

TRIGGER, COMMAND = "TRIG", "SORT {trigger} {gate}"
_LONGEST_WAIT_S = 0.05


class Board:
    def __init__(self, belt: Belt):
        self._belt = belt
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._link: socket.socket | None = None
        self._unread = b""
        self.port = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"

    def run(self, feeding: Callable[[], bool], closing: threading.Event) -> None:
        """Runs the belt until its parts are in their bins, or until `closing` is set."""
        while not closing.is_set() and not self._belt.finished:
            self._listen(min(max(self._belt.next_part_s - time.perf_counter(), 0), _LONGEST_WAIT_S))
            number = self._belt.advance(time.perf_counter(), feeding=bool(self._link) and feeding())
            if number and self._link:
                with suppress(OSError):  # `_listen` notices
                    self._link.sendall(f"{TRIGGER} {number}\n".encode())

    def close(self) -> None:
        self._listener.close()
        if self._link:
            self._link.close()

    def _listen(self, wait_s: float) -> None:
        if not select.select([self._link or self._listener], [], [], wait_s)[0]:
            return
        if not self._link:
            self._link, self._unread = self._listener.accept()[0], b""
            self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return
        data = b""
        with suppress(OSError):
            data = self._link.recv(4096)
        if not data:
            self._link.close()
            self._link = None
        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            if match := re.fullmatch(rb"SORT (\d+) (\d+)", line):
                self._belt.command(int(match[1]), int(match[2]), time.perf_counter())
