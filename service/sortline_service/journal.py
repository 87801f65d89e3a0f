"""Carries records from the line to the store, and through a crash of either.

The line appends a part's whole record each time it changes, with one write and no sync, so it
outlives the process and never waits for the disk. Reading an entry twice does no harm.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from sortline_service.records import Record

log = logging.getLogger(__name__)

_SEGMENT_BYTES = 2**20
_ENTRY = TypeAdapter(Record)


def writer_lock(folder: Path) -> FileLock:
    """Held by the line process for as long as it lives."""
    return FileLock(folder / "writer.lock", timeout=5)


def _segments(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.jsonl"))


class JournalWriter:
    def __init__(self, folder: Path):
        self._folder = folder
        self._number = max((int(path.stem) for path in _segments(folder)), default=0)
        self._file: BinaryIO | None = None
        self._bytes = 0

    def append(self, record: Record) -> None:
        """Raises OSError unless the whole entry is with the operating system."""
        # The line end in front parts this entry from one that a full disk cut short.
        entry = b"\n" + _ENTRY.dump_json(record) + b"\n"
        if not self._file or self._bytes > _SEGMENT_BYTES:
            self.close()
            self._file = (self._folder / f"{self._number + 1:012}.jsonl").open("ab", buffering=0)
            self._number, self._bytes = self._number + 1, 0
        written = self._file.write(entry)
        self._bytes += written
        if written < len(entry):
            raise OSError("the disk is full")

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


class JournalReader:
    def __init__(self, folder: Path):
        self._folder = folder
        self._offsets: dict[Path, int] = {}

    def drain(self, store: Callable[[list[Record]], None], *, writer_is_gone: bool = False) -> None:
        """Hands new entries to `store`, and deletes each finished segment once that has returned."""
        segments = _segments(self._folder)  # listed first: one that has a successor grows no more
        for path in segments:
            with path.open("rb") as file:
                offset = file.seek(self._offsets.get(path, 0))
                data = file.read()
            whole = data[: data.rfind(b"\n") + 1]
            if records := _parse(whole, path):
                store(records)
            self._offsets[path] = offset + len(whole)
            if writer_is_gone or path != segments[-1]:
                path.unlink()
                del self._offsets[path]

    def make_durable(self) -> None:
        """For entries that the store could not take."""
        for path in _segments(self._folder)[-2:]:
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def _parse(data: bytes, path: Path) -> list[Record]:
    lines = [line for line in data.split(b"\n") if line]
    records = []
    for line in lines:
        with suppress(ValidationError):
            records.append(_ENTRY.validate_json(line))
    if len(records) < len(lines):
        log.warning("%s: skipped %d torn entries", path, len(lines) - len(records))
    return records
