"""Remembers outside the database how far the part ids have come, for when that is lost."""

import os
from pathlib import Path

_BLOCK = 1000


class IdMark:
    """The mark is an empty file's name, which needs no space on a full disk and cannot be half written."""

    def __init__(self, folder: Path):
        self._folder = folder
        self.highest = max((int(path.suffix[1:]) for path in folder.glob("ids-up-to.[0-9]*[0-9]")), default=0)

    def is_beyond(self, part: int) -> bool:
        """Whether higher ids than this have surely been given out."""
        return self.highest - _BLOCK > part

    def cover(self, part: int) -> None:
        if part <= self.highest:
            return
        before, highest = self._folder / f"ids-up-to.{self.highest}", part + _BLOCK
        with (self._folder / f"ids-up-to.{highest}").open("wb") as file:
            os.fsync(file.fileno())
        before.unlink(missing_ok=True)
        self.highest = highest
