"""The daemon: the store, the supervised line process and the web server, from start to shutdown."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

import uvicorn

from sortline_hardware.cameras import Camera
from sortline_hardware.errors import InputError
from sortline_service.config import Config, ServerSettings
from sortline_service.line.messages import Setup
from sortline_service.line.process import LOG_FORMAT
from sortline_service.steward import Steward
from sortline_service.store import Store
from sortline_service.store.pictures import PictureWriter
from sortline_service.supervisor import Supervisor
from sortline_service.web.access import Access
from sortline_service.web.app import make_app
from sortline_service.web.guard import is_loopback
from sortline_service.web.routes import Plant


@dataclass(frozen=True)
class Daemon:
    url: str
    line: Supervisor
    access: Access


@contextmanager
def run_daemon(config: Config, source: str, simulated_camera: Callable[[], Camera] | None = None) -> Iterator[Daemon]:
    """Runs the daemon, with the line stopped, for as long as the block lasts."""
    logging.basicConfig(format=LOG_FORMAT)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(config.server, source))
        store = stack.enter_context(closing(Store(config.storage.path)))
        pictures = stack.enter_context(closing(PictureWriter(store.folder, config.storage.pictures_gb * 1e9)))
        setup = Setup(config, source, simulated_camera or config.camera.build, store.journal)
        line = Supervisor(setup, store, pictures)
        line.start()
        stack.callback(line.close)
        steward = stack.enter_context(closing(Steward(line, store)))
        access = Access(config.storage.path)
        plant = Plant(config, line, steward, store, simulated=bool(simulated_camera))
        app = make_app(plant, access, loopback=is_loopback(config.server.host))
        options = uvicorn.Config(
            app, log_config=None, access_log=False, proxy_headers=False, lifespan="off", timeout_graceful_shutdown=1
        )
        server = uvicorn.Server(options)
        thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
        listener.listen()
        thread.start()
        while not server.started and thread.is_alive():
            time.sleep(0.01)
        host, port = listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        try:
            yield Daemon(f"http://{f'[{host}]' if ':' in host else host}:{port}", line, access)
        finally:
            server.should_exit = True
            steward.close()  # or it would take the line's end for a fault
            line.close()  # the gates, before the wait for open requests
            thread.join()


def _listen(settings: ServerSettings, source: str) -> socket.socket:
    """Takes the port before anything slow is started. Callers are refused until `listen`."""
    # The protocol is named, because asyncio turns Nagle's 40 ms delay off only then.
    listener = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    if os.name == "posix":  # on Windows the same option lets two programs share a port
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        listener.close()
        raise InputError(
            f"{source}: cannot listen on {settings.host}, port {settings.port}: {error.strerror}"
        ) from error
    return listener
