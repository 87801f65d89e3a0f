"""What a format's reader gives: a sheet of marks for each picture, and the problems that it met."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from sortline_training.datasets.dataset import Problem

Box: TypeAlias = tuple[float, float, float, float]

_SPLITS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


class Mark(NamedTuple):
    type: str
    box: Box  # in the units of the sheet's size
    place: str
    ignored: bool = False


@dataclass
class Sheet:
    file: Path
    names: Sequence[str]  # what its picture may be called, the most trusted first
    size: tuple[float, float] | None  # as the file states it; SHARES for boxes from 0 to 1
    split: str | None = None
    place: str = ""
    marks: list[Mark] = field(default_factory=list)


SHARES = (1.0, 1.0)


@dataclass
class Reading:
    types: list[str] = field(default_factory=list)  # as declared, if the format declares them
    sheets: list[Sheet] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def warn(self, file: Path, place: str, message: str) -> None:
        self.problems.append(Problem(file, place, message, is_error=False))

    @contextmanager
    def noting(self, file: Path, place: str = "") -> Iterator[None]:
        """Turns a fault in the block into a problem at this place, so that reading goes on."""
        try:
            yield
        except UnicodeDecodeError:
            self.problems.append(Problem(file, place, "not UTF-8 text; save it as UTF-8"))
        except OSError as error:
            self.problems.append(Problem(file, place, error.strerror or "not readable"))
        except KeyError as error:
            self.problems.append(Problem(file, place, f"{error.args[0]!r} is missing"))
        except (ValueError, TypeError, AttributeError, IndexError, expat.ExpatError) as error:
            self.problems.append(Problem(file, place, " ".join(str(error).split())))


def read_text(path: Path) -> str:
    return path.read_text("utf-8-sig")


def read_json(path: Path) -> Any:
    return json.loads(read_text(path))


def read_xml(path: Path) -> Element:
    """Tags come in lower case, and each element has its place in the file as the attribute `at`."""
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler = lambda tag, own: builder.start(
        tag.lower(), own | {"at": f"line {parser.CurrentLineNumber}"}
    )
    parser.EndElementHandler = lambda tag: builder.end(tag.lower())
    parser.CharacterDataHandler = builder.data
    parser.Parse(read_text(path).lstrip(), True)
    return builder.close()


def number(value: Any) -> float:
    try:
        if math.isfinite(result := float(value)):
            return result
    except (TypeError, ValueError):
        pass
    raise ValueError(f"expected a number, found {str(value)[:40]!r}" if value is not None else "a number is missing")


def size_or_none(width: Any, height: Any) -> tuple[float, float] | None:
    """Labelling tools write 0, or nothing, when they could not tell."""
    size = (number(width or 0), number(height or 0))
    return size if min(size) > 0 else None


def around(coordinates: Sequence[Any]) -> Box:
    """The box around points that are given as x, y, x, y and so on."""
    if len(coordinates) < 4 or len(coordinates) % 2:
        raise ValueError(f"expected pairs of coordinates, found {len(coordinates)} numbers")
    xs, ys = ([number(value) for value in coordinates[start::2]] for start in (0, 1))
    return min(xs), min(ys), max(xs), max(ys)


def split_in(text: str) -> str | None:
    """The split that a name such as valid/, instances_val2017.json or obj_train_data speaks of."""
    return next((_SPLITS[word] for word in re.findall("[a-z]+", text.lower()) if word in _SPLITS), None)
