"""Picture files, read and written the same way for cameras, commands and training."""

from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from sortline_hardware.errors import InputError
from sortline_hardware.levels import Frame, Levels, as_frame, eight_bits

Picture: TypeAlias = NDArray[np.uint8]  # H x W, or H x W x 3 in BGR order

SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"})


def list_pictures(folder: Path, *, deep: bool = False) -> list[Path]:
    """The folder's pictures in name order, without hidden files such as macOS's `._` twins."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    paths = folder.rglob("*") if deep else folder.iterdir()
    found = [p for p in paths if p.suffix.lower() in SUFFIXES and not p.name.startswith(".")]
    if not found:
        raise InputError(f"{folder}: holds no pictures ({', '.join(sorted(SUFFIXES))})")
    return sorted(found, key=lambda path: path.parts)


def read_picture(path: Path, levels: Levels = "top") -> Picture:
    return eight_bits(read_frame(path), levels)


def read_frame(path: Path) -> Frame:
    """Turned as its EXIF tag says. Grey stays one channel, and keeps its 16 bits."""
    try:
        return decode_frame(path.read_bytes(), str(path))  # imread cannot open Chinese names on Windows
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def decode_frame(data: bytes, source: str) -> Frame:
    try:
        values = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        values = None
    if values is None:
        raise InputError(f"{source}: not a readable picture")
    if values.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{source}: holds {values.dtype} values; save it as unsigned counts of 8 or 16 bits")
    return as_frame(values)


def write_picture(path: Path, picture: Picture) -> None:
    path.write_bytes(cv2.imencode(path.suffix, picture)[1].tobytes())
