"""The one training loop. It spends a budget, and resumes from its checkpoint."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sortline_hardware.errors import InputError
from sortline_service.vision.networks import Network, Output, as_input
from sortline_training import team
from sortline_training.collage import Collages
from sortline_training.feed import feed
from sortline_training.losses.aligned import AlignedLoss
from sortline_training.losses.anchored import AnchoredLoss
from sortline_training.losses.binned import BinnedLoss
from sortline_training.losses.pooled import PooledTypes
from sortline_training.methods import LESSONS, Schooling
from sortline_training.optimiser import optimisers

_CHECKPOINT_EVERY_S = 30
_WARM_UP_STEPS = 30
_COOL_DOWN_SHARE = 0.7  # the rate falls to zero over this last share of the budget
_SMOOTHING = 0.02
_CLOSE = 1.25  # times the teacher's loss; the cool-down alone closes such a gap
_CURVE_POINTS = 200
_MOST_LANES = 4


@dataclass
class Standing:
    """How far a stage has come."""

    share: float = 0.0  # of the budget
    spent_s: float = 0.0
    steps: int = 0
    pictures: int = 0
    taught_steps: int = 0
    loss: float = 0.0  # against the labels, smoothed
    teacher_loss: float = 0.0  # on the same pictures, if the teacher may leave
    curve: list[tuple[int, float]] = field(default_factory=list)  # pictures and loss

    @property
    def teacher_leads(self) -> bool:
        """A teacher doubles the cost of a step, and passes on its own confusions."""
        behind = self.steps < 1 / _SMOOTHING or self.loss > _CLOSE * self.teacher_loss
        return self.taught_steps == self.steps and behind and self.share < 1 - _COOL_DOWN_SHARE

    def summary(self) -> str:
        return f"{self.pictures} pictures, loss {self.loss:.3f}"


@dataclass(frozen=True)
class Stage:
    schooling: Schooling
    checkpoint: Path
    seed: int
    report: Callable[[Standing], None]
    most_s: float = math.inf  # the budget ends with the first of these two
    most_pictures: float = math.inf


@dataclass(frozen=True)
class Teaching:
    teacher: Network
    lessons: Sequence[str]
    stays: bool


def fit(network: Network, collages: Collages, stage: Stage, teaching: Teaching | None = None) -> Standing:
    """Trains the network in place, and leaves it on the CPU, ready for inference."""
    with closing(_Fitting(network, collages, stage, teaching)) as fitting:
        standing = fitting.resume()
        saved_s = standing.spent_s
        while standing.share < 1:
            fitting.step(standing)
            if standing.share >= 1 or standing.spent_s >= saved_s + _CHECKPOINT_EVERY_S:
                fitting.save(standing)
                saved_s = standing.spent_s
            stage.report(standing)
    network.cpu().eval()
    return standing


class _Fitting:
    def __init__(self, network: Network, collages: Collages, stage: Stage, teaching: Teaching | None):
        self._device = device = team.device()
        self._network, self._collages, self._stage, self._teaching = network, collages, stage, teaching
        # These layers are too small to share between cores, so each core takes its own part of the batch.
        threads = torch.get_num_threads()
        self._lanes = 1 if device.type == "cuda" else min(threads, _MOST_LANES)
        self._pool = ThreadPoolExecutor(self._lanes, "lane", torch.set_num_threads, (threads // self._lanes,))
        self._threads, batch = threads, stage.schooling.batch
        all_lanes = self._lanes * team.size()
        # Muon's step costs a teacher as much as four pictures, so it takes more of them at once.
        usual = 32 if device.type == "cuda" else 8 if network.plan.widths else 16
        self._lane_batch = max(batch // all_lanes, 2) if batch else usual
        self._feeds: list[Iterator[tuple[Tensor, ...]]] = []
        self._lessons = []
        probe = torch.zeros(1, network.plan.channels, 64, 64)
        sample = network.eval()(probe)
        if teaching:
            self._teacher = teaching.teacher.folded()
            self._lessons = [LESSONS[name](sample, self._teacher(probe)) for name in teaching.lessons]
            _place(self._teacher, device)
        widths = [maps.shape[1] for maps in sample.stages]
        self._pooled = PooledTypes(widths, network.plan.type_count) if stage.schooling.pooled_types else None
        self._learner = nn.ModuleList([network, *self._lessons, *filter(None, [self._pooled])]).train()
        _place(self._learner, device)
        self._parameters = [parameter for parameter in self._learner.parameters() if parameter.requires_grad]
        self._optimisers = optimisers(stage.schooling, self._learner)
        kind = (
            BinnedLoss if sample.bins is not None else AlignedLoss if network.plan.boxes_per_cell == 1 else AnchoredLoss
        )
        self._label_loss = kind(collages.size, device)
        torch.backends.cuda.matmul.allow_tf32 = True  # as cuDNN's convolutions do by default

    def close(self) -> None:
        self._pool.shutdown()
        self._feeds.clear()
        torch.set_num_threads(self._threads)

    def _lane(self, standing: Standing, lane: int, *, taught: bool) -> tuple[Sequence[Tensor | None], list[float]]:
        """The gradients from one lane's pictures, and the student's and the teacher's loss on them."""
        pictures, labels = (tensor.to(self._device) for tensor in next(self._feeds[lane]))
        output = _run(self._network, pictures)
        loss = own_loss = self._label_loss(output, labels)
        if self._pooled:
            loss = loss + self._pooled(output.stages, labels)
        teacher_loss = torch.zeros_like(loss)
        if taught:
            example = _run(self._teacher, pictures)
            if self._teaching and not self._teaching.stays:
                teacher_loss = self._label_loss(example, labels)
            if preparing := [lesson for lesson in self._lessons if standing.share < lesson.first_stage_share]:
                loss = torch.stack([lesson.prepare(output, example) for lesson in preparing]).sum()
            else:
                loss = loss + sum(lesson(output, example) for lesson in self._lessons)
        gradients = torch.autograd.grad(loss / self._lanes, self._parameters, allow_unused=True)
        return gradients, [own_loss.item(), teacher_loss.item()]

    def step(self, standing: Standing) -> None:
        started_s, seed = time.monotonic(), self._stage.seed
        if not self._feeds:
            self._feeds = [feed(self._collages, self._lane_batch, seed, n, standing.steps) for n in range(self._lanes)]
        taught = bool(self._teaching and (self._teaching.stays or standing.teacher_leads))
        lanes = self._pool.map(partial(self._lane, standing, taught=taught), range(self._lanes))
        gradients, losses = zip(*lanes, strict=True)
        for parameter, first, *others in zip(self._parameters, *gradients, strict=True):
            parameter.grad = None if first is None else sum(others, first)
        team.average(p.grad for p in self._parameters if p.grad is not None)
        torch.nn.utils.clip_grad_norm_(self._parameters, 10, error_if_nonfinite=True)
        rate = min((standing.steps + 1) / _WARM_UP_STEPS, (1 - standing.share) / _COOL_DOWN_SHARE, 1)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * group["full_lr"]
            optimiser.step()
            optimiser.zero_grad()
        # Averaged, so that all members agree on when the teacher leaves and the budget ends.
        figures = torch.tensor([*np.mean(losses, 0), time.monotonic() - started_s], device=self._device)
        team.average([figures])
        self._count(standing, figures.tolist(), self._lane_batch * self._lanes * team.size(), taught=taught)

    def _count(self, standing: Standing, figures: list[float], pictures: int, *, taught: bool) -> None:
        own_loss, teacher_loss, took_s = figures
        standing.steps += 1
        smoothing = max(_SMOOTHING, 1 / standing.steps)
        standing.loss += smoothing * (own_loss - standing.loss)
        if taught:
            standing.taught_steps += 1
            standing.teacher_loss += smoothing * (teacher_loss - standing.teacher_loss)
        standing.pictures += pictures
        standing.spent_s += took_s
        standing.share = max(standing.spent_s / self._stage.most_s, standing.pictures / self._stage.most_pictures)
        if standing.share * _CURVE_POINTS >= len(standing.curve):
            standing.curve.append((standing.pictures, standing.loss))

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


def _place(module: nn.Module, device: torch.device) -> None:
    module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def _run(network: Network, pictures: Tensor) -> Output:
    # Emulated bfloat16 is several times slower than float32.
    if pictures.is_cuda:
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    with torch.autocast(pictures.device.type, torch.bfloat16, enabled=native):
        rows, stages, necks, bins = network(as_input(pictures))
    return Output(rows.float(), [maps.float() for maps in stages], [maps.float() for maps in necks], bins)
