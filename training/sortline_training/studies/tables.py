"""Writes a study's table, plots and raw figures."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from sortline_training.school import Epochs
from sortline_training.studies.running import FIGURES


def write_study(name: str, results: Sequence[dict[str, Any]], epochs: Epochs, folder: Path) -> str:
    """Gives the table."""
    table = _table(results, epochs)
    (folder / f"{name}.md").write_text(table, "utf-8")
    (folder / f"{name}.json").write_text(json.dumps(results))
    for file, figure in ((name, _bars(results)), (f"{name}-curves", _curves(results))):
        figure.suptitle(f"{name}: {epochs}")
        figure.savefig(folder / f"{file}.png", dpi=130)
    return table


def _spread(result: dict[str, Any], key: str) -> float:
    return statistics.stdev(run[key] for run in result["runs"]) if len(result["runs"]) > 1 else 0


def _table(results: Sequence[dict[str, Any]], epochs: Epochs) -> str:
    seeds, scored = len(results[-1]["runs"]), any("score" in result for result in results)
    columns = FIGURES | {"held_out_map50_95": "Held out"}
    lines = [["Network", "Parameters", "GFLOPs", "ms", *columns.values(), *["Score"] * scored]]
    lines.append(["---"] * len(lines[0]))
    for result in results:
        cells = [f"{result[key]:.3f}" + f" ± {_spread(result, key):.3f}" * (len(result["runs"]) > 1) for key in columns]
        cells += [f"{result['score']:.3f}" if "score" in result else ""] * scored
        cost = [f"{result['parameters']:,.0f}", f"{result['gflops']:.2f}", f"{result['ms']:.1f}"]
        lines.append([result["name"], *cost, *cells])
    note = (
        f"± is the standard deviation over {seeds} seeds"
        if seeds > 1
        else "one seed, so small differences may be noise"
    )
    advice = "Choose by the last mAP50-95, which is of pictures held out of the training split."
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{epochs}; {note}.\n{advice}\n"


def _bars(results: Sequence[dict[str, Any]]) -> Figure:
    figure = Figure((8, 1.2 + 0.32 * len(results)), layout="constrained")
    names = [result["name"] for result in results]
    for axes, key in zip(figure.subplots(1, 2, sharey=True), ("map50", "map50_95"), strict=True):
        colours = ["#9aa3ad" if row.startswith(("teacher", "control")) else "#1f5fa8" for row in names]
        axes.barh(names, [r[key] for r in results], xerr=[_spread(r, key) for r in results], color=colours)
        axes.set(xlabel=FIGURES[key], xlim=(0, None), ylim=(len(names) - 0.4, -0.6))
    return figure


def _curves(results: Sequence[dict[str, Any]]) -> Figure:
    """Each row's mean over its types and seeds."""
    figure = Figure((10, 6.5), layout="constrained")
    panels = [("score", "F1"), ("score", "precision"), ("score", "recall"), ("recall", "precision")]
    for axes, (across, up) in zip(figure.subplots(2, 2).flat, panels, strict=True):
        for number, result in enumerate(results):
            x, y = (np.mean([run["curves"][key] for run in result["runs"]], 0) for key in (across, up))
            axes.plot(x, y, "-" if number < 10 else "--", label=result["name"], linewidth=1.2)
        axes.set(xlabel=across, ylabel=up, xlim=(0, 1), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
    figure.legend(handles=figure.axes[0].lines, loc="outside right center")
    return figure
