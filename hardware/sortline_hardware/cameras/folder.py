"""A camera that serves files: trigger n gets picture n in name order, then round again."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from sortline_hardware.cameras import MissedPictureError, Shot
from sortline_hardware.errors import DeviceError, InputError
from sortline_hardware.levels import Frame
from sortline_hardware.pictures import list_pictures, read_frame


class FolderCamera:
    idle_s = 0.01

    def __init__(self, folder: Path):
        self.name = f"camera {folder}"
        self.counts: dict[str, int] = {}
        self._folder = folder
        self._paths: list[Path] = []
        self._last = 1
        self._next: int | None = 1
        self._read = lru_cache(1)(self._read_now)

    def open(self) -> None:
        try:
            self._paths = list_pictures(self._folder)
        except InputError as error:
            raise DeviceError(f"camera {error}") from error

    def close(self) -> None:
        self._read.cache_clear()

    def idle(self) -> None:
        """Decodes the next picture before its trigger."""
        if self._next:
            with suppress(InputError):  # `grab` reports it
                self._read(self._next)
            self._next = None

    def grab(self, shot: Shot) -> Frame:
        self._last, self._next, shot.taken_by_s = shot.sequence, shot.sequence + 1, shot.at_s
        return self.look()

    def look(self) -> Frame:
        try:
            return self._read(self._last)
        except InputError as error:
            if not self._folder.is_dir():
                raise DeviceError(f"{self.name}: the folder is gone") from error
            raise MissedPictureError(str(error)) from error

    def _read_now(self, sequence: int) -> Frame:
        return read_frame(self._paths[(sequence - 1) % len(self._paths)])
