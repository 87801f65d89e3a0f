"""Commands that run a line."""

import json
import signal
import threading
from pathlib import Path
from typing import Annotated

import typer

from sortline_cli.options import ConfigFile, Json, Seed
from sortline_hardware.errors import InputError


def demo(
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="The default is 8000, or any free one.")] = None,
    parts: Annotated[int | None, typer.Option(min=1, max=1_000_000, help="End after this many.")] = None,
    rate: Annotated[float, typer.Option(min=1, max=3000, metavar="PER_MIN")] = 120,
    seed: Seed = 0,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    as_json: Json = False,
) -> None:
    """Run the real daemon on a simulated line of magnet tiles."""
    closing = _closed_by_signal()
    from sortline_hardware.simulator.feed import Feed
    from sortline_service.demo import run_demo

    def announce(link: str, token: str | None) -> None:
        typer.echo(f"The simulated line is running. Watch it at {link}", err=True)
        typer.echo((f"Other browsers sign in with the token {token}\n" if token else "") + "Ctrl-C ends it.", err=True)

    tally = run_demo(Feed(seed, parts), rate, (host, port), closing, announce)
    summary = "Simulated: {parts} parts, {right} right, {wrong} wrong, {recheck} recheck, {lost} still on the belt."
    typer.echo(json.dumps(tally | {"simulated": True}) if as_json else summary.format(**tally))


def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    """Write a commented line.toml."""
    path = folder / "line.toml"
    if path.exists():
        raise InputError(f"{path}: is there already, and was left as it is")
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(Path(__file__).with_name("line.toml").read_bytes())
    typer.echo(f'Wrote {path}. Set its camera, port and gates, then run: sortline serve --config "{path}"')


def doctor(config: ConfigFile = Path("line.toml"), as_json: Json = False) -> None:
    """Try the disk, the model and every device, and say what to mend."""
    from sortline_service.config import Config
    from sortline_service.doctor import examine, serial_ports

    findings, ports = examine(Config.read(config)), serial_ports()
    ok = all(finding.ok for finding in findings)
    if as_json:
        typer.echo(json.dumps({"ok": ok, "checks": [finding._asdict() for finding in findings], "ports": ports}))
    else:
        for finding in findings:
            typer.echo(f"{'ok' if finding.ok else 'MEND':<6}{finding.subject:<12}{finding.message}")
        typer.echo(f"Serial ports on this PC: {', '.join(ports) or 'none'}")
    if not ok:
        raise InputError(f"{config}: mend the {' and the '.join(one.subject for one in findings if not one.ok)}")


def serve(config: ConfigFile) -> None:
    """Run the daemon. The line waits for Start."""
    closing = _closed_by_signal()
    from sortline_service.config import Config
    from sortline_service.daemon import run_daemon

    with run_daemon(Config.read(config), str(config)) as daemon:
        if daemon.access.new_token:
            typer.echo(f"The engineer's token, shown only this once: {daemon.access.new_token}", err=True)
        typer.echo(f"Ready. The line waits for Start at {daemon.url}", err=True)
        while not closing.wait(1):  # without a timeout, Windows delivers no Ctrl-C
            pass


def _closed_by_signal() -> threading.Event:
    closing = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread, since the handler may interrupt the holder of the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=closing.set).start())
    return closing
