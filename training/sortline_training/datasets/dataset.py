"""A dataset once it is read, whatever its format was."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sortline_hardware.errors import InputError
from sortline_service.vision.grid import Floats


@dataclass(frozen=True, eq=False)
class Example:
    path: Path
    labels: Floats  # boxes x (type index, x0, y0, x1, y1), in shares of the upright picture
    # VOC's difficult objects and COCO's crowds: not learnt, and neither a hit nor a miss when scored.
    ignored: Floats = field(default_factory=lambda: np.zeros((0, 5), np.float32))
    split: str | None = None  # "train", "val" or "test", if the dataset says


@dataclass(frozen=True)
class Problem:
    file: Path
    place: str  # such as "line 3"; empty for the whole file
    message: str
    is_error: bool = True  # an error stops training, and a warning is only shown

    def __str__(self) -> str:
        return f"{self.file}{', ' if self.place else ''}{self.place}: {self.message}"


@dataclass(frozen=True)
class Dataset:
    path: Path
    format: str
    types: list[str]
    examples: list[Example]
    problems: list[Problem]
    counts: dict[str, int]  # of the boxes in its files, also those that a problem leaves out

    def split(self, name: str) -> list[Example]:
        return [example for example in self.examples if example.split == name]

    def require_sound(self) -> None:
        if errors := [problem for problem in self.problems if problem.is_error]:
            more = f" (and {len(errors) - 1} more; `sortline dataset check` lists them)" if errors[1:] else ""
            raise InputError(f"{errors[0]}{more}")
        if not any(len(example.labels) for example in self.examples):
            raise InputError(f"{self.path}: holds no boxes")
