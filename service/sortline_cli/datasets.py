"""Commands that make, check or score against labelled pictures."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from sortline_cli.options import Data, Identify, Images, Json, ModelFile, Seed
from sortline_hardware.errors import InputError

if TYPE_CHECKING:
    from sortline_training.datasets import Dataset

_WARNINGS_SHOWN = 5


def simulate(
    out: Path, images: Annotated[int, typer.Option(min=1, max=1_000_000)] = 6800, seed: Seed = 0, as_json: Json = False
) -> None:
    """Render labelled pictures of the simulator's tiles, 70% to train on and 30% to test."""
    from sortline_cli.progress import progress
    from sortline_hardware.simulator.dataset import write_dataset

    with progress() as report:
        for number, _ in enumerate(write_dataset(out, images, seed), 1):
            report("rendering", number / images, "")
    words = f"Wrote {images} simulated pictures to {out}."
    typer.echo(json.dumps({"path": str(out), "images": images}) if as_json else words)


def check(path: Data, images: Images = None, as_json: Json = False) -> None:
    """Recognise a dataset's format, count its boxes and report its problems."""
    from sortline_cli.progress import progress
    from sortline_training.datasets import checking, open_dataset

    with progress() as report:
        summary, problems = checking.check(open_dataset(path, images), lambda share: report("reading", share, ""))
    for problem in problems:
        typer.echo(f"{'error' if problem.is_error else 'warning'}: {problem}", err=as_json)
    if as_json:
        typer.echo(json.dumps(summary | {"problems": [vars(problem) for problem in problems]}, default=str))
    else:
        typer.echo("{format}: {images} pictures, {boxes} boxes".format(**summary))
        typer.echo("\n".join(f"{count:8} {name}" for name, count in summary["types"].items()))
    if any(problem.is_error for problem in problems):
        raise typer.Exit(2)


def evaluate(
    data: Data,
    model: ModelFile = None,
    identify: Identify = True,
    split: Annotated[Literal["train", "val", "test"] | None, typer.Option(help="The default is val.")] = None,
    images: Images = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    as_json: Json = False,
) -> None:
    """Score a model, through the runtime that the line uses."""
    from sortline_cli.progress import progress
    from sortline_service.vision import Detector
    from sortline_training.evaluation import observe_all, score

    dataset = open_with_warnings(data, images)
    examples = dataset.split(split) if split else dataset.split("val") or dataset.split("test")
    if split and not examples:
        raise InputError(f"{data}: has no {split} split")
    detector = Detector.load(model, device, identify)
    known = detector.manifest.types
    if not set(known) & set(dataset.types):
        raise InputError(f"{data}: holds none of the model's types ({', '.join(known)})")
    if not examples:
        typer.echo(f"warning: {data}: has no val split, so all is scored, also what the model learnt from", err=True)
    with progress() as report:
        seen = observe_all(
            detector, examples or dataset.examples, dataset.types, lambda share: report("scoring", share, "")
        )
    figures = score(seen, detector.manifest)
    typer.echo(json.dumps(figures) if as_json else in_words(figures))


def open_with_warnings(path: Path, images: Path | None) -> "Dataset":
    from sortline_training.datasets import checking, open_dataset

    dataset = open_dataset(path, images)
    dataset.require_sound()
    warnings = [*checking.name_problems(dataset), *dataset.problems]
    for warning in warnings[:_WARNINGS_SHOWN]:
        typer.echo(f"warning: {warning}", err=True)
    if more := warnings[_WARNINGS_SHOWN:]:
        typer.echo(f"warning: and {len(more)} more; `sortline dataset check` lists them", err=True)
    return dataset


def in_words(figures: dict[str, Any]) -> str:
    fates = "{right} right, {wrong} wrong, {recheck} recheck"
    return (
        "{images} pictures: mAP50 {map50:.3f}, mAP50-95 {map50_95:.3f}, "
        "precision {precision:.3f}, recall {recall:.3f}\nWith one part: {0}\nWith several or none: {1}"
    ).format(fates.format(**figures["single_part"]), fates.format(**figures["other_pictures"]), **figures)
