"""The line process: builds the line, and ends it when the daemon says so or dies."""

import gc
import logging
import queue
import signal
import sys
import threading
from contextlib import closing, suppress
from logging.handlers import QueueHandler, QueueListener
from multiprocessing.connection import Connection

from sortline_hardware.controllers.choice import make_controller
from sortline_hardware.errors import InputError
from sortline_service.journal import writer_lock
from sortline_service.line.album import Album
from sortline_service.line.loop import Line
from sortline_service.line.messages import Failure, Order, Setup
from sortline_service.line.outbox import Outbox
from sortline_service.recipe import Recipe
from sortline_service.vision import Detector

LOG_FORMAT = "%(asctime)s %(levelname)s %(message)s"


def run(setup: Setup, daemon: Connection) -> None:
    # Ctrl-C and a service manager signal every process. This one waits for the daemon's order.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    _log_without_waiting()
    logging.getLogger("sortline_hardware").setLevel(logging.INFO)
    sys.setswitchinterval(0.0005)  # a trigger should not wait 5 ms for the GIL
    try:
        with writer_lock(setup.journal), closing(_build(setup, daemon)) as line:
            gc.freeze()  # a full collection of the libraries' objects would take tens of milliseconds
            problems = line.connect()
            if problems and setup.needs_devices:
                raise InputError(f"{setup.source}: {'; '.join(problems)}")
            threading.Thread(target=_listen, args=(daemon, line), name="orders", daemon=True).start()
            line.run()
    except InputError as error:
        with suppress(OSError):
            daemon.send(Failure(str(error)))


def _log_without_waiting() -> None:
    """A console in which someone has selected text takes no output, and must not hold up a part."""
    records: queue.Queue[logging.LogRecord] = queue.Queue(1000)
    logging.raiseExceptions = False  # what does not fit in the queue is dropped
    logging.basicConfig(format=LOG_FORMAT, handlers=[QueueHandler(records)])
    QueueListener(records, logging.StreamHandler()).start()


def _build(setup: Setup, daemon: Connection) -> Line:
    config = setup.config
    detector = Detector.load(config.model.path, config.model.device)
    try:
        recipe = Recipe.of(config, detector.name, detector.manifest)
    except ValueError as error:
        raise InputError(f"{setup.source}: {error}") from error
    controller = make_controller(config.controller, config.gates, (one.key for one in setup.earlier if one.key))
    outbox = Outbox(daemon.send, Album(config.storage.sample_every))
    return Line(setup, (controller, setup.make_camera()), detector, recipe, outbox)


def _listen(daemon: Connection, line: Line) -> None:
    with suppress(EOFError, OSError):
        while True:
            line.order(daemon.recv())
    line.order(Order("exit"))
