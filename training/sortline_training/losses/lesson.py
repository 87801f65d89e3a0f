"""The one interface of all distillation losses."""

from typing import ClassVar

from torch import Tensor, nn

from sortline_service.vision.yolov5 import Output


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
