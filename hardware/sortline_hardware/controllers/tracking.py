"""The tracking controller, on a serial port."""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress

from sortline_hardware.controllers import Inputs, Key, News, Report, Trigger
from sortline_hardware.controllers.port import Port
from sortline_hardware.controllers.settings import GateSettings, TrackingSettings
from sortline_hardware.controllers.tracking_protocol import Link
from sortline_hardware.errors import DeviceError

_GREETING_S = 3  # a board that has just got its power takes over a second


class TrackingController:
    def __init__(self, settings: TrackingSettings, gates: Sequence[GateSettings], known: Iterable[Key] = ()):
        self._port = Port(settings.port, settings.baud)
        self._link = Link(settings, gates, known, self._write, time.perf_counter)
        self._lock = threading.Lock()  # lines must leave in the order of their sequence numbers
        self._early: list[News] = []
        self.name = self._port.name

    @property
    def counts(self) -> dict[str, int]:
        return self._link.counts

    @property
    def belt(self) -> str:
        return self._link.belt

    @property
    def inputs(self) -> Inputs | None:
        return self._link.inputs

    def open(self) -> None:
        self._port.open()
        give_up_s = time.perf_counter() + _GREETING_S
        while problem := self._link.problem():
            if time.perf_counter() > give_up_s:
                raise DeviceError(f"{self.name}: {problem}")
            self._early += [news for news in self._exchange() if not isinstance(news, Report)]  # those come again

    def close(self) -> None:
        self._port.close()

    def read(self) -> list[News]:
        self._early += self._exchange()
        if problem := self._link.problem():
            raise DeviceError(f"{self.name}: {problem}")
        news, self._early = self._early, []
        return news

    def send(self, part: int, gate: int, trigger: Trigger, picture_s: float) -> None:
        with self._lock:
            self._link.send(part, gate, trigger, picture_s)

    def allow(self, running: bool) -> None:
        with self._lock:
            self._link.allow(running)

    def acknowledge(self, key: Key) -> None:
        with self._lock:
            self._link.acknowledge(key)

    def test_fire(self, gate: int) -> None:
        with self._lock:
            self._link.test_fire(gate)

    def _exchange(self) -> list[News]:
        data = self._port.read()
        with self._lock:
            return self._link.feed(data)

    def _write(self, line: bytes) -> None:
        with suppress(DeviceError):  # the next read raises it, and the controller asks again
            self._port.write(line)
