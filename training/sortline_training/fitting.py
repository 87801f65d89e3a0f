"""The one training loop. It spends a budget, and resumes from its checkpoint."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sortline_hardware.errors import InputError
from sortline_training import team
from sortline_training.courses import Course
from sortline_training.feed import feed
from sortline_training.methods import Schooling
from sortline_training.optimiser import optimisers
from sortline_training.standing import COOL_DOWN_SHARE, Standing

_CHECKPOINT_EVERY_S = 30
_WARM_UP_STEPS = 30
_MOST_LANES = 4


@dataclass(frozen=True)
class Stage:
    schooling: Schooling
    checkpoint: Path
    seed: int
    report: Callable[[Standing], None]
    most_s: float = math.inf  # the budget ends with the first of these two
    most_pictures: float = math.inf


def fit(course: Course, stage: Stage) -> Standing:
    """Trains the course's network in place, and leaves it on the CPU, ready for inference."""
    with closing(_Fitting(course, stage)) as fitting:
        standing = fitting.resume()
        saved_s = standing.spent_s
        while standing.share < 1:
            fitting.step(standing)
            if standing.share >= 1 or standing.spent_s >= saved_s + _CHECKPOINT_EVERY_S:
                fitting.save(standing)
                saved_s = standing.spent_s
            stage.report(standing)
    course.learner.cpu().eval()
    return standing


class _Fitting:
    def __init__(self, course: Course, stage: Stage):
        self._device, self._course, self._stage = team.device(), course, stage
        # These layers are too small to share between cores, so each core takes its own part of the batch.
        self._threads = threads = torch.get_num_threads()
        on_gpu, batch = self._device.type == "cuda", stage.schooling.batch
        self._lanes = 1 if on_gpu else min(threads, _MOST_LANES)
        self._pool = ThreadPoolExecutor(self._lanes, "lane", torch.set_num_threads, (threads // self._lanes,))
        usual = course.usual_batch * (4 if on_gpu else 1)
        self._lane_batch = max(batch // (self._lanes * team.size()), 2) if batch else usual
        self._feeds: list[Iterator[tuple[Tensor, ...]]] = []
        self._learner = course.learner.train()
        team.place(self._learner)
        self._parameters = [parameter for parameter in self._learner.parameters() if parameter.requires_grad]
        self._optimisers = optimisers(stage.schooling, self._learner)
        torch.backends.cuda.matmul.allow_tf32 = True  # as cuDNN's convolutions do by default

    def close(self) -> None:
        self._pool.shutdown()
        self._feeds.clear()
        torch.set_num_threads(self._threads)

    def _lane(self, standing: Standing, lane: int) -> tuple[Sequence[Tensor | None], list[float]]:
        """The gradients from one lane's pictures, and the student's and the teacher's loss on them."""
        pictures, labels = (tensor.to(self._device) for tensor in next(self._feeds[lane]))
        total, own, teachers = self._course.losses(pictures, labels, standing)
        gradients = torch.autograd.grad(total / self._lanes, self._parameters, allow_unused=True)
        return gradients, [own.item(), 0 if teachers is None else teachers.item()]

    def step(self, standing: Standing) -> None:
        started_s, stage, taught = time.monotonic(), self._stage, self._course.is_taught(standing)
        if not self._feeds:
            start = partial(feed, self._course.source, self._lane_batch, stage.seed, standing.steps)
            self._feeds = list(map(start, range(self._lanes)))
        gradients, losses = zip(*self._pool.map(partial(self._lane, standing), range(self._lanes)), strict=True)
        for parameter, first, *others in zip(self._parameters, *gradients, strict=True):
            parameter.grad = None if first is None else sum(others, first)
        team.average(p.grad for p in self._parameters if p.grad is not None)
        torch.nn.utils.clip_grad_norm_(self._parameters, 10, error_if_nonfinite=True)
        rate = min((standing.steps + 1) / _WARM_UP_STEPS, (1 - standing.share) / COOL_DOWN_SHARE, 1)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * group["full_lr"]
            optimiser.step()
            optimiser.zero_grad()
        # Averaged, so that all members agree on when the teacher leaves and the budget ends.
        figures = torch.tensor([*np.mean(losses, 0), time.monotonic() - started_s], device=self._device)
        team.average([figures])
        own_loss, teacher_loss, took_s = figures.tolist()
        standing.count(self._lane_batch * self._lanes * team.size(), own_loss, teacher_loss if taught else None)
        standing.spent_s += took_s
        standing.share = max(standing.spent_s / stage.most_s, standing.pictures / stage.most_pictures)

    def _state(self, standing: Standing) -> dict[str, Any]:
        weights = {name: tensor.cpu() for name, tensor in self._learner.state_dict().items()}
        return {
            "learner": weights,
            "optimisers": [o.state_dict() for o in self._optimisers],
            "standing": asdict(standing),
        }

    def save(self, standing: Standing) -> None:
        team.average(buffer for buffer in self._learner.buffers() if buffer.is_floating_point())
        if team.rank() == 0:
            unfinished = self._stage.checkpoint.with_suffix(".partial")
            torch.save(self._state(standing), unfinished)
            unfinished.replace(self._stage.checkpoint)

    def resume(self) -> Standing:
        """All members start from the leader's checkpoint, or else from its fresh weights."""
        path, state = self._stage.checkpoint, self._state(Standing())
        try:
            if team.rank() == 0 and path.exists():
                state = torch.load(path, "cpu", weights_only=True)
        except Exception as error:  # torch raises half a dozen kinds for a damaged file
            raise InputError(f"{path}: the checkpoint is damaged; delete it to train this stage again") from error
        state = team.from_leader(state)
        self._learner.load_state_dict(state["learner"])
        for optimiser, saved in zip(self._optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        return Standing(**state["standing"])
