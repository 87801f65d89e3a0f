"""Keeps other websites in the operator's browser away from the line, and requests small."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sortline_service.link_settings import is_loopback
from sortline_service.web.problems import answer
from sortline_service.words import RefusedError

LARGEST_BYTES = {"/api/v1/models": 64 * 2**20, "/api/v1/detect": 32 * 2**20}
_LARGEST_OTHER_BYTES = 64 * 2**10
_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
_REFERENCE_POLICY = "default-src 'self' 'unsafe-inline' data:; frame-ancestors 'none'"  # it has an inline script


class Guard:
    def __init__(self, app: ASGIApp, *, loopback: bool):
        self._app, self._loopback = app, loopback

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                extra = {
                    "Content-Security-Policy": _REFERENCE_POLICY if scope["path"] == "/docs" else _POLICY,
                    "Cross-Origin-Resource-Policy": "same-origin",  # no other site may embed a part's picture
                    "X-Content-Type-Options": "nosniff",
                    "Cache-Control": "no-cache",
                }
                MutableHeaders(scope=message).update(extra)
            await send(message)

        refusal = self._refusal(scope["path"], Headers(scope=scope)) if scope["type"] == "http" else None
        await (answer(refusal) if refusal else self._app)(scope, receive, send_with_policy)

    def _refusal(self, path: str, headers: Headers) -> RefusedError | None:
        host = headers.get("host", "")
        try:
            # A website can point its own name at 127.0.0.1, and would then count as the same origin.
            if self._loopback and not is_loopback(urlsplit(f"//{host}").hostname or ""):
                return RefusedError("wrong_host")
            if "origin" in headers and urlsplit(headers["origin"]).netloc != host:
                return RefusedError("other_website")
        except ValueError:
            return RefusedError("malformed")
        # A browser sends no Origin for a picture or a link. A link to the page itself does no harm.
        if path.startswith("/api/") and headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return RefusedError("other_website")
        if "transfer-encoding" in headers:
            return RefusedError("no_length")
        if int(headers.get("content-length", 0)) > (largest := LARGEST_BYTES.get(path, _LARGEST_OTHER_BYTES)):
            return RefusedError("too_large", f"{largest // 2**20} MB" if largest > 2**20 else f"{largest // 2**10} kB")
        return None
