"""A dataset made ready for training: read, split three ways, shrunk, and fingerprinted."""

import hashlib
import json
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from sortline_hardware.errors import InputError
from sortline_hardware.levels import Counts, Levels, eight_bits, span
from sortline_hardware.pictures import read_frame, read_picture
from sortline_service.vision.architecture import STRIDES
from sortline_service.vision.detector import size_of
from sortline_service.vision.preparation import input_size, shrink
from sortline_training.collage import Collages, Labelled, Variation
from sortline_training.datasets import Dataset, Example
from sortline_training.datasets.twins import families, set_aside, thumbnail

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.1, 1000
_VAL_SHARE = 0.2  # of a set that names no val split
_FEWEST_PICTURES = 5
_OUTLYING_SHARE = 0.01  # of the pictures may reach past either end of the window
_NARROW_COUNTS = 2**13  # a span that is 32 grey levels in the top 8 bits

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
    levels: Levels
    work: Path  # for checkpoints; another for other pictures, labels or variation

    @property
    def has_large_parts(self) -> bool:
        """Nine in ten are at least two cells long at stride 16."""
        sides = np.concatenate([one.labels[:, 3:] - one.labels[:, 1:3] for one in self.learnt]) * self.collages.size
        return bool(np.quantile(sides.max(1), 0.1) >= 2 * STRIDES[1])


def prepare_material(
    dataset: Dataset,
    long_side: int,
    variation: Variation,
    work: Path,
    report: Report,
    levels: Levels | None = None,
    after_8_bits: Levels = "top",
) -> Material:
    """Reads every picture before any time is spent on training.

    Without `levels`, deep pictures decide them. If there are none, they are `after_8_bits`.
    """
    dataset.require_sound()
    training, val = dataset.split("train"), dataset.split("val") or dataset.split("test")
    training = training or [example for example in dataset.examples if example.split is None]
    if len(training) < _FEWEST_PICTURES:
        raise InputError(f"{dataset.path}: has {len(training)} training pictures, and needs {_FEWEST_PICTURES}")
    digest = hashlib.sha256(json.dumps([dataset.types, long_side, asdict(variation)]).encode())
    sizes: Counter[tuple[int, int]] = Counter()
    thumbnails, spans, colour = [], {}, False
    for number, example in enumerate([*training, *val], 1):
        picture = eight_bits(frame := read_frame(example.path), "stretch")
        if number <= len(training):
            if isinstance(frame, Counts):
                spans[example.path] = span(frame)
            sizes[size_of(picture)] += 1
            colour = colour or (picture.ndim == 3 and bool(np.ptp(picture[::8, ::8], axis=2).max() > 8))
            thumbnails.append(thumbnail(picture))
        digest.update(picture[::16, ::16].tobytes() + example.labels.tobytes())
        report("reading", number / (len(training) + len(val)), "")
    levels = levels or (_choose_levels(spans, len(training)) if spans else after_8_bits)
    digest.update(repr(levels).encode() * bool(spans))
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
    collages = Collages(_shrunk(learnt, size, channels, levels, work, report), size, variation)
    return Material(
        dataset, learnt, held_out, val, collages, channels, None if len(sizes) > 1 else min(sizes), levels, work
    )


def _choose_levels(spans: Mapping[Path, tuple[int, int]], pictures: int) -> Levels:
    """Raw counts get one window for all frames, since how warm a part is may be what tells its type."""
    if len(spans) == pictures:
        lows, highs = np.transpose(list(spans.values()))
        black = min(int(np.quantile(lows, _OUTLYING_SHARE)), 2**16 - 2)
        return black, max(int(np.quantile(highs, 1 - _OUTLYING_SHARE)), black + 1)
    if narrow := [path for path, (low, high) in spans.items() if high - low < _NARROW_COUNTS]:
        raise InputError(
            f"{narrow[0]}: holds raw counts, but other training pictures have 8 bits; "
            "keep to one kind, or choose with --levels"
        )
    return "top"


def _shrunk(
    examples: Sequence[Example], size: tuple[int, int], channels: int, levels: Levels, work: Path, report: Report
) -> list[Labelled]:
    """The pictures live in a mapped file, so that a set larger than memory trains too."""
    shapes = []
    with tempfile.TemporaryFile(dir=work) as file:
        for number, example in enumerate(examples, 1):
            picture = shrink(read_picture(example.path, levels), *size, channels)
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
