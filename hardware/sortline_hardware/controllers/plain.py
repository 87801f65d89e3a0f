"""A board that reports each beam break as a line of text, and times its own pulses."""

import time
from collections import Counter

from sortline_hardware.controllers import Key, News, Trigger
from sortline_hardware.controllers.plain_protocol import TriggerReader
from sortline_hardware.controllers.port import Port
from sortline_hardware.controllers.settings import PlainSettings

_STALLED_S = 0.06  # between two reads; longer means that this process was not running


class PlainController:
    belt = "unknown"

    def __init__(self, settings: PlainSettings):
        self._port = Port(settings.port, settings.baud)
        self.name = self._port.name
        self.counts: Counter[str] = Counter(noise=0, bounces=0)
        self._settings = settings

    def open(self) -> None:
        self._port.open()
        self._reader = TriggerReader(self._settings.trigger, self._settings.debounce_ms / 1000, self.counts)
        self._read_s = time.perf_counter()

    def close(self) -> None:
        self._port.close()

    def read(self) -> list[News]:
        data = self._port.read()
        before_s, self._read_s = self._read_s, time.perf_counter()
        stalled = self._read_s - before_s > _STALLED_S
        return [*self._reader.feed(data, before_s if stalled else self._read_s, backlog=stalled)]

    def send(self, part: int, gate: int, trigger: Trigger, picture_s: float = 0) -> None:  # noqa: ARG002
        command = self._settings.command.format(part=part, gate=gate, trigger=trigger.number or 0)
        self._port.write(f"{command}\n".encode())

    def allow(self, running: bool) -> None:
        """It fires on a command alone."""

    def acknowledge(self, key: Key) -> None:
        """It reports no fates."""
