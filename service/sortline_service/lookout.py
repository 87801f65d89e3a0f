"""Keeps the commissioning picture, and holds the line's pictures against it."""

import io
import logging
import threading
import time
from collections import deque
from pathlib import Path

import numpy as np

from sortline_hardware.pictures import Picture, decode_frame
from sortline_service.alarms import Trouble
from sortline_service.files import replace_file
from sortline_service.line.messages import LivePicture
from sortline_service.vision.drift import PICTURES, Glance, changes, filled, glance, view_of

log = logging.getLogger(__name__)

FILE = "commissioning.npz"
_GLANCE_EVERY_S = 1  # but as often as pictures come while commissioning
_COMPARE_EVERY = 6  # glances
_TROUBLES = {"light": Trouble("light"), "focus": Trouble("focus"), "moved": Trouble("moved"), "dirt": Trouble("dirt")}


class Lookout:
    def __init__(self, data: Path):
        self.troubles: list[Trouble] = []
        self.missing: int | None = None  # pictures, while the commissioning picture is being taken
        self._path, self._lock = data / FILE, threading.Lock()
        self._glances: deque[Glance] = deque(maxlen=PICTURES)
        self._seen: LivePicture | None = None
        self._next_s, self._count = 0.0, 0
        self._then: Glance | None = None
        try:
            self._then = Glance(**np.load(io.BytesIO(self._path.read_bytes())))
        except FileNotFoundError:
            pass
        except Exception:  # numpy raises many kinds
            log.warning("%s: is damaged; take the commissioning picture again", self._path)

    @property
    def taken_at(self) -> float | None:
        return self._path.stat().st_mtime if self._then and self._path.exists() else None

    def belt(self) -> Picture | None:
        """The empty belt, small and grey. Where parts always lay, it has its usual grey."""
        belt = self._then.belt if self._then else np.array(np.nan)
        return filled(belt).astype(np.uint8) if np.isfinite(belt).any() else None

    def commission(self) -> None:
        """From the next parts' pictures."""
        with self._lock:
            self._glances.clear()
            self.missing = PICTURES

    def offer(self, live: LivePicture) -> None:
        try:
            if live.detections:  # or else its part would be taken for belt
                self._look(live)
        except Exception:  # the caller also looks after the records
            log.exception("a picture could not be held against the commissioning picture")

    def _look(self, live: LivePicture) -> None:
        with self._lock:
            is_due = self.missing or (self._then and time.monotonic() >= self._next_s)
            if live is self._seen or not is_due:
                return
            self._seen, self._next_s, self._count = live, time.monotonic() + _GLANCE_EVERY_S, self._count + 1
            new = glance(np.asarray(decode_frame(live.jpeg, "live picture")), live.size, live.detections)
            if self._glances and self._glances[0].belt.shape != new.belt.shape:
                self._glances.clear()
            self._glances.append(new)
            if self.missing:
                if len(self._glances) == PICTURES:
                    self._keep(view_of(self._glances))
                self.missing = PICTURES - len(self._glances) or None
            elif self._then and len(self._glances) == PICTURES and self._count % _COMPARE_EVERY == 0:
                self.troubles = [_TROUBLES[change] for change in changes(self._then, view_of(self._glances))]

    def _keep(self, view: Glance) -> None:
        self._then, self.troubles = view, []
        np.savez(file := io.BytesIO(), allow_pickle=False, **view._asdict())
        try:
            replace_file(self._path, file.getvalue())
        except OSError as error:
            log.error("%s: cannot be written: %s", self._path, error.strerror)
