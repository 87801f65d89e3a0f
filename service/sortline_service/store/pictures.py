"""The kept pictures: files named by part, under a quota. Routine ones go first, and then the oldest."""

import logging
import queue
import shutil
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

_KINDS = ("routine", "recheck")  # in the order in which they go
_PER_FOLDER = 1000
_MOST_WAITING_BYTES = 32 * 2**20
_LOOK_EVERY_S = 0.5


def reserve_bytes(disk_bytes: int) -> float:
    """What pictures leave free for the rows."""
    return min(10**9, disk_bytes / 10)


class Pictures:
    """Reads the folder. Needs no daemon."""

    def __init__(self, data: Path):
        self.folder = data / "pictures"

    def path(self, part: int, kind: str) -> Path:
        return self.folder / kind / f"{part // _PER_FOLDER:09}" / f"{part:012}.jpg"

    def find(self, part: int) -> Path | None:
        return next(filter(Path.exists, (self.path(part, kind) for kind in _KINDS)), None)

    def oldest_first(self, kind: str) -> Iterator[Path]:
        for folder in sorted((self.folder / kind).glob("[0-9]*")):
            yield from sorted(path for path in folder.glob("*.jpg") if path.stem.isdigit())

    def parts(self) -> list[int]:
        return sorted(int(path.stem) for kind in _KINDS for path in self.oldest_first(kind))


class PictureWriter:
    """Works on a thread of its own, so that a slow disk holds up nothing else."""

    def __init__(self, data: Path, quota_bytes: float):
        self.dropped = 0
        self._data, self._pictures, self._quota_bytes = data, Pictures(data), quota_bytes
        self._waiting: queue.Queue[tuple[Path, bytes] | None] = queue.Queue()
        self._queued_bytes = self._taken_bytes = self._stored_bytes = 0  # each has one thread that writes it
        self._thread = threading.Thread(target=self._run, name="pictures", daemon=True)
        self._thread.start()

    def keep(self, part: int, jpeg: bytes, *, routine: bool) -> None:
        if self._queued_bytes - self._taken_bytes > _MOST_WAITING_BYTES:
            self.dropped += 1
        elif self._quota_bytes:
            self._queued_bytes += len(jpeg)
            self._waiting.put((self._pictures.path(part, _KINDS[not routine]), jpeg))

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(5)

    def _run(self) -> None:
        for path in (path for kind in _KINDS for path in self._pictures.oldest_first(kind)):
            with suppress(OSError):
                self._stored_bytes += path.stat().st_size
        while True:
            with suppress(queue.Empty):
                if not (waiting := self._waiting.get(timeout=_LOOK_EVERY_S)):
                    return
                self._write(*waiting)
            with suppress(OSError):
                self._make_room()

    def _write(self, path: Path, jpeg: bytes) -> None:
        self._taken_bytes += len(jpeg)
        unfinished = self._pictures.folder / "unfinished"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(jpeg)
            unfinished.replace(path)
            self._stored_bytes += len(jpeg)
        except OSError as error:
            if not self.dropped:
                log.warning("a picture could not be kept: %s", error)
            self.dropped += 1

    def _make_room(self) -> None:
        disk = shutil.disk_usage(self._data)
        surplus = max(self._stored_bytes - self._quota_bytes, reserve_bytes(disk.total) - disk.free)
        if surplus <= 0 or not self._stored_bytes:
            return
        surplus += min(self._quota_bytes, self._stored_bytes) / 100  # so that the folders are not listed for each one
        for path in (path for kind in _KINDS for path in self._pictures.oldest_first(kind)):
            size = path.stat().st_size
            path.unlink()
            with suppress(OSError):  # unless it was the last
                path.parent.rmdir()
            self._stored_bytes, surplus = self._stored_bytes - size, surplus - size
            if surplus <= 0:
                return
        self._stored_bytes = 0  # someone has deleted the rest
