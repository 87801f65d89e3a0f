"""Reads a YOLO-format dataset: a data.yaml, pictures, and one text file of boxes for each."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from sortline_hardware.errors import InputError
from sortline_hardware.pictures import list_pictures
from sortline_service.vision.grid import Floats

_ROUNDING = 0.01  # labelling tools let a box stick out of its picture by about this share


@dataclass(frozen=True)
class Example:
    path: Path
    labels: Floats  # boxes x (type index, x0, y0, x1, y1), in shares of the picture


@dataclass(frozen=True)
class Dataset:
    path: Path  # of data.yaml
    types: list[str]
    splits: dict[str, Any]

    @classmethod
    def open(cls, path: Path) -> "Dataset":
        """`path` is the YAML file, or the folder that holds it."""
        if path.is_dir():
            found = [p for p in sorted(path.iterdir()) if p.suffix.lower() in (".yaml", ".yml")]
            found = [p for p in found if p.stem.lower() == "data"] or found
            if len(found) != 1:
                raise InputError(f"{path}: needs one data.yaml that names the types and the splits")
            path = found[0]
        try:
            # BaseLoader keeps every value as text, so that types called 010 or NO keep their names.
            content = yaml.load(_text(path), yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise InputError(f"{path}: not valid YAML: {' '.join(str(error).split())}") from error
        if not isinstance(content, dict):
            raise InputError(f"{path}: needs the keys names, train and val")
        content = {str(key).lower(): value for key, value in content.items()}
        return cls(path, _types(path, content.get("names")), content)

    def examples(self, split: str) -> list[Example]:
        entry = self.splits.get(split)
        if not entry:
            raise InputError(f"{self.path}: names no '{split}' folder")
        examples = []
        for name in entry if isinstance(entry, list) else [entry]:
            examples += self._read_folder(self._find(str(name)))
        return examples

    def _find(self, name: str) -> Path:
        name = name.replace("\\", "/")
        here = self.path.parent
        root = here / str(self.splits.get("path", "")).replace("\\", "/")
        # Roboflow writes ../train/images for a folder that lies beside the file.
        for folder in (here / name.removeprefix("../"), root / name):
            if folder.is_dir():
                return folder
        raise InputError(f"{self.path}: the folder '{name}' is not there")

    def _read_folder(self, folder: Path) -> list[Example]:
        folder = (_child(folder, "images") or folder).absolute()
        pictures = list_pictures(folder, deep=True)
        label_folder = _label_folder(folder)
        files = {
            _key(path, label_folder): path
            for path in sorted(label_folder.rglob("*"))
            if path.suffix.lower() == ".txt" and not path.name.startswith(".") and path.stem.lower() != "classes"
        }
        if orphans := files.keys() - {_key(path, folder) for path in pictures}:
            # Its picture may be there under another name, and would be learnt as an empty belt.
            raise InputError(f"{files[min(orphans)]}: has no picture of that name in {folder}")
        examples = [Example(path, self._read_labels(files.get(_key(path, folder)))) for path in pictures]
        if not any(len(example.labels) for example in examples):
            raise InputError(f"{label_folder}: holds no boxes for the pictures in {folder}")
        return examples

    def _read_labels(self, path: Path | None) -> Floats:
        """A picture without a label file shows the empty belt."""
        boxes = []
        for number, line in enumerate(_text(path).splitlines() if path else [], 1):
            try:
                if line.strip():
                    boxes.append(parse_box(line, len(self.types)))
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}") from error
        return np.array(boxes, np.float32).reshape(-1, 5)


def parse_box(line: str, type_count: int) -> list[float]:
    """One label line as type index, x0, y0, x1, y1."""
    try:
        index, x, y, width, height = map(float, line.split())
    except ValueError:
        raise ValueError(f"expected five numbers (type x y width height), found {line.strip()[:60]!r}") from None
    if index not in range(type_count):
        raise ValueError(f"type {index:g} is not one of the {type_count} in names, which count from 0")
    if not all(math.isfinite(share) and 0 <= share <= 1 + _ROUNDING for share in (x, y, width, height)):
        raise ValueError("x, y, width and height must be shares of the picture, from 0 to 1")
    corners = [max(x - width / 2, 0), max(y - height / 2, 0), min(x + width / 2, 1), min(y + height / 2, 1)]
    if corners[0] >= corners[2] or corners[1] >= corners[3]:
        raise ValueError("the box has no area")
    return [index, *corners]


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error


def _types(path: Path, names: object) -> list[str]:
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not isinstance(names, list) or not names or not all(isinstance(name, str) and name for name in names):
        raise InputError(f"{path}: 'names' must list the types, numbered from 0 without gaps")
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"{path}: 'names' lists {min(repeated)!r} twice")
    return names


def _label_folder(pictures: Path) -> Path:
    """The `labels` twin of the nearest `images` folder, or else the pictures' own folder."""
    for folder in (pictures, *pictures.parents):
        if folder.name.lower() == "images" and (twin := _child(folder.parent, "labels")):
            return twin / pictures.relative_to(folder)
    return pictures


def _child(folder: Path, name: str) -> Path | None:
    return next((path for path in folder.iterdir() if path.name.lower() == name), None)


def _key(path: Path, folder: Path) -> str:
    return path.relative_to(folder).with_suffix("").as_posix().lower()
