"""Who may drive the line: whoever holds the engineer's token, or a browser that signed in with it."""

import hashlib
import hmac
import secrets
import time
from collections import deque
from pathlib import Path

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from sortline_hardware.errors import InputError

_MOST_SIGN_INS = 100
_TRIES_A_MINUTE = 20


class _Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SORTLINE_")

    token: SecretStr = SecretStr("")


class TooManyTriesError(Exception):
    """Too many wrong tokens have come from one address in the last minute."""


class Access:
    """Keeps only hashes. The token is SORTLINE_TOKEN, or else one made at the first start."""

    def __init__(self, folder: Path):
        self.new_token: str | None = None  # to be shown once
        self._path = folder / "token.sha256"
        self._keys: set[str] = set()
        self._sign_ins: deque[str] = deque(maxlen=_MOST_SIGN_INS)
        self._failures: deque[tuple[float, str, str]] = deque(maxlen=50 * _TRIES_A_MINUTE)
        if given := _Environment().token.get_secret_value().strip():
            self._token = _digest(given)
        elif self._path.exists():
            self._token = self._path.read_text("ascii", "ignore").strip()
        else:
            self.new_token = secrets.token_urlsafe(18)
            self._token = _digest(self.new_token)
            try:
                self._path.write_text(self._token)
            except OSError as error:
                raise InputError(f"{self._path}: {error.strerror}") from error

    def one_time_key(self) -> str:
        key = secrets.token_urlsafe(18)
        self._keys.add(_digest(key))
        return key

    def is_token(self, token: str, caller: str) -> bool:
        since_s = time.monotonic() - 60
        # Counted once each, so that a script with an old token locks nobody out.
        wrong = {tried for at_s, who, tried in list(self._failures) if at_s > since_s and who == caller}
        if len(wrong) >= _TRIES_A_MINUTE:
            raise TooManyTriesError
        digest = _digest(token)
        right = hmac.compare_digest(digest, self._token)
        if not right and digest not in wrong:
            self._failures.append((time.monotonic(), caller, digest))
        return right

    def sign_in(self, secret: str, caller: str) -> str | None:
        """A cookie's value, for the token or a one-time key."""
        if _digest(secret) in self._keys:
            self._keys.discard(_digest(secret))
        elif not self.is_token(secret, caller):
            return None
        cookie = secrets.token_urlsafe(32)
        self._sign_ins.append(_digest(cookie))
        return cookie

    def is_signed_in(self, cookie: str) -> bool:
        return _digest(cookie) in self._sign_ins

    def sign_out(self, cookie: str) -> None:
        if self.is_signed_in(cookie):
            self._sign_ins.remove(_digest(cookie))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()
