"""Finds a sheet's picture, although its path is from another PC or in another letter case."""

import os
import re
import unicodedata
from collections import defaultdict
from pathlib import Path, PurePosixPath

from sortline_hardware.pictures import SUFFIXES
from sortline_training.datasets.sheets import Sheet, split_in

_PICTURE_FOLDER = re.compile(r"(jpeg)?images?|imgs?|pictures|(train|val|valid|test)\d*", re.IGNORECASE)


def files_under(root: Path) -> list[Path]:
    """In name order, without hidden files and without sortline's own work folders."""
    found = []
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__")) and not name.endswith(".work")]
        found += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(found, key=lambda path: path.parts)


def child(folder: Path, name: str) -> Path | None:
    return next((path for path in folder.iterdir() if path.name.lower() == name), None)


def plain_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class Pictures:
    """The pictures under a folder; or, if it holds none, in the picture folders beside it."""

    def __init__(self, root: Path, *, look_beside: bool):
        self.root = root
        self.paths = pictures_under(root)
        if not self.paths and look_beside:
            beside = [path for path in sorted(root.parent.iterdir()) if _PICTURE_FOLDER.fullmatch(path.name)]
            self.paths = [path for folder in beside for path in pictures_under(folder)]
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in self.paths:
            self._by_stem[plain_name(path.stem)].append(path)

    def find(self, sheet: Sheet) -> Path:
        for name in sheet.names:
            wanted = PurePosixPath(plain_name(name.replace("\\", "/")))
            ranked = sorted(
                ((self._fit(p, wanted, sheet), p) for p in self._by_stem.get(wanted.stem, [])), reverse=True
            )
            if ranked[1:] and ranked[0][0] == ranked[1][0]:
                raise ValueError(f"its picture could be {ranked[1][1]} or {ranked[0][1]}")
            if ranked:
                return ranked[0][1]
        raise ValueError(
            f"its picture {sheet.names[-1]} is not under {self.root}; name the pictures' folder with --images"
        )

    def _fit(self, path: Path, wanted: PurePosixPath, sheet: Sheet) -> tuple[int, ...]:
        """Among pictures of one name: the same split, then the likest path."""
        steps = [plain_name(step) for step in path.parts]
        same_split = split_in(os.path.relpath(path.parent, self.root)) == sheet.split
        same_end = _shared(steps[-2::-1], list(wanted.parts[-2::-1]))
        same_folders = len(set(path.parent.parts) & set(sheet.file.parent.parts))
        return same_split, same_end, same_folders, steps[-1] == wanted.name


def _shared(one: list[str], other: list[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))


def pictures_under(root: Path) -> list[Path]:
    return [path for path in files_under(root) if path.suffix.lower() in SUFFIXES]
