"""Gives a device one thread of its own, which reopens it for as long as it takes."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from sortline_hardware.errors import InputError

log = logging.getLogger(__name__)

_RETRY_S = 0.5
_SILENT_S = 1.5


class Device(Protocol):
    """Building a device touches nothing. `open` does, and raises DeviceError if it cannot."""

    @property
    def name(self) -> str: ...

    @property
    def counts(self) -> Mapping[str, int]:
        """Faults that were skipped, by kind."""

    def open(self) -> None: ...

    def close(self) -> None:
        """Safe at any time, also after a failed `open`."""


@dataclass(frozen=True)
class Health:
    name: str
    ok: bool
    problem: str | None = None
    counts: dict[str, int] = field(default_factory=dict)


class Keeper:
    """Calls `work` over and over while the device is open, and `lost` each time it fails."""

    def __init__(self, device: Device, work: Callable[[], None], lost: Callable[[], None]):
        self._device, self._work, self._lost = device, work, lost
        self._problem: str | None = f"{device.name}: is not open yet"
        self._worked_s = 0.0
        self._tried = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name=device.name, daemon=True)

    @property
    def is_open(self) -> bool:
        return self._problem is None

    @property
    def was_tried(self) -> bool:
        return self._tried.is_set()

    def start(self) -> None:
        self._thread.start()

    def first_problem(self, timeout_s: float) -> str | None:
        """Waits for the first attempt to open the device."""
        self._tried.wait(timeout_s)
        return self._problem

    def health(self) -> Health:
        problem = self._problem
        if not problem and time.perf_counter() - self._worked_s > _SILENT_S:
            problem = f"{self._device.name}: does not answer"
        return Health(self._device.name, not problem, problem, dict(self._device.counts))

    def stop(self) -> None:
        """Asks the thread to close the device, without waiting."""
        self._closing.set()

    def close(self) -> None:
        self.stop()
        if self._thread.is_alive():
            self._thread.join(2)

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                self._device.open()
                if self._tried.is_set():
                    log.info("%s: is back", self._device.name, extra={"facts": {"device": self._device.name}})
                self._worked_s, self._problem = time.perf_counter(), None
                self._tried.set()
                while not self._closing.is_set():
                    self._work()
                    self._worked_s = time.perf_counter()
            except Exception as error:  # a vendor's driver may raise anything, and the line goes on
                problem = str(error) if isinstance(error, InputError) else f"{self._device.name}: {error!r}"
                if self._tried.is_set() and problem != self._problem:
                    log.warning("%s", problem, extra={"facts": {"device": self._device.name}})
                self._problem = problem
                self._tried.set()
                self._lost()
            finally:
                self._device.close()
            self._closing.wait(_RETRY_S)
