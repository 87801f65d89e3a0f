"""A board that reports each beam break as a line of text, and times its own pulses."""

import time
from collections import Counter, deque
from collections.abc import Sequence

from sortline_hardware.controllers import Key, News, TestFired, Trigger
from sortline_hardware.controllers.plain_protocol import TriggerReader
from sortline_hardware.controllers.port import Port
from sortline_hardware.controllers.settings import GateSettings, PlainSettings
from sortline_hardware.errors import DeviceError

_STALLED_S = 0.06  # between two reads; longer means that this process was not running
_CLEAR_S = 10  # after a trigger and the longest delay, for its part to leave the belt


class PlainController:
    belt = "unknown"
    inputs = None

    def __init__(self, settings: PlainSettings, gates: Sequence[GateSettings] = ()):
        self._port = Port(settings.port, settings.baud)
        self.name = self._port.name
        self.counts: Counter[str] = Counter(noise=0, bounces=0)
        self._settings = settings
        self._delays_ms = {gate.number: gate.delay_ms for gate in gates if gate.delay_ms}
        self._clear_s = 0.0
        self._tested: deque[TestFired] = deque()

    def open(self) -> None:
        self._port.open()
        self._reader = TriggerReader(self._settings.trigger, self._settings.debounce_ms / 1000, self.counts)
        self._read_s = time.perf_counter()
        self._stalled_s: float | None = None

    def close(self) -> None:
        self._port.close()

    def read(self) -> list[News]:
        data = self._port.read()
        before_s, self._read_s = self._read_s, time.perf_counter()
        # A stall may have begun after the port was found empty. What came meanwhile is then in the next read.
        stalled_s = before_s if self._read_s - before_s > _STALLED_S else None
        since_s, self._stalled_s = self._stalled_s or stalled_s, stalled_s
        news: list[News] = [*self._reader.feed(data, since_s or self._read_s, backlog=bool(since_s))]
        if news:
            self._clear_s = self._read_s + _CLEAR_S + max(self._delays_ms.values(), default=0) / 1000
        while self._tested:
            news.append(self._tested.popleft())
        return news

    def test_fire(self, gate: int) -> None:
        self._tested.append(TestFired(gate, self._test(gate)))

    def _test(self, gate: int) -> str:
        """A board that counts its commands would keep an ordinary one for the next part."""
        command = self._settings.test_command or (self._settings.command if gate in self._delays_ms else None)
        if not command:
            return "no_command"
        if time.perf_counter() < self._clear_s:
            return "close"
        try:
            self._port.write(f"{command.format(part=0, gate=gate, trigger=0)}\n".encode())
        except DeviceError:
            return "link"
        return "fired"

    def send(self, part: int, gate: int, trigger: Trigger, picture_s: float = 0) -> None:  # noqa: ARG002
        command = self._settings.command.format(part=part, gate=gate, trigger=trigger.number or 0)
        self._port.write(f"{command}\n".encode())

    def allow(self, running: bool) -> None:
        """It fires on a command alone."""

    def acknowledge(self, key: Key) -> None:
        """It reports no fates."""
