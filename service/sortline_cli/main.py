"""The commands, and how their errors reach the user."""

import io
import os
import sys

import typer

from sortline_cli import datasets, line, models, records, teach, training
from sortline_hardware.errors import InputError

app = typer.Typer(
    help="A camera sorting line for small parts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_LINE = (line.demo, line.init, line.doctor, line.serve, records.replay, records.backup, records.restore)
for command in (*_LINE, models.detect, teach.teach, training.train, datasets.evaluate, training.study):
    app.command()(command)

model = typer.Typer(help="Look into model files.", no_args_is_help=True)
model.command()(models.info)
app.add_typer(model, name="model")

dataset = typer.Typer(help="Check or make labelled pictures.", no_args_is_help=True)
dataset.command()(datasets.check)
dataset.command()(datasets.simulate)
app.add_typer(dataset, name="dataset")


def main() -> None:
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")  # an unreadable picture gets our message alone
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for Chinese names on a Western console
    try:
        app()
    except InputError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _fail(message: str) -> None:
    typer.echo(f"sortline: {message}", err=True)
    sys.exit(2)
