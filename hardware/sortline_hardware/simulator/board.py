"""Runs the simulated hardware in real time, behind a pyserial `socket://` port on loopback."""

import select
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from sortline_hardware.simulator.machine import Machine

_WAIT_S = 0.003


class Board:
    def __init__(self, machine: Machine):
        self.feeding: Callable[[], bool] = lambda: False
        self._machine = machine
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._link: socket.socket | None = None
        self.port = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="board", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._thread.join()
        self._listener.close()
        if self._link:
            self._link.close()

    def _run(self) -> None:
        started_s = time.perf_counter()
        while not self._closing.is_set():
            received = self._listen()
            now_us = round((time.perf_counter() - started_s) * 1e6)
            said = self._machine.exchange(received, now_us, feeding=bool(self._link) and self.feeding())
            if said and self._link:
                with suppress(OSError):  # what the PC does not take is lost, as on a wire
                    self._link.send(said)

    def _listen(self) -> bytes:
        if not select.select([self._link or self._listener], [], [], _WAIT_S)[0]:
            return b""
        if not self._link:
            self._link = self._listener.accept()[0]
            self._link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._link.setblocking(False)
            return b""
        with suppress(OSError):
            if data := self._link.recv(65536):
                return data
        self._link.close()
        self._link = None
        return b""
