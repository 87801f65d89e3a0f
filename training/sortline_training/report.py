"""One HTML file that says whether a model can be trusted, and why."""

import base64
import io
import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from sortline_hardware.pictures import read_picture
from sortline_service.vision.drawing import with_boxes
from sortline_service.vision.model_file import Manifest, Model
from sortline_service.vision.preparation import shrink
from sortline_training.average_precision import average_precision
from sortline_training.evaluation import Observation
from sortline_training.material import Material
from sortline_training.standing import Standing

_WORST_PICTURES = 12


@dataclass(frozen=True)
class Candidate:
    role: str
    model: Model
    standing: Standing
    observations: list[Observation]
    figures: dict[str, Any]  # the observations' score


def write_report(path: Path, name: str, material: Material, candidates: Sequence[Candidate]) -> None:
    """The first candidate is the student."""
    manifest, observations = candidates[0].model.manifest, candidates[0].observations
    curves = average_precision([(one.truth, one.faint) for one in observations])
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    page = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8")).render(
        name=name,
        manifest=manifest,
        material=material,
        bounds=bounds,
        rows=[_row(candidate) for candidate in candidates],
        confusion=Counter(pair for one in observations for pair in one.pairs()),
        losses=[_plot(f"Training loss: {one.role}", "pictures seen", one.standing.curve) for one in candidates],
        precision_curves={
            type_: _plot("", "recall", [(n / 100, p) for n, p in enumerate(curve[0].tolist())], share=True)
            for type_, curve in curves.items()
        },
        worst=_worst(observations, manifest),
    )
    path.write_text(page, "utf-8")


def bounds(count: int, total: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share."""
    z = statistics.NormalDist().inv_cdf(0.975)
    spread = z * math.sqrt(count * (total - count) / total + z * z / 4)
    return max((count + z * z / 2 - spread) / (total + z * z), 0), (count + z * z / 2 + spread) / (total + z * z)


def _row(candidate: Candidate) -> dict[str, Any]:
    return {
        "candidate": candidate,
        "ms": statistics.median(one.took_ms for one in candidate.observations),
        **candidate.figures,
    }


def _plot(title: str, across: str, points: Sequence[tuple[float, float]], *, share: bool = False) -> str:
    """Type names stay out of plots, since matplotlib's font has no Chinese."""
    figure = Figure((2.2, 1.9) if share else (4.6, 2.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(*zip(*points, strict=True), color="#1f5fa8", marker="." if len(points) < 2 else "")
    axes.set(title=title, xlabel=across, ylabel="precision" if share else "loss", ylim=(0, 1.03 if share else None))
    axes.grid(alpha=0.3)
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=130, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _worst(observations: Sequence[Observation], manifest: Manifest) -> list[dict[str, Any]]:
    def badness(one: Observation) -> tuple[bool, int]:
        return one.fate(manifest) == "wrong", sum(true != seen for true, seen in one.pairs())

    shown = []
    for one in sorted(observations, key=badness, reverse=True)[:_WORST_PICTURES]:
        if any(badness(one)):
            drawn = with_boxes(read_picture(one.path, manifest.levels), one.shown)
            for part in one.truth:
                x0, y0, x1, y1 = map(round, part.box)
                cv2.rectangle(drawn, (x0, y0), (x1, y1), (40, 200, 255), max(max(one.size) // 500, 1))
            jpeg = cv2.imencode(".jpg", shrink(drawn, 560, 560, 3), [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
            source = f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
            shown.append({"observation": one, "fate": one.fate(manifest), "source": source})
    return shown
