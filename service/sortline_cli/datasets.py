"""Commands that make or use labelled pictures."""

import importlib.util
import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from sortline_cli.options import Identify, Json, ModelFile, Seed
from sortline_hardware.errors import InputError

Data = Annotated[Path, typer.Argument(help="A YOLO-format dataset: its data.yaml, or the folder that holds it.")]


def simulate(
    out: Path, images: Annotated[int, typer.Option(min=1, max=1_000_000)] = 6800, seed: Seed = 0, as_json: Json = False
) -> None:
    """Render labelled pictures of the simulator's tiles, 70% to train on and 30% to test."""
    from sortline_cli.progress import progress
    from sortline_hardware.simulator.dataset import write_dataset

    with progress() as report:
        for number, _ in enumerate(write_dataset(out, images, seed), 1):
            report("rendering", number / images, "")
    typer.echo(
        json.dumps({"path": str(out), "images": images}) if as_json else f"Wrote {images} simulated pictures to {out}."
    )


def train(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .sortline file to write.")],
    minutes: Annotated[float, typer.Option(min=0.01, max=100_000, help="For teacher and student together.")] = 60,
    method: Annotated[Literal["default"], typer.Option(help="The recipe.")] = "default",  # noqa: ARG001
    size: Annotated[int, typer.Option(min=128, max=1280, help="The long side of the network's input.")] = 320,
    stretch: Annotated[
        float, typer.Option(min=0, max=0.5, help="Vary sizes by this share, if size tells no types apart.")
    ] = 0.0,
    mirror: Annotated[bool, typer.Option(help="Use --no-mirror for left- and right-handed parts.")] = True,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a teacher, prune it, distil the student and export it. The same command resumes."""
    if out.suffix.lower() != ".sortline" or out.is_dir():
        raise InputError(f"{out}: name a file that ends in .sortline")
    if not all(importlib.util.find_spec(name) for name in ("torch", "torch_pruning", "nncf")):
        raise InputError(
            'training needs the train extra; in the checkout, run: pip install -c constraints.txt ".[train]"'
        )
    from sortline_cli.progress import progress
    from sortline_training import pipeline
    from sortline_training.collage import Variation
    from sortline_training.datasets import Dataset

    with progress() as report:
        options = pipeline.Options(float(minutes), seed, size, Variation(mirror, float(stretch)))
        manifest = pipeline.train(Dataset.open(data), out, options, report)
    measured: Any = manifest.measured["held_out"]
    if as_json:
        typer.echo(
            json.dumps({"model": str(out), "parameters": manifest.parameters, "held_out": measured[manifest.precision]})
        )
    else:
        typer.echo(
            f"Wrote {out}: {manifest.parameters:,} parameters, {manifest.precision}. On held-out training pictures:"
        )
        typer.echo(_in_words(measured[manifest.precision]))


def evaluate(
    data: Data,
    model: ModelFile = None,
    identify: Identify = True,
    split: Annotated[str, typer.Option(help="The key in data.yaml.")] = "val",
    device: Literal["auto", "cpu", "cuda"] = "auto",
    as_json: Json = False,
) -> None:
    """Score a model, through the runtime that the line uses."""
    from sortline_cli.progress import progress
    from sortline_service.vision import Detector
    from sortline_training.datasets import Dataset
    from sortline_training.evaluation import observe, score

    dataset = Dataset.open(data)
    examples = dataset.examples(split)
    detector = Detector.load(model, device, identify)
    known = detector.manifest.types
    if not set(known) & set(dataset.types):
        raise InputError(f"{dataset.path}: holds none of the model's types ({', '.join(known)})")
    observations = []
    with progress() as report:
        for number, example in enumerate(examples, 1):
            observations.append(observe(detector, example, dataset.types))
            report("scoring", number / len(examples), "")
    figures = score(observations, detector.manifest.thresholds)
    typer.echo(json.dumps(figures) if as_json else _in_words(figures))


def _in_words(figures: dict[str, Any]) -> str:
    fates = "{right} right, {wrong} wrong, {recheck} recheck"
    return (
        "{images} pictures: mAP50 {map50:.3f}, mAP50-95 {map50_95:.3f}, "
        "precision {precision:.3f}, recall {recall:.3f}\n"
        "With one part: {0}\nWith several or none: {1}"
    ).format(fates.format(**figures["single_part"]), fates.format(**figures["other_pictures"]), **figures)
