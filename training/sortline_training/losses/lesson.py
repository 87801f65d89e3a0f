"""The one interface of all distillation losses."""

from typing import ClassVar

from torch import Tensor, nn

from sortline_service.vision.networks import Output


class Lesson(nn.Module):
    """A weighted loss between a student's output and a teacher's. Its own layers learn with the student.

    It is built from one output of each, to see their widths.
    """

    # Some methods have a first stage, during which `prepare` is the only loss.
    first_stage_share: ClassVar[float] = 0.0

    def __init__(self, student: Output, teacher: Output):  # noqa: ARG002
        super().__init__()

    def prepare(self, student: Output, teacher: Output) -> Tensor:
        return self.forward(student, teacher)

    def forward(self, student: Output, teacher: Output) -> Tensor:
        raise NotImplementedError


def adapters(ours: list[Tensor], theirs: list[Tensor]) -> nn.ModuleList:
    """Learnt layers that bring each of the student's maps to the width of the teacher's."""
    return nn.ModuleList(nn.Conv2d(a.shape[1], b.shape[1], 1) for a, b in zip(ours, theirs, strict=True))
