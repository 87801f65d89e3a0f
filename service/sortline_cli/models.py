"""Commands that use a model file."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from sortline_cli.options import Identify, Json, ModelFile
from sortline_hardware.errors import InputError

if TYPE_CHECKING:
    from sortline_service.vision.model_file import Manifest

_LEVELS: dict[object, str] = {
    "top": "their top 8 bits",
    "stretch": "each stretched from its lowest count to its highest",
}


def detect(
    sources: Annotated[list[Path], typer.Argument(metavar="IMAGE_OR_FOLDER...")],
    model: ModelFile = None,
    min_score: Annotated[float, typer.Option(min=0, max=1)] = 0.25,
    identify: Identify = True,
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the pictures here, with boxes.")] = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    as_json: Json = False,
) -> None:
    """Find and name the parts in pictures."""
    from sortline_hardware.pictures import list_pictures, read_picture, write_picture
    from sortline_service.vision import Detector
    from sortline_service.vision.drawing import with_boxes

    paths = [path for source in sources for path in (list_pictures(source, deep=True) if source.is_dir() else [source])]
    targets = _drawing_paths(paths, draw) if draw else {}
    detector = Detector.load(model, device, identify)
    unreadable = False
    for path in paths:
        try:
            picture = read_picture(path, detector.manifest.levels)
        except InputError as error:
            typer.echo(f"sortline: {error}", err=True)
            unreadable = True
            continue
        found = detector.detect(picture, min_score)
        if as_json:
            boxes = [{"type": d.type, "score": d.score, "box": [round(side, 2) for side in d.box]} for d in found]
            typer.echo(json.dumps({"image": str(path), "detections": boxes}))
        else:
            words = ("{} {:.2f} [{:.0f}, {:.0f}, {:.0f}, {:.0f}]".format(d.type, d.score, *d.box) for d in found)
            typer.echo(f"{path}: {'; '.join(words) or 'no parts'}")
        if draw:
            draw.mkdir(parents=True, exist_ok=True)
            write_picture(targets[path], with_boxes(picture, found))
    if unreadable:
        raise typer.Exit(2)


def _drawing_paths(paths: list[Path], folder: Path) -> dict[Path, Path]:
    """A file of its own for each picture, also where two have one name."""
    if folder.resolve() in {parent.resolve() for parent in {path.parent for path in paths}}:
        raise InputError(f"{folder}: holds the pictures themselves; draw into another folder")
    targets: dict[Path, Path] = {}
    copies: dict[str, int] = {}
    for path in paths:
        stem = path.stem
        while stem.lower() in copies:
            copies[path.stem.lower()] += 1
            stem = f"{path.stem}-{copies[path.stem.lower()]}"
        copies[stem.lower()] = 1
        targets[path] = folder / f"{stem}.jpg"
    return targets


def info(file: Annotated[Path | None, typer.Argument()] = None, as_json: Json = False) -> None:
    """Describe a model, by default the bundled one."""
    from sortline_service.vision.model_file import BUNDLED, Model

    manifest = Model.read(file or BUNDLED).manifest
    if as_json:
        plan = manifest.architecture
        typer.echo(json.dumps(manifest.model_dump() | {"architecture": plan.name, "network": plan.model_dump()}))
        return
    colours = "grey" if manifest.architecture.channels == 1 else "colour"
    facts = {
        "Architecture": manifest.architecture.name,
        "Parameters": f"{manifest.parameters:,}",
        "Types": ", ".join(manifest.types),
        "Input": "{} x {}, {}".format(*manifest.input_size, colours),
        "Deep frames": _LEVELS.get(manifest.levels) or "counts {} to {}".format(*manifest.levels),
        "Identity check": _identity(manifest),
        "CPU precision": manifest.precision,
        "Thresholds": ", ".join(f"{name} {value}" for name, value in manifest.thresholds),
    }
    typer.echo("\n".join(f"{name:<15}{fact}" for name, fact in facts.items()))


def _identity(manifest: "Manifest") -> str:
    if not manifest.identity:
        return "none"
    kinds = zip(manifest.types, manifest.identity.kinds, strict=True)
    measured, taught = [name for name, kind in kinds if kind.tolerance], manifest.types[manifest.learnt_count :]
    return f"measures {', '.join(measured) or 'no type'}" + (f"; taught: {', '.join(taught)}" if taught else "")
