"""Makes teachers and students. Each has one checkpoint, so whatever asks for it again finds it done."""

import hashlib
import math
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor

from sortline_service.vision.architecture import TYPES
from sortline_service.vision.identity.crop import CROP_PX
from sortline_service.vision.model_file import Manifest, Model
from sortline_service.vision.networks import Network, build
from sortline_training.courses import Course, Detecting, Identifying, Teaching
from sortline_training.crops import Crops
from sortline_training.export import weights_only, with_graph
from sortline_training.fitting import Stage, fit
from sortline_training.material import Material, Report
from sortline_training.methods import EMBEDDER, Method, Schooling
from sortline_training.pruning import prune
from sortline_training.standing import Standing


class Budget(NamedTuple):
    """A stage ends with whichever of the two it reaches first."""

    seconds: float = math.inf
    epochs: float = math.inf


class Epochs(NamedTuple):
    student: float  # and its control
    teacher: float

    def __str__(self) -> str:
        return f"{self.student:g} epochs for each student and control, {self.teacher:g} for each teacher"


@dataclass(frozen=True)
class Graduate:
    network: Network
    standing: Standing
    name: str  # of its checkpoint

    def facts(self) -> dict[str, Any]:
        standing = {key: value for key, value in asdict(self.standing).items() if key not in ("curve", "share")}
        return {"architecture": self.network.plan.name, "parameters": self.network.parameter_count(), **standing}


class School:
    def __init__(self, material: Material, seed: int, report: Report):
        self._material, self._seed, self._report = material, seed, report

    def teacher(self, schooling: Schooling, budget: Budget) -> Graduate:
        return self._fit("teacher", self._fresh(schooling), schooling, budget)

    def loner(self, schooling: Schooling, budget: Budget) -> Graduate:
        """A network that learns from the labels alone."""
        return self._fit("student", self._fresh(schooling), schooling, budget)

    def student(self, teacher: Graduate, method: Method, budget: Budget) -> Graduate:
        torch.manual_seed(self._seed)
        if method.student:
            network = self._fresh(method.student)
        else:
            trim = method.trims and self._material.has_large_parts
            network = prune(teacher.network, method.parameter_share, trim=trim)
        teaching = Teaching(teacher.network, method.lessons, method.teacher_stays) if method.lessons else None
        schooling = method.student or method.schooling
        return self._fit("student", network, schooling, budget, teaching, origin=(teacher.name, method))

    def successor(self, model: Model, schooling: Schooling, budget: Budget) -> Graduate:
        """A finished student, trained on. It needs no teacher, and keeps what it knows of types with the same name."""
        torch.manual_seed(self._seed)
        types, channels, plan = self._material.dataset.types, self._material.channels, model.manifest.architecture
        network = build(plan.model_copy(update={"type_count": len(types), "channels": channels}))
        weights = _weights(model, channels)
        for name, fresh in network.get_submodule("heads").state_dict(prefix="heads.").items():
            old, new = _by_column(weights[name], plan.type_count), _by_column(fresh, len(types))
            learnt = dict(zip(model.alone().manifest.types, old[TYPES], strict=True))
            rows = [learnt.get(kind, row) for kind, row in zip(types, new[TYPES], strict=True)]
            weights[name] = torch.cat([old[: TYPES.start], torch.stack(rows)]).transpose(0, 1).flatten(0, 1)
        network.load_state_dict(weights)
        return self._fit("student", network, schooling, budget, origin=model.digest())

    def embedder(self, crops: Crops, start: Model, budget: Budget) -> Graduate:
        """The identity check's network, trained on from another model's."""
        network = self._fresh(EMBEDDER)
        network.load_state_dict(_weights(start, self._material.channels))
        return self._attend("embedder", network, Identifying(network, crops), EMBEDDER, budget, start.digest())

    def export(self, graduate: Graduate, lineage: dict[str, Any] | None = None, *, for_cpu: bool = True) -> Model:
        is_embedder = graduate.network.plan.family == "embedder"
        manifest = Manifest(
            architecture=graduate.network.plan,
            types=[] if is_embedder else self._material.dataset.types,
            input_size=(CROP_PX, CROP_PX) if is_embedder else self._material.collages.size,
            picture_size=self._material.picture_size,
            levels=self._material.levels,
            parameters=graduate.network.parameter_count(),
            precision="float32",
            lineage=lineage or {},
        )
        model = weights_only(graduate.network, manifest)
        return with_graph(model) if for_cpu else model

    def _fresh(self, schooling: Schooling) -> Network:
        torch.manual_seed(self._seed)
        return build(schooling.architecture(len(self._material.dataset.types), self._material.channels))

    def _fit(
        self,
        role: str,
        network: Network,
        schooling: Schooling,
        budget: Budget,
        teaching: Teaching | None = None,
        origin: object = None,
    ) -> Graduate:
        course = Detecting(network, self._material.collages, schooling.pooled_types, teaching)
        return self._attend(role, network, course, schooling, budget, origin)

    def _attend(
        self, role: str, network: Network, course: Course, schooling: Schooling, budget: Budget, origin: object = None
    ) -> Graduate:
        name = f"{role}-{hashlib.sha256(repr((schooling, budget, self._seed, origin)).encode()).hexdigest()[:10]}"
        stage = Stage(
            schooling,
            self._material.work / f"{name}.pt",
            self._seed,
            lambda standing: self._report(role, standing.share, standing.summary()),
            budget.seconds,
            min(budget.epochs, schooling.most_epochs or math.inf) * len(self._material.learnt),
        )
        return Graduate(network, fit(course, stage), name)


def _by_column(head: Tensor, type_count: int) -> Tensor:
    """A head's filters or biases, for each output column and each of a cell's boxes."""
    return torch.unflatten(head, 0, (-1, TYPES.start + type_count)).transpose(0, 1)


def _weights(model: Model, channels: int) -> dict[str, Tensor]:
    """With the first layer made to read grey or colour."""
    weights = {name: tensor.float() for name, tensor in safetensors.torch.load(model.weights).items()}
    if channels != model.manifest.architecture.channels:
        weights["stem.conv.weight"] = (
            weights["stem.conv.weight"].sum(1, keepdim=True).repeat(1, channels, 1, 1) / channels
        )
    return weights
