"""The web server, on a thread of its own."""

import os
import socket
import ssl
import threading
import time

import uvicorn
from starlette.types import ASGIApp

from sortline_hardware.errors import InputError
from sortline_service.link_settings import ServerSettings


class Server:
    """It takes its port at once. Callers are refused until `start`."""

    def __init__(self, settings: ServerSettings, source: object):
        self._tls = tls_context(settings, source)
        self._listener = _bound(settings, source)
        self._server: uvicorn.Server | None = None
        self._thread = threading.Thread(target=self._run, name="web", daemon=True)
        host, port = self._listener.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"{'https' if self._tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"

    def start(self, app: ASGIApp) -> None:
        options = uvicorn.Config(
            app, log_config=None, access_log=False, proxy_headers=False, lifespan="off", timeout_graceful_shutdown=1
        )
        options.load()
        options.ssl = self._tls
        self._server = uvicorn.Server(options)
        self._listener.listen()
        self._thread.start()
        while not self._server.started and self._thread.is_alive():
            time.sleep(0.005)

    def stop(self) -> None:
        if self._server:
            self._server.should_exit = True

    def close(self) -> None:
        self.stop()
        if self._thread.is_alive():
            self._thread.join()
        self._listener.close()

    def _run(self) -> None:
        assert self._server
        self._server.run([self._listener])


def tls_context(settings: ServerSettings, source: object) -> ssl.SSLContext | None:
    if not settings.certificate:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(settings.certificate, settings.key, password="")  # or it would ask on the terminal
    except OSError as error:
        cause = "they must be a matching pair in PEM, with no passphrase" if isinstance(error, ssl.SSLError) else None
        files = " and ".join(str(path) for path in (settings.certificate, settings.key) if path)
        raise InputError(f"{source}: cannot use {files}: {cause or error.strerror}") from error
    return context


def _bound(settings: ServerSettings, source: object) -> socket.socket:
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
