"""The command that adds a type to a model."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sortline_cli.options import Json, ModelFile, require_model_name
from sortline_hardware.errors import InputError

if TYPE_CHECKING:
    from sortline_service.teaching import Taught


def teach(
    photos: Annotated[Path, typer.Argument(help="A folder of 30 to 50 pictures, each with one part of the type.")],
    name: Annotated[str, typer.Option("--type", metavar="NAME")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .sortline file to write.")],
    model: ModelFile = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Begin a model with no other types.")] = False,
    belt: Annotated[Path | None, typer.Option(metavar="PICTURE", help="The empty belt, from the same camera.")] = None,
    as_json: Json = False,
) -> None:
    """Add a type from unlabelled pictures, and say how well it is told from the others."""
    from sortline_hardware.pictures import list_pictures, read_picture
    from sortline_service import teaching
    from sortline_service.vision.model_file import BUNDLED, Model
    from sortline_service.words import say

    require_model_name(out)
    if fresh and model:
        raise InputError("--fresh begins a model of its own, so it takes no --model")
    start = teaching.first_model("top") if fresh else Model.read(model or BUNDLED)
    levels = start.manifest.levels
    paths = [path for path in list_pictures(photos, deep=True) if not (belt and path.resolve() == belt.resolve())]
    empty = read_picture(belt, levels) if belt else None
    taught = teaching.teach(start, name, [partial(teaching.readable, path, levels) for path in paths], empty)
    strays = {str(path): fed.stray for path, fed in zip(paths, taught.fed, strict=True) if fed.stray}
    for path, stray in strays.items():
        typer.echo(f"warning: {path}: left out. {say(f'stray.{stray}')}", err=True)
    if not taught.model:
        raise InputError(f"{photos}: {taught.refusal()}")
    taught.model.write(out)
    facts = {"model": str(out), "type": taught.type, "pictures": len(paths) - len(strays), "strays": strays}
    typer.echo(json.dumps(facts | taught.verdict()) if as_json else _in_words(taught, out))


def _in_words(taught: "Taught", out: Path) -> str:
    how = "looks and measures" if taught.gauged else "looks alone, since they show no steady outline"
    lines = [f"{taught.type}: {taught.recognised:.0%} of its parts are recognised, by their {how}."]
    for pair in taught.pairs:
        if not pair.separate:
            lines.append(
                f"This camera cannot tell it from {pair.type}: {pair.new_taken_for_it:.0%} of its parts "
                f"may be taken for that, and {pair.it_now_unsure:.0%} of that type's would now go to recheck."
            )
    if taught.pairs and all(pair.separate for pair in taught.pairs):
        lines.append("It is told from each other type, and those still pass.")
    return "\n".join([*lines, f"Wrote {out}."])
