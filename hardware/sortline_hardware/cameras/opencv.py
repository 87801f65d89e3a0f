"""USB and RTSP cameras. They stream all the time, and every layer between buffers."""

import math
import os
import re
import time
from collections import deque

import cv2
import numpy as np

from sortline_hardware.cameras import MissedPictureError, Shot
from sortline_hardware.cameras.settings import OpenCvSettings
from sortline_hardware.errors import DeviceError
from sortline_hardware.pictures import Picture

_OPEN_MS, _READ_MS = 5000, 1500
_PACE_FRAMES = 5  # to learn the pace from, before any frame counts as live


class Pace:
    """Tells live frames from buffered ones, which come after a gap or in a rush."""

    def __init__(self) -> None:
        self._intervals_s: deque[float] = deque(maxlen=100)
        self._last_s = math.nan

    def taken_after(self, arrival_s: float) -> float:
        """Notes a frame, and gives the time after which it was taken; minus infinity if unknown."""
        before_s, self._last_s = self._last_s, arrival_s
        if math.isnan(before_s):
            return -math.inf
        self._intervals_s.append(arrival_s - before_s)
        if len(self._intervals_s) < _PACE_FRAMES:
            return -math.inf
        # The interval in which half of all time is spent: a rush has many frames, but takes no time.
        ordered = np.sort(self._intervals_s)
        total = np.minimum(ordered, ordered[-3]).cumsum()  # nor do one or two long gaps count
        usual_s = ordered[total.searchsorted(total[-1] / 2)]
        return before_s if 0.5 * usual_s < arrival_s - before_s < 1.6 * usual_s else -math.inf


class OpenCvCamera:
    idle_s = 0.0  # `idle` waits for the next frame itself

    def __init__(self, settings: OpenCvSettings):
        self.name = f"camera {_without_secrets(str(settings.source))}"
        self.counts: dict[str, int] = {}
        self._settings = settings
        self._capture = cv2.VideoCapture()
        self._pace = Pace()

    def open(self) -> None:
        source = self._settings.source
        # Their own messages would repeat the address, with its password, at each retry.
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        if isinstance(source, str) and "://" in source:
            options = {
                cv2.CAP_PROP_OPEN_TIMEOUT_MSEC: _OPEN_MS,
                cv2.CAP_PROP_READ_TIMEOUT_MSEC: _READ_MS,
                cv2.CAP_PROP_N_THREADS: 1,  # each further decoding thread holds a frame back
            }
            self._capture.open(source, cv2.CAP_FFMPEG, [number for pair in options.items() for number in pair])
        else:
            self._capture.open(int(source) if str(source).isdigit() else source)
        if not self._capture.isOpened():
            raise DeviceError(f"{self.name}: cannot open it; check the source, the cable and the password")
        if size := self._settings.size:
            self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
            self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
            if (self._capture.get(cv2.CAP_PROP_FRAME_WIDTH), self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT)) != size:
                raise DeviceError(f"{self.name}: does not offer the size {size[0]} x {size[1]}")
        self._pace = Pace()
        give_up_s = time.perf_counter() + _OPEN_MS / 1000
        while self._advance() == -math.inf:
            if time.perf_counter() > give_up_s:
                raise DeviceError(f"{self.name}: sends no steady stream of frames")

    def close(self) -> None:
        self._capture.release()

    def idle(self) -> None:
        self._advance()

    def grab(self, shot: Shot) -> Picture:
        latency_s = self._settings.latency_ms / 1000
        earliest_s = shot.at_s + latency_s
        while True:
            fresh = self._advance() >= earliest_s
            # After the next trigger, the picture may show the next part.
            if time.perf_counter() > min(earliest_s + self._settings.timeout_ms / 1000, shot.next_at_s + latency_s):
                raise MissedPictureError(f"{self.name}: no fresh frame came in time")
            if fresh:
                shot.taken_by_s = time.perf_counter() - latency_s
                return self._decoded()

    def look(self) -> Picture:
        """Any frame will do, however long it was on its way."""
        self._advance()
        return self._decoded()

    def _decoded(self) -> Picture:
        decoded, frame = self._capture.retrieve()
        if not decoded:
            raise MissedPictureError(f"{self.name}: a frame could not be decoded")
        return np.asarray(frame, np.uint8)

    def _advance(self) -> float:
        if not self._capture.grab():
            raise DeviceError(f"{self.name}: the stream has stopped")
        return self._pace.taken_after(time.perf_counter())


def _without_secrets(source: str) -> str:
    """The name is shown and logged, and an address often holds a password, before its host or after."""
    if not re.search("[:@?=]", source):
        return source
    host = re.match(r"(?:\w+://)?(?:[^/?]*@)?([\w.-]+(?::\d+)?)(?:/[^@]*|\?[^@]*)?$", source)
    return host[1] if host else "on the network"
