"""Recognises a dataset's format from its files, reads it, and joins labels to pictures."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from sortline_hardware.errors import InputError
from sortline_training.datasets import json_formats, xml_formats, yolo
from sortline_training.datasets.dataset import Dataset, Example
from sortline_training.datasets.files import Pictures, files_under
from sortline_training.datasets.sheets import SHARES, Mark, Reading, Sheet

_READERS: dict[str, Callable[[Sequence[Path], Path], Reading]] = {
    "yolo": yolo.read_with_yaml,
    "darknet": yolo.read_with_names,
    "voc": xml_formats.read_voc,
    "cvat": xml_formats.read_cvat,
    "coco": json_formats.read_coco,
    "labelme": json_formats.read_labelme,
}
# By suffix, the first format whose sign is in the file.
_SIGNS = {
    ".yaml": {"yolo": rb"(?im)^\W*names\s*:"},
    ".yml": {"yolo": rb"(?im)^\W*names\s*:"},
    ".xml": {"cvat": rb"<(image|track)\s", "voc": rb"(?i)<annotation"},
    ".json": {"labelme": rb'"shapes"\s*:', "coco": rb'(?s)\A(?=.*"file_name")(?=.*"category_id")'},
}
_ROUNDING = 0.02  # labelling tools let a box stick out of its picture by about this share
# EXIF orientations that swap the sides: whether x and y are then mirrored.
_TURNS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


def open_dataset(path: Path, images: Path | None = None) -> Dataset:
    """`path` is a folder or its main file. Problems are collected in the result, not raised."""
    for given in filter(None, (path, images)):
        if not given.exists():
            raise InputError(f"{given}: no such file or folder")
    root = (path if path.is_dir() else path.parent).resolve()
    format_, files = _recognise(path, root)
    reading = _READERS[format_](files, root)
    pictures = None if format_ == "yolo" else Pictures((images or root).resolve(), look_beside=not images)
    types = list(dict.fromkeys(map(_tidy, reading.types)))
    marked = Counter(_tidy(mark.type) for sheet in reading.sheets for mark in sheet.marks)
    types += sorted(marked.keys() - {"", *types})
    examples = []
    sources: dict[tuple[Path, str | None], Sheet] = {}
    for sheet in reading.sheets:
        with reading.noting(sheet.file, sheet.place):
            picture = pictures.find(sheet) if pictures else Path(sheet.names[0])
            if (other := sources.setdefault((picture, sheet.split), sheet)) is not sheet:
                raise ValueError(f"labels {picture}, as {other.file} does")
            examples.append(_example(sheet, picture, types, reading))
    if pictures and (bare := sorted(set(pictures.paths) - {picture for picture, _ in sources})):
        reading.warn(bare[0], "", f"has no labels, and is left out ({len(bare)} such pictures)")
    if format_ == "darknet" and files[0].suffix.lower() not in (".names", ".labels"):
        format_ = "yolo"
    return Dataset(path, format_, types, examples, reading.problems, {name: marked[name] for name in types})


def _tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def _recognise(path: Path, root: Path) -> tuple[str, list[Path]]:
    named = path.is_file() and _format_of(path)
    if named and named != "darknet":
        return named, [root / path.name]
    found: dict[str, list[Path]] = defaultdict(list)
    files = files_under(root)
    for file in files:
        if format_ := _format_of(file):
            found[format_].append(file)
    has_rows = any(file.suffix.lower() == ".txt" and _has_rows(file) for file in files)
    if "yolo" in found or not has_rows:
        found.pop("darknet", None)
    if not found and has_rows:  # one split of a YOLO set, whose names lie further up
        above = (file for folder in root.parents[:2] for file in sorted(folder.iterdir()) if file.is_file())
        if not (names := next((file for file in above if _format_of(file) in ("yolo", "darknet")), None)):
            raise InputError(f"{path}: has YOLO label files, but no data.yaml or classes.txt that names the types")
        return "darknet", [names]
    if not found:
        raise InputError(f"{path}: holds no labels in YOLO, Darknet, Pascal VOC, COCO, CVAT or LabelMe format")
    if len(found) > 1:
        choices = ", ".join(f"{files[0].parent if files[1:] else files[0]} ({name})" for name, files in found.items())
        raise InputError(f"{path}: holds labels in several formats; name one of {choices}")
    format_, chosen = found.popitem()
    if format_ in ("voc", "labelme"):  # an empty or cut-off file shows no sign, and must still be reported
        kinds = {(file.parent, file.suffix.lower()) for file in chosen}
        chosen = [file for file in files if (file.parent, file.suffix.lower()) in kinds]
    return format_, chosen


def _format_of(file: Path) -> str | None:
    if yolo.is_names_file(file):
        return "darknet"
    signs = _SIGNS.get(file.suffix.lower(), {})
    content = file.read_bytes() if signs else b""
    return next((format_ for format_, sign in signs.items() if re.search(sign, content)), None)


def _has_rows(file: Path) -> bool:
    return bool(re.match(rb"\W*\d+(\.0*)?([ \t]+[-+.\deE]+){4}", file.read_bytes()))


def _example(sheet: Sheet, picture: Path, types: list[str], reading: Reading) -> Example:
    size, turn = (SHARES, None) if sheet.size == SHARES else _frame(sheet, picture)
    rows: dict[bool, list[list[float]]] = {False: [], True: []}
    for mark in sheet.marks:
        with reading.noting(sheet.file, mark.place):
            if not _tidy(mark.type):
                raise ValueError("the box has no type")
            if box := _in_shares(mark, size, turn, partial(reading.warn, sheet.file, mark.place)):
                rows[mark.ignored].append([types.index(_tidy(mark.type)), *box])
    labels, ignored = (np.array(boxes, np.float32).reshape(-1, 5) for boxes in rows.values())
    return Example(picture, labels, ignored, sheet.split)


def _frame(sheet: Sheet, picture: Path) -> tuple[tuple[float, float], tuple[bool, bool] | None]:
    """The size that the boxes refer to, and the turn that they need if the tool ignored the EXIF tag."""
    try:
        with Image.open(picture) as image:
            stored, turn = image.size, _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (OSError, Image.DecompressionBombError) as error:
        raise ValueError(f"{picture} is not a readable picture") from error
    upright = stored[::-1] if turn else stored
    size = sheet.size or upright
    for shape, needed in ((upright, None), (stored, turn)):
        if abs(size[0] * shape[1] / (size[1] * shape[0]) - 1) < _ROUNDING:
            return size, needed
    raise ValueError(f"is for a picture of {size[0]:g} x {size[1]:g}, but {picture} is {upright[0]} x {upright[1]}")


def _in_shares(
    mark: Mark, size: tuple[float, float], turn: tuple[bool, bool] | None, warn: Callable[[str], None]
) -> list[float] | None:
    box = [side / length for side, length in zip(mark.box, size * 2, strict=True)]
    x0, y0, x1, y1 = (min(max(side, 0.0), 1.0) for side in box)
    if x1 - x0 < 1e-5 or y1 - y0 < 1e-5:
        warn("the box has no area inside the picture, and is left out")
        return None
    if min(box) < -_ROUNDING or max(box) > 1 + _ROUNDING:
        warn("the box sticks out of the picture, and is cut to it")
    if turn:
        (x0, x1), (y0, y1) = (1 - y1, 1 - y0) if turn[0] else (y0, y1), (1 - x1, 1 - x0) if turn[1] else (x0, x1)
    return [x0, y0, x1, y1]
