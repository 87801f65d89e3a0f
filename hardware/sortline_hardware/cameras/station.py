"""Takes each trigger's picture on the camera's own thread, in the order of the triggers."""

import logging
import queue
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from sortline_hardware.cameras import Camera, MissedPictureError, Shot
from sortline_hardware.controllers import Trigger
from sortline_hardware.keeper import Health, Keeper
from sortline_hardware.pictures import Picture

log = logging.getLogger(__name__)

_MOST_WAITING = 64


class Station:
    """`deliver` gets each part's id with its picture, or with None if it has none."""

    def __init__(self, camera: Camera, deliver: Callable[[int, Picture | None], None]):
        self.keeper = Keeper(camera, self._work, self._fail_waiting)
        self._camera, self._deliver = camera, deliver
        self._waiting: queue.Queue[tuple[int, Shot]] = queue.Queue(_MOST_WAITING)
        self._last = Shot(0, 0)
        self._missed = 0

    def request(self, part: int, trigger: Trigger) -> bool:
        """Never waits. False means that no picture will come."""
        self._last.next_at_s = trigger.at_s
        self._last = Shot(self._last.sequence + 1, trigger.at_s, trigger.number)
        if self.keeper.is_open:
            with suppress(queue.Full):
                self._waiting.put_nowait((part, self._last))
                return True
        return False

    def health(self) -> Health:
        health = self.keeper.health()
        return replace(health, counts=health.counts | {"missed_pictures": self._missed})

    def _work(self) -> None:
        try:
            part, shot = self._waiting.get(timeout=self._camera.idle_s)
        except queue.Empty:
            self._camera.idle()
            return
        picture = None
        try:
            picture = self._camera.grab(shot)
        except MissedPictureError as error:
            self._missed += 1
            log.warning("part %d has no picture: %s", part, error)
        finally:
            self._deliver(part, picture)

    def _fail_waiting(self) -> None:
        while not self._waiting.empty():
            self._deliver(self._waiting.get()[0], None)
