"""The line process: builds the line, and ends it when the daemon says so or dies."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from multiprocessing.connection import Connection

from sortline_hardware.controllers import Controller
from sortline_hardware.controllers.choice import make_controller
from sortline_hardware.errors import InputError
from sortline_service.config import Config
from sortline_service.journal import writer_lock
from sortline_service.line.album import Album
from sortline_service.line.loading import Loaded, load
from sortline_service.line.loop import Line
from sortline_service.line.messages import Failure, Order, Setup
from sortline_service.line.outbox import Outbox
from sortline_service.line.plc import PlcController
from sortline_service.logs import start_logging
from sortline_service.precedence import go_first
from sortline_service.words import RefusedError


def run(daemon: Connection, config: Config, source: str) -> None:
    """It loads the model while the daemon is still making its `Setup`."""
    start_logging()
    go_first()
    with ThreadPoolExecutor(1, "loader") as loader:
        loading = loader.submit(load, config, source)
        try:
            setup: Setup = daemon.recv()
        except (EOFError, OSError):
            return
        try:
            with writer_lock(setup.journal), closing(_build(setup, loading.result(), daemon)) as line:
                sys.setswitchinterval(0.0005)  # a trigger should not wait 5 ms for the GIL
                gc.freeze()  # a full collection of the libraries' objects would take tens of milliseconds
                problems = line.connect()
                if problems and setup.needs_devices:
                    raise InputError(f"{source}: {'; '.join(problems)}")
                threading.Thread(target=_listen, args=(daemon, line, loader), name="orders", daemon=True).start()
                del loading  # or it would keep the first model for good
                line.run()
        except InputError as error:
            with suppress(OSError):
                daemon.send(Failure(str(error)))


def _build(setup: Setup, loaded: Loaded, daemon: Connection) -> Line:
    config = setup.config
    controller: Controller
    if config.controller.kind == "plc":
        controller = PlcController(setup.plc_address or "")
    else:
        controller = make_controller(config.controller, config.gates, (one.key for one in setup.earlier if one.key))
    camera = (setup.simulated_camera or config.camera.build)()
    return Line(setup, (controller, camera), loaded, Outbox(daemon.send, Album(config.storage.sample_every)))


def _listen(daemon: Connection, line: Line, loader: ThreadPoolExecutor) -> None:
    def change_recipe(order: Order, config: Config) -> None:
        try:
            line.change_recipe(order, load(config, "recipe"))
        except Exception as error:  # whatever it is, the old recipe goes on
            line.change_recipe(order, RefusedError("bad_model", error))

    with suppress(EOFError, OSError):
        while order := daemon.recv():
            if order.config:
                loader.submit(change_recipe, order, order.config)
            else:
                line.order(order)
    line.order(Order("exit"))
