"""Commands that need the `train` extra."""

import importlib.util
import json
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any

import typer

from sortline_cli.datasets import in_words, open_with_warnings
from sortline_cli.options import Data, Images, Json, Seed
from sortline_hardware.errors import InputError

Size = Annotated[int, typer.Option(min=128, max=1280, help="The long side of the network's input.")]
Stretch = Annotated[float, typer.Option(min=0, max=0.5, help="Vary sizes by this share, if size tells no types apart.")]
Mirror = Annotated[bool, typer.Option(help="Use --no-mirror for left- and right-handed parts.")]


def train(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .sortline file to write.")],
    minutes: Annotated[float, typer.Option(min=0.01, max=100_000, help="For the whole run.")] = 60,
    method: Annotated[str, typer.Option(metavar="NAME", help="default, paper, or one of its rivals.")] = "default",
    start: Annotated[
        str, typer.Option(metavar="FROM", help="teacher, bundled or a model file. auto is bundled under 30 minutes.")
    ] = "auto",
    images: Images = None,
    size: Size = 320,
    stretch: Stretch = 0.0,
    mirror: Mirror = True,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a teacher, prune it, distil the student, export it and write a report. The same command resumes."""
    if out.suffix.lower() != ".sortline" or out.is_dir():
        raise InputError(f"{out}: name a file that ends in .sortline")
    _require_extra()
    from sortline_cli.progress import progress
    from sortline_training import pipeline
    from sortline_training.collage import Variation
    from sortline_training.methods import METHODS

    _require_choice("method", method, METHODS)
    dataset = open_with_warnings(data, images)
    with progress() as report:
        options = pipeline.Options(float(minutes), method, start, seed, size, Variation(mirror, float(stretch)))
        manifest = pipeline.train(dataset, out, options, report)
    if manifest:
        figures: Any = manifest.measured["val"]
        summary = {"model": str(out), "report": str(out.with_suffix(".html")), "parameters": manifest.parameters}
        words = "Wrote {model} ({parameters:,} parameters) and {report}.\n".format(**summary) + in_words(figures)
        typer.echo(json.dumps(summary | figures) if as_json else words)


def study(
    name: Annotated[str, typer.Argument(help="key, teachers, sweep, attention, outputs or rivals.")],
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Studies in one folder share their networks.")] = Path(
        "studies"
    ),
    epochs: Annotated[float, typer.Option(min=0.01, max=150, help="The budget of each network.")] = 30,
    teacher_epochs: Annotated[float | None, typer.Option(min=0.01, max=150, help="If teachers get another.")] = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="How many runs of each row.")] = 1,
    images: Images = None,
    size: Size = 320,
    stretch: Stretch = 0.0,
    mirror: Mirror = True,
    as_json: Json = False,
) -> None:
    """Rerun one of the magnet tile paper's experiments. The same command resumes."""
    _require_extra()
    from sortline_cli.progress import progress
    from sortline_training import studies, team
    from sortline_training.collage import Variation
    from sortline_training.material import prepare_material

    _require_choice("study", name, studies.STUDIES)
    dataset = open_with_warnings(data, images)
    budget = studies.Epochs(float(epochs), float(teacher_epochs or epochs))
    with progress() as report, team.joined():
        material = prepare_material(dataset, size, Variation(mirror, float(stretch)), out / "networks.work", report)
        results = studies.run_study(name, material, budget, seeds, report)
    if not team.rank():
        table = studies.write_study(name, results, budget, out)
        typer.echo(json.dumps({"study": name, "rows": results}) if as_json else table)


def _require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "torch_pruning", "matplotlib", "jinja2", "safetensors"))):
        raise InputError(
            'training needs the train extra; in the checkout, run: pip install -c constraints.txt ".[train]"'
        )


def _require_choice(kind: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise InputError(f"there is no {kind} {name!r}; choose one of {', '.join(choices)}")
