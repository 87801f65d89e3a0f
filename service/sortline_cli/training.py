"""Commands that need the `train` extra."""

import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from sortline_cli.datasets import in_words, open_with_warnings
from sortline_cli.options import Data, Images, Json, Seed, require_model_name
from sortline_hardware.errors import InputError
from sortline_service.extras import has_extra

if TYPE_CHECKING:
    from sortline_hardware.levels import Levels

Size = Annotated[int, typer.Option(min=128, max=1280, help="The long side of the network's input.")]
Stretch = Annotated[float, typer.Option(min=0, max=0.5, help="Vary sizes by this share, if size tells no types apart.")]
Mirror = Annotated[bool, typer.Option(help="Use --no-mirror for left- and right-handed parts.")]
Optimiser = Annotated[Literal["muon", "sgd"] | None, typer.Option(help="In place of the method's own.")]
Batch = Annotated[int | None, typer.Option(min=2, max=1024, help="Pictures a step, in place of the method's own.")]
TeacherEpochs = Annotated[float | None, typer.Option(min=0.01, max=1000, help="If teachers get other --epochs.")]


def train(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .sortline file to write.")],
    minutes: Annotated[float, typer.Option(min=0.01, max=100_000, help="For the whole run.")] = 60,
    epochs: Annotated[float | None, typer.Option(min=0.01, max=1000, help="In place of --minutes.")] = None,
    teacher_epochs: TeacherEpochs = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="default, paper, lkd, or a rival of those.")] = "default",
    points: Annotated[int | None, typer.Option(min=0, max=49, help="Of an lkd student's LDConv; 0 is none.")] = None,
    attention: Annotated[bool | None, typer.Option(help="An lkd student's coordinate attention.")] = None,
    optimiser: Optimiser = None,
    batch: Batch = None,
    start: Annotated[
        str, typer.Option(metavar="FROM", help="teacher, bundled or a model file. auto is bundled under 30 minutes.")
    ] = "auto",
    images: Images = None,
    size: Size = 320,
    stretch: Stretch = 0.0,
    mirror: Mirror = True,
    levels: Annotated[
        str | None, typer.Option(metavar="HOW", help="For frames of over 8 bits: top, stretch, or counts as 7000-9000.")
    ] = None,
    identify: Annotated[bool, typer.Option(help="Build the identity check too.")] = True,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a teacher, prune it, distil the student, export it and write a report. The same command resumes."""
    require_model_name(out)
    if teacher_epochs and not epochs:
        raise InputError("--teacher-epochs needs --epochs")
    _require_extra()
    from sortline_cli.progress import progress
    from sortline_training import pipeline
    from sortline_training.collage import Variation
    from sortline_training.methods import METHODS
    from sortline_training.school import Epochs

    _require_choice("method", method, METHODS)
    dataset = open_with_warnings(data, images)
    options = pipeline.Options(
        minutes=float(minutes),
        method=method,
        start=start,
        seed=seed,
        long_side=size,
        variation=Variation(mirror, float(stretch)),
        epochs=Epochs(epochs, teacher_epochs or epochs) if epochs else None,
        optimiser=optimiser,
        batch=batch,
        sample_points=points,
        attention=attention,
        identify=identify,
        levels=_levels(levels) if levels else None,
    )
    with progress() as report:
        manifest = pipeline.train(dataset, out, options, report)
    if manifest:
        figures: Any = manifest.measured["val"]
        summary = {"model": str(out), "report": str(out.with_suffix(".html")), "parameters": manifest.parameters}
        words = "Wrote {model} ({parameters:,} parameters) and {report}.\n".format(**summary) + in_words(figures)
        typer.echo(json.dumps(summary | figures) if as_json else words)


def study(
    name: Annotated[str, typer.Argument(help="Such as key, sweep or lkd-modules. A wrong name lists them all.")],
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Studies in one folder share their networks.")] = Path(
        "studies"
    ),
    epochs: Annotated[float, typer.Option(min=0.01, max=1000, help="The budget of each network.")] = 30,
    teacher_epochs: TeacherEpochs = None,
    optimiser: Optimiser = None,
    batch: Batch = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="How many runs of each row.")] = 1,
    images: Images = None,
    size: Size = 320,
    stretch: Stretch = 0.0,
    mirror: Mirror = True,
    as_json: Json = False,
) -> None:
    """Rerun one of the papers' experiments. The same command resumes."""
    _require_extra()
    from sortline_cli.progress import progress
    from sortline_training import studies, team
    from sortline_training.collage import Variation
    from sortline_training.material import prepare_material
    from sortline_training.school import Epochs

    _require_choice("study", name, studies.STUDIES)
    dataset = open_with_warnings(data, images)
    rows = [row._replace(method=row.method.paced(optimiser, batch)) for row in studies.STUDIES[name]]
    budget = Epochs(float(epochs), float(teacher_epochs or epochs))
    with progress() as report, team.joined():
        material = prepare_material(dataset, size, Variation(mirror, float(stretch)), out / "networks.work", report)
        results = studies.run_study(rows, material, budget, seeds, report)
    if not team.rank():
        table = studies.write_study(name, results, budget, out)
        typer.echo(json.dumps({"study": name, "rows": results}) if as_json else table)


def _levels(text: str) -> "Levels":
    if text in ("top", "stretch"):
        return "top" if text == "top" else "stretch"
    match = re.fullmatch(r"([0-9]{1,5})-([0-9]{1,5})", text)
    if not match or not int(match[1]) < int(match[2]) < 2**16:
        raise InputError(f"--levels {text}: give top, stretch, or two rising counts up to 65535, such as 7000-9000")
    return int(match[1]), int(match[2])


def _require_extra() -> None:
    if not has_extra("train"):
        raise InputError(
            'training needs the train extra; in the checkout, run: pip install -c constraints.txt ".[train]"'
        )


def _require_choice(kind: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise InputError(f"there is no {kind} {name!r}; choose one of {', '.join(choices)}")
