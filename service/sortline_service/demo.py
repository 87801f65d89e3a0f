"""The real daemon on the simulated line."""

import socket
import tempfile
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import tomlkit

from sortline_hardware.errors import InputError
from sortline_hardware.simulator.board import Board
from sortline_hardware.simulator.camera import SimulatedCamera
from sortline_hardware.simulator.feed import Feed
from sortline_hardware.simulator.machine import BINS, Machine
from sortline_service.daemon import run_daemon
from sortline_service.line.states import State
from sortline_service.link_settings import ServerSettings


def run_demo(
    feed: Feed,
    rate_per_min: float,
    address: tuple[str, int | None],
    ending: threading.Event,
    announce: Callable[[str, str | None], None],
) -> dict[str, int]:
    """Gives the tally of the simulator's bins. `announce` gets a link that signs in once, and any new token."""
    machine = Machine(feed.loads(), rate_per_min)
    host, port = address
    with tempfile.TemporaryDirectory(prefix="sortline-demo-") as folder, closing(Board(machine)) as board:
        tables = {
            "server": {"host": host, "port": _usual_port(host) if port is None else port},
            "storage": {"pictures_gb": 0.1, "sample_every": 5},
            "camera": {"kind": "folder", "path": "."},  # the simulated camera takes its place
            "controller": machine.controller_settings(board.port).model_dump(exclude_none=True),
            "gates": [gate.model_dump(exclude_none=True) | {"types": [BINS[gate.number]]} for gate in machine.gates],
        }
        path = Path(folder, "line.toml")
        path.write_text(tomlkit.dumps(tables), "utf-8")
        with run_daemon(path, partial(SimulatedCamera, feed)) as (url, plant):
            plant.steward.order("start")
            announce(f"{url}/#key={plant.access.one_time_key()}", plant.access.new_token)
            board.feeding = lambda: plant.line.state in (State.RUNNING, State.DRY_RUN)
            while not machine.finished and not ending.wait(0.05):
                if feed.parts and plant.line.interruption:  # a script waits for the end, and will press no Start
                    raise InputError(f"demo: {plant.line.interruption.message}")
            board.feeding = lambda: False
    return machine.tally()


def _usual_port(host: str) -> int:
    """The default port, or 0 for any other if that one is taken."""
    port = ServerSettings().port
    with suppress(OSError), socket.create_server((host, port)):
        return port
    return 0
