"""Trains and scores a study's rows."""

import json
import math
import statistics
from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from sortline_service.vision import Detector
from sortline_service.vision.networks import Network
from sortline_training import team
from sortline_training.average_precision import by_score
from sortline_training.evaluation import observe_all, score
from sortline_training.material import Material, Report
from sortline_training.school import Budget, Epochs, Graduate, School
from sortline_training.studies.plans import Row

FIGURES = {"precision": "P", "recall": "R", "map50": "mAP50", "map50_95": "mAP50-95"}


def run_study(
    rows: Sequence[Row], material: Material, epochs: Epochs, seeds: int, report: Report
) -> list[dict[str, Any]]:
    """Seeds repeat the students under one teacher. What an earlier study trained or scored is used again."""
    results = []
    for number, row in enumerate(rows):
        runs = []
        for seed in range(1 if row.is_teacher else seeds):
            report("study", (number * seeds + seed) / (len(rows) * seeds), f"{row.name}, seed {seed}")
            graduate = educate(row, material, epochs, seed, report)
            runs.append(team.from_leader({} if team.rank() else scored(graduate, material, report)))
        results.append(summary(row, runs))
    report("study", 1, "")
    if len({row.method.parameter_share for row in rows}) > 1:  # the sweep: a teacher, then controls and students
        for row, control, student in zip(rows[2::2], results[1::2], results[2::2], strict=True):
            student["score"] = balance(row.method.parameter_share, results[0], control, student)
    return results


def educate(row: Row, material: Material, epochs: Epochs, seed: int, report: Report) -> Graduate:
    method, school, budget = row.method, School(material, seed, report), Budget(epochs=epochs.student)
    if method.student and not method.lessons:
        return school.loner(method.student, budget)
    teacher = School(material, 0, report).teacher(method.schooling, Budget(epochs=epochs.teacher))
    return teacher if row.is_teacher else school.student(teacher, method, budget)


def summary(row: Row, runs: list[dict[str, Any]]) -> dict[str, Any]:
    means = {key: statistics.mean(run[key] for run in runs) for key in runs[0] if key != "curves"}
    return {"name": row.name, "runs": runs} | means


def balance(share: float, teacher: dict[str, Any], control: dict[str, Any], student: dict[str, Any]) -> float:
    """The magnet tile paper's equation 14. It takes absolute changes, so it also rewards a student that got worse."""
    keys = ("precision", "recall", "map50")
    gain = sum(abs(student[key] - control[key]) - abs(teacher[key] - student[key]) for key in keys)
    return (1 - share) / len(keys) * math.exp(gain)


def scored(graduate: Graduate, material: Material, report: Report) -> dict[str, Any]:
    """Through the line's runtime for the device that trained it."""
    path = material.work / f"{graduate.name}.json"
    if not path.exists():
        on_gpu = team.device().type == "cuda"
        model = School(material, 0, report).export(graduate, for_cpu=not on_gpu)
        detector = Detector.of(model, on_gpu=on_gpu)
        held_out, seen = (
            observe_all(detector, examples, material.dataset.types, lambda done: report("scoring", done, ""))
            for examples in (material.held_out, material.val)
        )
        figures = score(seen, model.manifest)
        scores = {key: figures[key] for key in FIGURES} | {
            "held_out_map50_95": score(held_out, model.manifest)["map50_95"],
            "parameters": model.manifest.parameters,
            "gflops": _operations(graduate.network, *model.manifest.input_size) / 1e9,
            "ms": statistics.median(one.took_ms for one in seen),
            "curves": by_score([(one.truth, one.faint) for one in seen]),
        }
        path.with_suffix(".partial").write_text(json.dumps(scores))
        path.with_suffix(".partial").replace(path)
    stored: dict[str, Any] = json.loads(path.read_text())
    return stored


def _operations(network: Network, width: int, height: int) -> int:
    """Of the convolutions, with a multiplication and its addition counted as two."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network(torch.zeros(1, network.plan.channels, height, width))
    return int(counter.get_total_flops())
