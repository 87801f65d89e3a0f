"""Commands that work on a line's records, also while it runs."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from sortline_cli.options import ConfigFile, Json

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

    total, decisions = replaying.replay(config, model, newest)
    counts = Counter(dict.fromkeys(_CHANGES, 0))
    changed: list[dict[str, Any]] = []
    with progress() as report:
        for number, one in enumerate(decisions, 1):
            report("replaying", number / total, "")
            counts[one.change] += 1
            if one.decision and one.change != "same":
                record, (gate, reason, best) = one.record, one.decision
                before = {"gate": record.planned_gate, "type": record.type, "reason": record.reason}
                now = {"gate": gate, "type": best and best.type, "reason": reason}
                changed.append({"id": record.id, "change": one.change, "before": before, "now": now})
    if as_json:
        typer.echo(json.dumps({"pictures": counts.total(), **counts, "changed": changed}))
        return
    for part in changed:
        typer.echo(f"Part {part['id']}: {_in_words(part['before'])}, now {_in_words(part['now'])}")
    typer.echo(f"{counts.total()} pictures: " + ", ".join(f"{n} {_CHANGES[key]}" for key, n in counts.items() if n))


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
