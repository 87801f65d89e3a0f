"""`sortline study`: the magnet tile paper's experiments, each with the control that it lacks."""

import json
import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from sortline_service.vision import Detector
from sortline_training import team
from sortline_training.evaluation import observe_all, score
from sortline_training.material import Material, Report
from sortline_training.methods import DEFAULT, METHODS, OUTPUT_CHOICES, PAPER, RIVALS, Method
from sortline_training.school import Budget, Graduate, School

_FIGURES = {"precision": "P", "recall": "R", "map50": "mAP50", "map50_95": "mAP50-95"}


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


_NANO = replace(PAPER, schooling=replace(PAPER.schooling, size="n"))
_SWEEP = [_trio(replace(PAPER, parameter_share=percent / 100), f"{percent}%") for percent in range(5, 31, 5)]
STUDIES = {
    "key": [*_trio(PAPER, "paper"), *_trio(DEFAULT, "default")],
    "teachers": [*_trio(_NANO, "YOLOv5n"), *_trio(PAPER, "YOLOv5s")],
    "sweep": [Row("teacher", PAPER, is_teacher=True), *(row for trio in _SWEEP for row in trio[1:])],
    "attention": _against_the_paper(
        [
            Row(f"attention at {count} of 3 stages", replace(PAPER, lessons=(f"attention{count}",)))
            for count in (1, 2, 3)
        ]
    ),
    "outputs": _against_the_paper([Row(name, replace(PAPER, lessons=(name,))) for name in OUTPUT_CHOICES]),
    "rivals": _against_the_paper([Row(name, METHODS[name]) for name in RIVALS]),
}


class Epochs(NamedTuple):
    student: float  # and its control
    teacher: float

    def __str__(self) -> str:
        return f"{self.student:g} epochs for each student and control, {self.teacher:g} for each teacher"


def run_study(name: str, material: Material, epochs: Epochs, seeds: int, report: Report) -> list[dict[str, Any]]:
    """Seeds repeat the students under one teacher. What an earlier study trained or scored is used again."""
    rows, results = STUDIES[name], []
    for number, row in enumerate(rows):
        runs = []
        for seed in range(1 if row.is_teacher else seeds):
            report("study", (number * seeds + seed) / (len(rows) * seeds), f"{row.name}, seed {seed}")
            school = School(material, seed, report)
            graduate = School(material, 0, report).teacher(row.method.schooling, Budget(epochs=epochs.teacher))
            if not row.is_teacher:
                graduate = school.student(graduate, row.method, Budget(epochs=epochs.student))
            runs.append(team.from_leader({} if team.rank() else _scored(school, graduate, material, report)))
        results.append(
            {"name": row.name, "runs": runs} | {key: statistics.mean(r[key] for r in runs) for key in runs[0]}
        )
    report("study", 1, "")
    if name == "sweep":
        for row, control, student in zip(rows[2::2], results[1::2], results[2::2], strict=True):
            student["score"] = balance(row.method.parameter_share, results[0], control, student)
    return results


def balance(share: float, teacher: dict[str, Any], control: dict[str, Any], student: dict[str, Any]) -> float:
    """The paper's equation 14. It takes absolute changes, so it also rewards a student that got worse."""
    keys = ("precision", "recall", "map50")
    gain = sum(abs(student[key] - control[key]) - abs(teacher[key] - student[key]) for key in keys)
    return (1 - share) / len(keys) * math.exp(gain)


def _scored(school: School, graduate: Graduate, material: Material, report: Report) -> dict[str, float]:
    path = material.work / f"{graduate.name}.json"
    if not path.exists():
        model = school.export(graduate)
        seen = observe_all(
            Detector.of(model), material.val, material.dataset.types, lambda done: report("scoring", done, "")
        )
        figures = score(seen, model.manifest)
        cost = {"parameters": model.manifest.parameters, "ms": statistics.median(one.took_ms for one in seen)}
        path.with_suffix(".partial").write_text(json.dumps({key: figures[key] for key in _FIGURES} | cost))
        path.with_suffix(".partial").replace(path)
    scores: dict[str, float] = json.loads(path.read_text())
    return scores


def write_study(name: str, results: Sequence[dict[str, Any]], epochs: Epochs, folder: Path) -> str:
    """Writes the table, the plot and the raw figures. Gives the table."""
    seeds, scored = len(results[-1]["runs"]), any("score" in result for result in results)

    def spread(result: dict[str, Any], key: str) -> float:
        return statistics.stdev(run[key] for run in result["runs"]) if len(result["runs"]) > 1 else 0

    lines = [["Network", "Parameters", "ms", *_FIGURES.values(), *["Score"] * scored]]
    lines.append(["---"] * len(lines[0]))
    for result in results:
        cells = [f"{result[key]:.3f}" + f" ± {spread(result, key):.3f}" * (len(result["runs"]) > 1) for key in _FIGURES]
        cells += [f"{result['score']:.3f}" if "score" in result else ""] * scored
        lines.append([result["name"], f"{result['parameters']:,.0f}", f"{result['ms']:.1f}", *cells])
    note = (
        f"± is the standard deviation over {seeds} seeds"
        if seeds > 1
        else "one seed, so small differences may be noise"
    )
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{epochs}; {note}.\n"
    (folder / f"{name}.md").write_text(table, "utf-8")
    (folder / f"{name}.json").write_text(json.dumps(results, indent=1))

    figure = Figure((8, 1.2 + 0.32 * len(results)), layout="constrained")
    names = [result["name"] for result in results]
    for axes, key in zip(figure.subplots(1, 2, sharey=True), ("map50", "map50_95"), strict=True):
        colours = ["#9aa3ad" if row.startswith(("teacher", "control")) else "#1f5fa8" for row in names]
        axes.barh(names, [r[key] for r in results], xerr=[spread(r, key) for r in results], color=colours)
        axes.set(xlabel=_FIGURES[key], xlim=(0, None), ylim=(len(names) - 0.4, -0.6))
    figure.suptitle(f"{name}: {epochs}")
    figure.savefig(folder / f"{name}.png", dpi=130)
    return table
