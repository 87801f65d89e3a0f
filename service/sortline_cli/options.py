"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
ModelFile = Annotated[Path | None, typer.Option(help="A .sortline file. The default is the bundled tile model.")]
Identify = Annotated[bool, typer.Option(help="Apply the model's identity check, if it has one.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1)]
