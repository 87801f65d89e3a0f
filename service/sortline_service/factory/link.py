"""What the links share: a thread that opens them again for as long as it takes, and their health."""

import socket
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import replace

from sortline_hardware.errors import DeviceError
from sortline_hardware.keeper import Health, Keeper


class Link(ABC):
    def __init__(self, name: str):
        self.name = name
        self.counts = Counter[str]()
        self.problem: str | None = None  # one that opening it again would not mend
        self.keeper = Keeper(self, self.work, lambda: None)

    def health(self) -> Health | None:
        """None until it has been tried."""
        if not self.keeper.was_tried:
            return None
        health = self.keeper.health()
        return replace(health, ok=False, problem=self.problem) if health.ok and self.problem else health

    def listen(self, host: str, port: int) -> socket.socket:
        try:
            return socket.create_server((host, port))
        except OSError as error:
            raise DeviceError(f"{self.name}: cannot listen: {error.strerror}") from error

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def work(self) -> None:
        """Waits a tenth of a second at most."""

    @abstractmethod
    def close(self) -> None: ...
