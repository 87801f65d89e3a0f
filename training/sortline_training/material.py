"""A dataset made ready for training: read, split three ways, shrunk, and fingerprinted."""

import hashlib
import json
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from sortline_hardware.errors import InputError
from sortline_hardware.pictures import read_picture
from sortline_service.vision.detector import size_of
from sortline_service.vision.preparation import input_size, shrink
from sortline_training.collage import Collages, Labelled, Variation
from sortline_training.datasets import Dataset, Example
from sortline_training.datasets.twins import families, set_aside, thumbnail

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 1000
_VAL_SHARE = 0.2  # of a set that names no val split
_FEWEST_PICTURES = 5

Report: TypeAlias = Callable[[str, float, str], None]  # stage, share done, remark


@dataclass(frozen=True)
class Material:
    dataset: Dataset
    learnt: list[Example]
    held_out: list[Example]  # from the training split; thresholds and quantisation are chosen on these
    val: list[Example]  # only reported
    collages: Collages
    channels: Literal[1, 3]
    picture_size: tuple[int, int] | None
    work: Path  # for checkpoints; another for other pictures, labels or variation


def prepare_material(dataset: Dataset, long_side: int, variation: Variation, work: Path, report: Report) -> Material:
    """Reads every picture before any time is spent on training."""
    dataset.require_sound()
    training, val = dataset.split("train"), dataset.split("val") or dataset.split("test")
    training = training or [example for example in dataset.examples if example.split is None]
    if len(training) < _FEWEST_PICTURES:
        raise InputError(f"{dataset.path}: has {len(training)} training pictures, and needs {_FEWEST_PICTURES}")
    digest = hashlib.sha256(json.dumps([dataset.types, long_side, asdict(variation)]).encode())
    sizes: Counter[tuple[int, int]] = Counter()
    thumbnails, colour = [], False
    for number, example in enumerate([*training, *val], 1):
        picture = read_picture(example.path)
        if number <= len(training):
            sizes[size_of(picture)] += 1
            colour = colour or (picture.ndim == 3 and bool(np.ptp(picture[::8, ::8], axis=2).max() > 8))
            thumbnails.append(thumbnail(picture))
        digest.update(picture[::16, ::16].tobytes() + example.labels.tobytes())
        report("reading", number / (len(training) + len(val)), "")
    groups = families(training, thumbnails)
    if not val:
        val, groups = set_aside(groups, round(len(training) * _VAL_SHARE))
    count = min(max(round(sum(map(len, groups)) * _HELD_OUT_SHARE), 1), _MOST_HELD_OUT)
    held_out, groups = set_aside(groups, count)
    learnt = [example for group in groups for example in group]
    if not (val and held_out and any(len(example.labels) for example in learnt)):
        raise InputError(f"{dataset.path}: has too few pictures that differ to keep some aside for testing")
    work = work / digest.hexdigest()[:12]
    work.mkdir(parents=True, exist_ok=True)
    size = input_size(*sizes.most_common(1)[0][0], long_side)
    channels: Literal[1, 3] = 3 if colour else 1
    collages = Collages(_shrunk(learnt, size, channels, work, report), size, variation)
    return Material(dataset, learnt, held_out, val, collages, channels, None if len(sizes) > 1 else min(sizes), work)


def _shrunk(
    examples: Sequence[Example], size: tuple[int, int], channels: int, work: Path, report: Report
) -> list[Labelled]:
    """The pictures live in a mapped file, so that a set larger than memory trains too."""
    shapes = []
    with tempfile.TemporaryFile(dir=work) as file:
        for number, example in enumerate(examples, 1):
            picture = shrink(read_picture(example.path), *size, channels)
            shapes.append((file.tell(), picture.shape))
            file.write(picture.tobytes())
            report("shrinking", number / len(examples), "")
        file.flush()
        mapped = np.memmap(file, np.uint8, "r")
    pictures = [np.ndarray(shape, np.uint8, mapped, offset) for offset, shape in shapes]
    return [
        Labelled(picture, example.labels * np.array([1, *size_of(picture) * 2], np.float32))
        for picture, example in zip(pictures, examples, strict=True)
    ]
