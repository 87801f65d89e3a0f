"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from sortline_hardware.errors import InputError

Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
ModelFile = Annotated[Path | None, typer.Option(help="A .sortline file. The default is the bundled tile model.")]
Identify = Annotated[bool, typer.Option(help="Apply the model's identity check, if it has one.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1)]
Data = Annotated[
    Path, typer.Argument(help="A dataset's folder or main file: YOLO, Darknet, VOC, COCO, CVAT or LabelMe.")
]
Images = Annotated[Path | None, typer.Option(metavar="DIR", help="Where the pictures are, if not near the labels.")]
ConfigFile = Annotated[Path, typer.Option(metavar="FILE", help="The line.toml to use.")]


def require_model_name(out: Path) -> None:
    if out.suffix.lower() != ".sortline" or out.is_dir():
        raise InputError(f"{out}: name a file that ends in .sortline")
