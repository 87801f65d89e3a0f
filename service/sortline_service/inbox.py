"""Groups rechecked parts that look alike and measure alike, so that one tap can name them all."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sortline_hardware.pictures import Picture
from sortline_service.teaching import readable
from sortline_service.vision.boxes import Box
from sortline_service.vision.identity.check import Sight, see
from sortline_service.vision.identity.limits import ALIKE, FARTHEST_REACH, measure_alike
from sortline_service.vision.model_file import Model, bundled_embedder
from sortline_service.vision.runtime import open_runtime


def group(model_path: Path, parts: Sequence[tuple[int, Path, Box]]) -> list[list[int]]:
    """The parts' ids, the largest group first. Each group gathers round the part that has the most like it."""
    model = Model.read(model_path)
    embedder = open_runtime(model.embedder or (bundled_embedder() if model.manifest.learnt_count else model))
    sights: dict[int, Sight] = {}
    for part, path, box in parts:
        picture: Picture | None = readable(path, "top")
        if picture is not None:
            sights[part] = see(embedder, picture, box)
    if not sights:
        return []
    looks, measures = (np.array([one[field] for one in sights.values()]) for field in (0, 1))
    apart, identity = 1 - looks @ looks.T, model.manifest.identity
    if not identity or any(kind.tolerance for kind in identity.kinds):  # outlines mean something on this belt
        alike = (apart < FARTHEST_REACH) & measure_alike(measures) | np.eye(len(sights), dtype=bool)
    else:
        alike = apart < ALIKE
    ids, left, groups = np.array(list(sights)), np.ones(len(sights), bool), []
    while left.any():
        members = alike[((alike & left).sum(1) * left).argmax()] & left
        groups.append(ids[members].tolist())
        left &= ~members
    return groups
