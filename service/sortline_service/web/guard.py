"""Keeps other websites in the operator's browser away from the line, and requests small."""

import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LARGEST_BODY_BYTES = 65_536
# The API reference starts itself with an inline script.
_POLICY = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    def __init__(self, app: ASGIApp, *, loopback: bool):
        self._app, self._loopback = app, loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                extra = {
                    "Content-Security-Policy": _POLICY,
                    "X-Content-Type-Options": "nosniff",
                    "Cache-Control": "no-cache",
                }
                MutableHeaders(scope=message).update(extra)
            await send(message)

        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        app = JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else self._app
        await app(scope, receive, send_with_policy)

    def _refusal(self, headers: Headers) -> tuple[int, str] | None:
        host = headers.get("host", "")
        try:
            # A website can point its own name at 127.0.0.1, and would then count as the same origin.
            if self._loopback and not is_loopback(urlsplit(f"//{host}").hostname or ""):
                return 400, "Open this line as localhost or 127.0.0.1."
            if "origin" in headers and urlsplit(headers["origin"]).netloc != host:
                return 403, "Requests from other websites are refused."
        except ValueError:
            return 400, "The Host or Origin header is not valid."
        if "transfer-encoding" in headers:
            return 411, "A request with a body needs a Content-Length."
        if int(headers.get("content-length", 0)) > LARGEST_BODY_BYTES:
            return 413, f"A request may hold up to {LARGEST_BODY_BYTES} bytes."
        return None
