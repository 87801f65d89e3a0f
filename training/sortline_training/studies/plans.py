"""The rows of each study."""

from dataclasses import replace
from typing import Any, NamedTuple

from sortline_training.methods import (
    DEFAULT,
    LKD,
    LKD_STUDENT,
    METHODS,
    OUTPUT_CHOICES,
    PAPER,
    RIVALS,
    Method,
    Schooling,
)


class Row(NamedTuple):
    name: str
    method: Method
    is_teacher: bool = False


def _trio(method: Method, label: str) -> list[Row]:
    """A method's teacher, the same student trained as long without it, and the student."""
    control = replace(method, lessons=())
    return [Row(f"teacher, {label}", method, is_teacher=True), Row(f"control, {label}", control), Row(label, method)]


def _against_the_paper(rows: list[Row]) -> list[Row]:
    teacher, control, paper = _trio(PAPER, "paper")
    return [teacher, control, *rows, paper]


def _pruned_from(**network: Any) -> Method:
    return replace(PAPER, schooling=replace(PAPER.schooling, **network))


def _alone(name: str, network: Schooling) -> Row:
    return Row(name, replace(LKD, student=network, lessons=()))


_V8: dict[str, Any] = {"family": "yolov8", "boxes_per_cell": 1}
_SWEEP = [_trio(replace(PAPER, parameter_share=percent / 100), f"{percent}%") for percent in range(5, 31, 5)]
_PLAIN = replace(LKD_STUDENT, deformed="none", attention=False)
_VARIANTS = {"YOLOv8n": _PLAIN, "YOLOv8n + CA": replace(_PLAIN, attention=True), "YOLOv8n + LDConv + CA": LKD_STUDENT}
_LKD_TEACHER = Row("teacher, LKD-YOLOv8s", LKD, is_teacher=True)

STUDIES = {
    "key": [*_trio(PAPER, "paper"), *_trio(DEFAULT, "default")],
    "teachers": [
        *_trio(_pruned_from(size="n"), "YOLOv5n"),
        *_trio(PAPER, "YOLOv5s"),
        *_trio(_pruned_from(size="n", **_V8), "YOLOv8n"),
        *_trio(_pruned_from(**_V8), "YOLOv8s"),
    ],
    "sweep": [Row("teacher", PAPER, is_teacher=True), *(row for trio in _SWEEP for row in trio[1:])],
    "attention": _against_the_paper(
        [
            Row(f"attention at {count} of 3 stages", replace(PAPER, lessons=(f"attention{count}",)))
            for count in (1, 2, 3)
        ]
    ),
    "outputs": _against_the_paper([Row(name, replace(PAPER, lessons=(name,))) for name in OUTPUT_CHOICES]),
    "rivals": _against_the_paper([Row(name, METHODS[name]) for name in RIVALS]),
    "lkd-modules": [
        _alone("YOLOv8n", _PLAIN),
        _alone("YOLOv8n + LDConv", replace(_PLAIN, deformed="all")),
        *(_alone(name, network) for name, network in list(_VARIANTS.items())[1:]),
    ],
    "lkd-distillation": [
        _LKD_TEACHER,
        *(
            row
            for name, network in _VARIANTS.items()
            for row in (_alone(f"control, {name}", network), Row(f"{name} + MGD", replace(LKD, student=network)))
        ),
    ],
    "lkd-networks": [
        _alone("YOLOv8n", _PLAIN),
        _alone("YOLOv8s", replace(_PLAIN, size="s")),
        *(_alone(f"YOLOv5{size}", replace(PAPER.schooling, size=size)) for size in ("n", "s")),
        Row("sortline's default student", DEFAULT),
        Row("LKD-YOLOv8n", LKD),
    ],
    "lkd-losses": [
        _LKD_TEACHER,
        _alone("control", LKD_STUDENT),
        Row("MGD", LKD),
        Row("MGD at its authors' weight", METHODS["lkd-mgd"]),
        Row("CWD", METHODS["lkd-cwd"]),
    ],
}
