"""Tells who a caller is, from a token, a password or a sign-in's cookie."""

import hmac
import secrets
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pydantic import SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from sortline_hardware.errors import InputError
from sortline_service.web.accounts import BUILT_IN, Account, Accounts, Role, digest
from sortline_service.words import RefusedError

_MOST_SIGN_INS = 20  # of one account
_TRIES_A_MINUTE = 20
_HELPING_OUT_S = 1800
_TOKEN, _LINK = (Account(id=name, name=name, role=Role.ENGINEER) for name in BUILT_IN)


class _Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SORTLINE_")

    token: SecretStr = SecretStr("")


class _SignIn(NamedTuple):
    account: Account
    beneath: Account | None  # an engineer who helps out at an operator's screen leaves no rights behind
    at_s: float


class Access:
    """Keeps only hashes. The engineer's token is SORTLINE_TOKEN, or else one made at the first start."""

    def __init__(self, folder: Path):
        self.accounts = Accounts(folder)
        self.new_token: str | None = None  # to be shown once
        self._keys: set[str] = set()
        self._sign_ins: OrderedDict[str, _SignIn] = OrderedDict()
        self._failures: deque[tuple[float, str, str]] = deque(maxlen=50 * _TRIES_A_MINUTE)
        self._lock, self._hashing = threading.Lock(), threading.Semaphore(2)
        path = folder / "token.sha256"
        if given := _Environment().token.get_secret_value().strip():
            self._token = digest(given)
        elif path.exists():
            self._token = path.read_text("ascii", "ignore").strip()
        else:
            self.new_token = secrets.token_urlsafe(18)
            self._token = digest(self.new_token)
            try:
                path.write_text(self._token)
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}") from error

    def one_time_key(self) -> str:
        key = secrets.token_urlsafe(18)
        self._keys.add(digest(key))
        return key

    def by_token(self, token: str, address: str) -> Account | None:
        def check() -> Account | None:
            return _TOKEN if hmac.compare_digest(digest(token), self._token) else self.accounts.with_token(token)

        return self._try(token, address, check)

    def by_key_or_token(self, secret: str, address: str) -> Account | None:
        try:
            self._keys.remove(digest(secret))
        except KeyError:
            return self.by_token(secret, address)
        return _LINK

    def by_password(self, name: str, password: str, address: str) -> Account | None:
        # Each takes a core for a fifth of a second, and a crowd of them would take all the server's threads.
        if not self._hashing.acquire(blocking=False):
            raise RefusedError("busy")
        try:
            # Counted apart from tokens, so that a forgetful person does not lock out a program on the same PC.
            check = partial(self.accounts.with_password, name, password)
            return self._try(secrets.token_hex(), f"{address} password", check)
        finally:
            self._hashing.release()

    def by_cookie(self, cookie: str) -> Account | None:
        account, beneath, at_s = self._sign_ins.get(digest(cookie), (None, None, 0))
        if beneath and time.monotonic() - at_s > _HELPING_OUT_S:
            account = beneath
        return account if account and self.is_valid(account) else None

    def is_valid(self, account: Account) -> bool:
        """A change makes it another."""
        return any(one is account for one in (_TOKEN, _LINK, *self.accounts.all))

    def sign_in(self, account: Account, old_cookie: str) -> str:
        """Gives the new cookie's value."""
        cookie = secrets.token_urlsafe(32)
        with self._lock:
            old = self._sign_ins.pop(digest(old_cookie), None)
            before = old and (old.beneath or old.account)
            beneath = before if before and not before.role.covers(account.role) else None
            self._sign_ins[digest(cookie)] = _SignIn(account, beneath, time.monotonic())
            own = [key for key, one in self._sign_ins.items() if one.account.id == account.id]
            for oldest in own[:-_MOST_SIGN_INS]:
                del self._sign_ins[oldest]
        return cookie

    def sign_out(self, cookie: str) -> None:
        with self._lock:
            self._sign_ins.pop(digest(cookie), None)

    def _try(self, secret: str, address: str, check: Callable[[], Account | None]) -> Account | None:
        since_s = time.monotonic() - 60
        # Counted once each, so that a script with an old token locks nobody out.
        wrong = {tried for at_s, who, tried in list(self._failures) if at_s > since_s and who == address}
        if len(wrong) >= _TRIES_A_MINUTE:
            raise RefusedError("too_many_tries")
        if not (account := check()) and digest(secret) not in wrong:
            self._failures.append((time.monotonic(), address, digest(secret)))
        return account
