"""The orders that the daemon gives its line, and when they are refused."""

import time
from dataclasses import replace
from typing import Literal

from sortline_service.line.messages import Order
from sortline_service.line.states import State
from sortline_service.line_process import LineProcess
from sortline_service.words import RefusedError

_FRESH_S = 1  # an order that fires or numbers something is followed only while it is fresh
_QUIET_S = 10


class Supervisor(LineProcess):
    def order(self, action: Literal["start", "dry_run", "stop"]) -> None:
        """Returns once the line has followed it."""
        if action == "stop" and self._restart:
            return
        try:
            self._ask(Order(action))
        except RefusedError:
            self._tell(Order("stop"))  # a Start that was refused must not take effect later
            raise
        if action != "stop":
            if self.snapshot.state is State.STOPPED:
                raise RefusedError("cannot_start", " ".join(one.message for one in self.troubles))
            self.interruption = None

    def halt(self, cause: str) -> None:
        self._interrupt(cause)
        self._tell(Order("stop"))

    def watch(self) -> None:
        """For the next two seconds, pictures are measured, and a stopped line takes some by itself."""
        if self.state is not State.FAULT and not self._restart:
            self._tell(Order("watch"))

    def trigger(self) -> int:
        """Gives the new part's id."""
        return self._ask_controller(Order("trigger")) or 0

    def test_fire(self, gate: int) -> None:
        self._ask_controller(Order("test_fire", gate=gate))

    def require_idle(self) -> None:
        """A restart must cost no record. Only a tracking controller keeps the triggers that come meanwhile."""
        if self.state is not State.STOPPED:
            raise RefusedError("not_stopped")
        if self._holds_records:
            raise RefusedError("disk_full")
        newest = self._store.history().newest(1) if self._setup.config.controller.kind != "tracking" else []
        if any(one.command_ms is not None and 0 <= time.time() - one.triggered_at < _QUIET_S for one in newest):
            raise RefusedError("parts_are_coming")

    def _ask_controller(self, order: Order) -> int | None:
        if not self.snapshot.devices["controller"].ok:
            raise RefusedError("no_link")
        return self._ask(replace(order, latest_s=time.monotonic() + _FRESH_S))
