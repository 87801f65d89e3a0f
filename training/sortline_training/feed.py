"""Batches for the training loop. A step's pictures depend on nothing but its number and the seed."""

import itertools
import os
from collections.abc import Iterator
from typing import Protocol

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from sortline_hardware.pictures import Picture
from sortline_service.vision.grid import Floats
from sortline_training import team

_MOST_WORKERS = 16


class Source(Protocol):
    def batch(self, count: int, rng: np.random.Generator) -> tuple[Picture, Floats]: ...


class _Batches(Dataset[tuple[Tensor, ...]]):
    def __init__(self, source: Source, batch: int, seed: int, lane: int):
        self._source, self._batch, self._seed, self._place = source, batch, seed, (team.rank(), lane)

    def __getitem__(self, step: int) -> tuple[Tensor, ...]:
        rng = np.random.default_rng([self._seed, step, *self._place])
        return tuple(map(torch.from_numpy, self._source.batch(self._batch, rng)))


def feed(source: Source, batch: int, seed: int, first_step: int, lane: int) -> Iterator[tuple[Tensor, ...]]:
    """Pictures and labels. A GPU learns faster than a core pastes, so it gets the other cores as workers."""
    workers = min((os.cpu_count() or 1) // team.neighbours() - 1, _MOST_WORKERS) if team.device().type == "cuda" else 0
    if workers > 0:
        cv2.setNumThreads(0)  # its threads do not survive a fork
    steps = itertools.count(first_step)
    return iter(DataLoader(_Batches(source, batch, seed, lane), None, sampler=steps, num_workers=max(workers, 0)))
