"""Sends the line's news to the daemon from a thread of its own, so that the line never waits."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import cv2

from sortline_hardware.pictures import Picture
from sortline_service.line.album import Album
from sortline_service.line.messages import KeptPicture, LivePicture, Snapshot
from sortline_service.records import Record
from sortline_service.vision import Detection
from sortline_service.vision.detector import size_of
from sortline_service.vision.meters import measure
from sortline_service.vision.preparation import shrink

_PICTURE_EVERY_S = 0.2
_SHOWN_PX = 960
_SHOWN_QUALITY, _KEPT_QUALITY = 85, 95


class Shown(NamedTuple):
    record: Record | None
    detections: Sequence[Detection]
    picture: Picture
    input_side: int | None  # the model's, if the picture is to be measured


class Outbox:
    """Holds the newest snapshot, the newest picture for the page, and the album."""

    def __init__(self, send: Callable[[object], None], album: Album):
        self.skipped_pictures = 0
        self._send, self._album = send, album
        self._snapshot: Snapshot | None = None
        self._picture: Shown | None = None
        self._next_picture_s = 0.0
        self._closing = False
        self._news = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="outbox", daemon=True)
        self._thread.start()

    @property
    def dropped_pictures(self) -> int:
        return self._album.dropped

    def tell(self, snapshot: Snapshot) -> None:
        with self._news:
            self._snapshot = snapshot
            self._news.notify()

    def show(self, shown: Shown) -> None:
        with self._news:
            if self._picture and self._picture.record:
                if not shown.record:
                    return
                self.skipped_pictures += 1
                shown = shown._replace(input_side=shown.input_side or self._picture.input_side)
            self._picture = shown
            self._wake()

    def offer(self, record: Record, picture: Picture) -> None:
        with self._news:
            self._album.offer(record, picture)
            self._wake()

    def settle(self, record: Record) -> None:
        with self._news:
            self._album.settle(record)
            self._wake()

    def close(self) -> None:
        """Sends the pictures that are still to be kept."""
        with self._news:
            self._closing = True
            self._news.notify()
        self._thread.join(2)

    def _wake(self) -> None:
        if self._album or self._picture_is_due():  # or else it leaves with a later snapshot
            self._news.notify()

    def _picture_is_due(self) -> bool:
        return self._picture is not None and time.perf_counter() >= self._next_picture_s

    def _run(self) -> None:
        with suppress(OSError):  # the daemon is gone, and the loop is ending
            while self._album or not self._closing:
                with self._news:
                    self._news.wait_for(
                        lambda: self._snapshot or self._album or self._picture_is_due() or self._closing
                    )
                    snapshot, self._snapshot = self._snapshot, None
                    chosen = self._album.take() if self._album else None
                    shown = None
                    if self._picture_is_due():
                        shown, self._picture = self._picture, None
                        self._next_picture_s = time.perf_counter() + _PICTURE_EVERY_S
                if snapshot:
                    self._send(snapshot)
                if shown:
                    self._send(_live(shown))
                if chosen:
                    self._send(KeptPicture(chosen.part, chosen.routine, _jpeg(chosen.picture, _KEPT_QUALITY)))


def _live(shown: Shown) -> LivePicture:
    picture, size = shown.picture, size_of(shown.picture)
    meters = measure(picture, shown.input_side) if shown.input_side else None
    if max(size) > _SHOWN_PX:
        picture = shrink(picture, _SHOWN_PX, _SHOWN_PX, 1 if picture.ndim == 2 else 3)
    return LivePicture(shown.record, shown.detections, size, _jpeg(picture, _SHOWN_QUALITY), meters)


def _jpeg(picture: Picture, quality: int) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
