"""Commands that run a line."""

import json
import os
import signal
import sys
import threading
import webbrowser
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
    browser: Annotated[bool | None, typer.Option(help="Open the page. The default is yes, unless --parts.")] = None,
    as_json: Json = False,
) -> None:
    """Run the real daemon on a simulated line of magnet tiles."""
    closing = _closed_by_signal()
    from sortline_hardware.simulator.feed import Feed
    from sortline_service.demo import run_demo

    def announce(link: str, token: str | None) -> None:
        typer.echo(f"The simulated line is running. Watch it at {link}", err=True)
        typer.echo((f"Other browsers sign in with the token {token}\n" if token else "") + "Ctrl-C ends it.", err=True)
        # With no screen, Python would start a text browser in this terminal.
        has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()
        if has_screen and (parts is None if browser is None else browser):
            threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start()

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
    from sortline_service.doctor import cameras, examine, examine_file, serial_ports

    def list_devices(settings: Config | None) -> None:
        typer.echo(f"Serial ports on this PC: {', '.join(serial_ports()) or 'none'}")
        typer.echo(f"Cameras: {', '.join(cameras(settings)) or 'none found'}")

    try:
        settings = Config.read(config)
    except InputError:
        if not as_json:  # they are what one needs to write the file
            list_devices(None)
        raise
    findings = examine(settings) + examine_file(config)
    ok = all(finding.ok for finding in findings)
    if as_json:
        checks = [finding._asdict() for finding in findings]
        typer.echo(json.dumps({"ok": ok, "checks": checks, "ports": serial_ports(), "cameras": cameras(settings)}))
    else:
        for finding in findings:
            mark = "MEND" if not finding.ok else "heed" if finding.heed else "ok"
            typer.echo(f"{mark:<6}{finding.subject:<12}{finding.message}")
        list_devices(settings)
    if not ok:
        raise InputError(f"{config}: mend the {' and the '.join(one.subject for one in findings if not one.ok)}")


def serve(config: ConfigFile) -> None:
    """Run the daemon. The line waits for Start."""
    closing = _closed_by_signal()
    from sortline_service.daemon import run_daemon

    with run_daemon(config) as (url, plant):
        if plant.access.new_token:
            typer.echo(f"The engineer's token, shown only this once: {plant.access.new_token}", err=True)
        typer.echo(f"Ready. The line waits for Start at {url}", err=True)
        while not closing.wait(1):  # without a timeout, Windows delivers no Ctrl-C
            pass


def _closed_by_signal() -> threading.Event:
    closing = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From a thread, since the handler may interrupt the holder of the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=closing.set).start())
    return closing
