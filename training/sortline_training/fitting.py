"""The one training loop. It spends a time budget, and resumes from its checkpoint."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sortline_hardware.errors import InputError
from sortline_service.vision.yolov5 import Output, YoloV5, as_input
from sortline_training.collage import Collages
from sortline_training.detection_loss import DetectionLoss
from sortline_training.distillation import distillation_loss
from sortline_training.optimiser import Optimiser

_CHECKPOINT_EVERY_S = 30
_WARM_UP_STEPS = 30
_COOL_DOWN_SHARE = 0.7  # the rate falls to zero over this last share of the budget
_SMOOTHING = 0.02
_CLOSE = 1.25  # times the teacher's loss; the cool-down alone closes such a gap


@dataclass
class Standing:
    """How far a stage has come."""

    spent_s: float = 0.0
    steps: int = 0
    pictures: int = 0
    taught_steps: int = 0
    loss: float = 0.0  # against the labels, smoothed
    teacher_loss: float = 0.0  # the teacher's, on the same pictures

    @property
    def teacher_leads(self) -> bool:
        """The teacher doubles the cost of a step. It stays until the student is close to it."""
        behind = self.steps < 1 / _SMOOTHING or self.loss > _CLOSE * self.teacher_loss
        return self.taught_steps == self.steps and behind

    def summary(self) -> str:
        return f"{self.pictures} pictures, loss {self.loss:.3f}"


@dataclass(frozen=True)
class Stage:
    budget_s: float
    checkpoint: Path
    seed: int
    report: Callable[[Standing], None]


def fit(network: YoloV5, collages: Collages, stage: Stage, teacher: YoloV5 | None = None) -> Standing:
    """Trains the network in place, and leaves it on the CPU, ready for inference."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    batch_size = 32 if device.type == "cuda" else 8
    _place(network, device).train()
    teacher = _place(teacher.folded(), device) if teacher else None
    optimiser = Optimiser(network)
    standing = _resume(stage.checkpoint, network, optimiser)
    label_loss = DetectionLoss(collages.size, device)
    saved_s = standing.spent_s
    while standing.spent_s < stage.budget_s:
        started_s = time.monotonic()
        rng = np.random.default_rng([stage.seed, standing.steps])
        pictures, labels = (torch.from_numpy(array).to(device) for array in collages.batch(batch_size, rng))
        output = _run(network, pictures)
        loss = label_loss(output.rows, labels)
        own_loss = loss.item()
        smoothing = max(_SMOOTHING, 1 / (standing.steps + 1))
        if teacher and standing.teacher_leads:
            taught = _run(teacher, pictures)
            standing.teacher_loss += smoothing * (label_loss(taught.rows, labels).item() - standing.teacher_loss)
            standing.taught_steps += 1
            loss = loss + distillation_loss(output, taught)
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10, error_if_nonfinite=True)
        standing.steps += 1
        left = 1 - standing.spent_s / stage.budget_s
        optimiser.step(min(standing.steps / _WARM_UP_STEPS, left / _COOL_DOWN_SHARE, 1))
        standing.loss += smoothing * (own_loss - standing.loss)
        standing.pictures += batch_size
        standing.spent_s += time.monotonic() - started_s
        if standing.spent_s >= min(saved_s + _CHECKPOINT_EVERY_S, stage.budget_s):
            _save(stage.checkpoint, network, optimiser, standing)
            saved_s = standing.spent_s
        stage.report(standing)
    network.cpu().eval()
    return standing


def _place(network: YoloV5, device: torch.device) -> YoloV5:
    placed: YoloV5 = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return placed


def _run(network: YoloV5, pictures: Tensor) -> Output:
    # Emulated bfloat16 is several times slower than float32.
    if pictures.is_cuda:
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    with torch.autocast(pictures.device.type, torch.bfloat16, enabled=native):
        output: Output = network(as_input(pictures))
    return output._replace(rows=output.rows.float())


def _save(path: Path, network: YoloV5, optimiser: Optimiser, standing: Standing) -> None:
    state = {"network": network.state_dict(), "optimiser": optimiser.state_dict(), "standing": asdict(standing)}
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)


def _resume(path: Path, network: YoloV5, optimiser: Optimiser) -> Standing:
    if not path.exists():
        return Standing()
    try:
        state = torch.load(path, "cpu", weights_only=True)
    except Exception as error:  # torch raises half a dozen kinds for a damaged file
        raise InputError(f"{path}: the checkpoint is damaged; delete it to train this stage again") from error
    network.load_state_dict(state["network"])
    optimiser.load_state_dict(state["optimiser"])
    return Standing(**state["standing"])
