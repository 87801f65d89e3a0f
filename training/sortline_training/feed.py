"""Batches of collages for the training loop. A step's pictures depend on nothing but its number and the seed."""

import itertools
import os
from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from sortline_training import team
from sortline_training.collage import Collages

_MOST_WORKERS = 16


class _Batches(Dataset[tuple[Tensor, ...]]):
    def __init__(self, collages: Collages, batch: int, seed: int, lane: int):
        self._collages, self._batch, self._seed, self._place = collages, batch, seed, (team.rank(), lane)

    def __getitem__(self, step: int) -> tuple[Tensor, ...]:
        rng = np.random.default_rng([self._seed, step, *self._place])
        return tuple(map(torch.from_numpy, self._collages.batch(self._batch, rng)))


def feed(collages: Collages, batch: int, seed: int, lane: int, first_step: int) -> Iterator[tuple[Tensor, ...]]:
    """Pictures and labels. A GPU learns faster than a core pastes, so it gets the other cores as workers."""
    workers = min((os.cpu_count() or 1) // team.neighbours() - 1, _MOST_WORKERS) if team.device().type == "cuda" else 0
    if workers > 0:
        cv2.setNumThreads(0)  # its threads do not survive a fork
    steps = itertools.count(first_step)
    return iter(DataLoader(_Batches(collages, batch, seed, lane), None, sampler=steps, num_workers=max(workers, 0)))
