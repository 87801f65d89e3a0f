"""Takes each trigger's picture on the camera's own thread, in the order of the triggers."""

import logging
import queue
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from sortline_hardware.cameras import Camera, MissedPictureError, Shot
from sortline_hardware.controllers import Trigger
from sortline_hardware.keeper import Health, Keeper
from sortline_hardware.levels import Frame

log = logging.getLogger(__name__)

_MOST_WAITING = 64


class Shots:
    """Turns triggers into shots, each of which knows its neighbours."""

    def __init__(self) -> None:
        self._last = Shot(0, 0)
        self._sequence = 0
        self._untaken: int | None = 0

    def add(self, trigger: Trigger) -> Shot:
        self._sequence += 1 + (trigger.skipped or 0)
        if trigger.by_software:  # no part has come, so it is no shot's neighbour
            return Shot(self._sequence, trigger.at_s)
        skipped = None if trigger.skipped is None or self._untaken is None else trigger.skipped + self._untaken
        self._last.next_at_s, self._untaken = trigger.at_s, 0
        self._last = Shot(self._sequence, trigger.at_s, trigger.number, exact=trigger.exact, skipped=skipped)
        return self._last

    def drop_last(self) -> None:
        """The camera never hears of it, but a wire to the switch has triggered it all the same."""
        self._untaken = None if self._last.skipped is None else self._last.skipped + 1


class Station:
    """`deliver` gets each part's id, its picture or None, and the time by which that was taken."""

    def __init__(self, camera: Camera, deliver: Callable[[int, Frame | None, float], None]):
        self.keeper = Keeper(camera, self._work, self._fail_waiting)
        self._camera, self._deliver = camera, deliver
        self._waiting: queue.Queue[tuple[int, Shot]] = queue.Queue(_MOST_WAITING)
        self._shots = Shots()
        self._missed = 0
        self._show: Callable[[Frame], None] | None = None

    def request(self, part: int, trigger: Trigger) -> bool:
        """Never waits. False means that no picture will come."""
        shot = self._shots.add(trigger)
        if self.keeper.is_open:
            with suppress(queue.Full):
                self._waiting.put_nowait((part, shot))
                return True
        self._shots.drop_last()
        return False

    def look(self, show: Callable[[Frame], None]) -> None:
        """Hands one picture to `show`, if the camera has time for it and can take one by itself."""
        self._show = show

    def health(self) -> Health:
        health = self.keeper.health()
        return replace(health, counts=health.counts | {"missed_pictures": self._missed})

    def _work(self) -> None:
        try:
            part, shot = self._waiting.get(timeout=self._camera.idle_s)
        except queue.Empty:
            self._camera.idle()
            if show := self._show:
                self._show = None
                with suppress(MissedPictureError):
                    show(self._camera.look())
            return
        picture = None
        try:
            picture = self._camera.grab(shot)
        except MissedPictureError as error:
            self._missed += 1
            log.warning("part %d has no picture: %s", part, error, extra={"facts": {"part": part}})
        finally:
            self._deliver(part, picture, shot.taken_by_s or time.perf_counter())

    def _fail_waiting(self) -> None:
        while not self._waiting.empty():
            self._deliver(self._waiting.get()[0], None, 0)
