"""Commands that work on a line's records, also while it runs."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from sortline_cli.options import ConfigFile, Json
from sortline_hardware.errors import InputError

_CHANGES = {
    "same": "as before",
    "now_sorted": "now sorted",
    "now_recheck": "now to recheck",
    "other_gate": "to another gate",
    "not_decided_before": "not decided before",
    "unreadable": "unreadable",
}


def replay(
    config: ConfigFile = Path("line.toml"),
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="The default is the line's own.")] = None,
    newest: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only so many pictures.")] = None,
    as_json: Json = False,
) -> None:
    """Decide the kept pictures again, and list what would change. Nothing is fired or written."""
    from sortline_cli.progress import progress
    from sortline_service import replay as replaying
    from sortline_service.config import Config

    settings = Config.read(config)
    total, decisions = replaying.replay(settings.with_recipe(model or settings.model.path), config, newest)
    if not total:
        raise InputError(f"{settings.storage.path}: holds no pictures yet")

    def followed() -> Iterator[replaying.Replayed]:
        with progress() as report:
            for number, one in enumerate(decisions, 1):
                report("replaying", number / total, "")
                yield one

    found = replaying.compare(followed())
    if as_json:
        typer.echo(json.dumps(found))
        return
    for part in found["changed"]:
        typer.echo(f"Part {part['id']}: {_in_words(part['before'])}, now {_in_words(part['now'])}")
    counts = (f"{found[change]} {words}" for change, words in _CHANGES.items() if found[change])
    typer.echo(f"{found['pictures']} pictures: {', '.join(counts)}")


def _in_words(decision: Any) -> str:
    return ("{type} to gate {gate}" if decision["gate"] else "recheck ({reason})").format(**decision)


def backup(
    file: Annotated[Path, typer.Argument(help="The zip file to write.")],
    config: ConfigFile = Path("line.toml"),
    pictures: Annotated[bool, typer.Option(help="Include the kept pictures.")] = True,
    as_json: Json = False,
) -> None:
    """Put the settings, the model, the records and the pictures into one file."""
    from sortline_service.store.backup import back_up

    back_up(config, file, pictures=pictures)
    size = file.stat().st_size
    typer.echo(json.dumps({"backup": str(file), "bytes": size}) if as_json else f"Wrote {file} ({size / 1e6:.1f} MB).")


def restore(
    file: Path, folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(), as_json: Json = False
) -> None:
    """Rebuild a line from a backup. It overwrites nothing."""
    from sortline_service.store import backup as backups

    config = backups.restore(file, folder)
    words = f'Restored. Check the camera and the port in {config}, then run: sortline serve --config "{config}"'
    typer.echo(json.dumps({"config": str(config)}) if as_json else words)
