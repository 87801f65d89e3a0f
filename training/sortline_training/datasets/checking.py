"""`sortline dataset check`: what a dataset holds, and all that is wrong or odd in it."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

from sortline_hardware.errors import InputError
from sortline_hardware.pictures import read_picture
from sortline_training.datasets.dataset import Dataset, Problem
from sortline_training.datasets.twins import families, thumbnail


def check(dataset: Dataset, advance: Callable[[float], None]) -> tuple[dict[str, Any], list[Problem]]:
    problems = [*dataset.problems, *name_problems(dataset)]
    readable, thumbnails = [], []
    for number, example in enumerate(dataset.examples, 1):
        try:
            thumbnails.append(thumbnail(read_picture(example.path, "stretch")))
            readable.append(example)
        except InputError:
            problems.append(Problem(example.path, "", "not a readable picture"))
        advance(number / len(dataset.examples))
    for first, *others in families(readable, thumbnails):
        if twin := next((other for other in others if other.split != first.split), None):
            message = f"is in {twin.split}, and nearly the same as {first.path} in {first.split}"
            problems.append(Problem(twin.path, "", message, is_error=False))
    summary = {
        "format": dataset.format,
        "images": len({example.path for example in dataset.examples}),
        "boxes": sum(dataset.counts.values()),
        "types": dataset.counts,
        "ignored_boxes": sum(len(example.ignored) for example in dataset.examples),
        "splits": Counter(example.split for example in dataset.examples if example.split),
    }
    return summary, problems


def name_problems(dataset: Dataset) -> Iterator[Problem]:
    for one, other in _alike(dataset.types):
        yield Problem(dataset.path, "", f"the types {one!r} and {other!r} may be one, mistyped", is_error=False)


def _alike(names: Sequence[str]) -> Iterator[tuple[str, str]]:
    plain = {name: re.sub(r"[\W_]", "", name.casefold()) for name in names}
    for one, other in combinations(names, 2):
        a, b = plain[one], plain[other]
        numbered_apart = re.findall(r"\d+", a) != re.findall(r"\d+", b)  # part numbers differ on purpose
        if a == b or (not numbered_apart and difflib.SequenceMatcher(None, a, b).ratio() > 0.82):
            yield one, other
