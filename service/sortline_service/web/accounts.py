"""People with a password, and programs with a token. Only hashes are kept."""

import hashlib
import hmac
import secrets
import threading
import unicodedata
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from sortline_hardware.errors import InputError
from sortline_service.files import replace_file
from sortline_service.words import RefusedError

MOST_ACCOUNTS = 200
BUILT_IN = ("token", "link")  # the engineer's token, and the demo's link


class Role(StrEnum):
    VIEWER = "viewer"
    OPERATOR = "operator"
    ENGINEER = "engineer"

    def covers(self, needed: "Role") -> bool:
        return list(Role).index(self) >= list(Role).index(needed)


class Account(BaseModel):
    model_config = ConfigDict(frozen=True)

    id: str
    name: str
    role: Role
    salt: str | None = None  # of a password; a token is random, and needs none
    hash: str = ""


_FILE = TypeAdapter(list[Account])


def digest(secret: str) -> str:
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


def _stretched(password: str, salt: str) -> str:
    # A Chinese keyboard types full-width letters and digits too.
    plain = unicodedata.normalize("NFKC", password).encode(errors="replace")
    return hashlib.scrypt(plain, salt=salt.encode(), n=2**14, r=8, p=5).hex()


def _salted(password: str) -> dict[str, str]:
    salt = secrets.token_hex(16)
    return {"salt": salt, "hash": _stretched(password, salt)}


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


class Accounts:
    """They are in a file of their own, so that a damaged database locks nobody out."""

    def __init__(self, folder: Path):
        self._path, self._lock = folder / "accounts.json", threading.Lock()
        try:
            self.all = _FILE.validate_json(self._path.read_bytes()) if self._path.exists() else []
        except ValidationError as error:
            raise InputError(f"{self._path}: is damaged; delete it, and add the accounts again") from error

    def with_token(self, token: str) -> Account | None:
        hashed = digest(token)
        return next((one for one in self.all if not one.salt and hmac.compare_digest(one.hash, hashed)), None)

    def with_password(self, name: str, password: str) -> Account | None:
        """It takes as long for an unknown name."""
        account = next((one for one in self.all if _plain(one.name) == _plain(name)), None)
        hashed = _stretched(password, (account and account.salt) or "")
        return account if account and hmac.compare_digest(account.hash, hashed) else None

    def add(self, name: str, role: Role, password: str | None) -> tuple[Account, str | None]:
        """With no password it gets a token, which is given only here."""
        token = None if password else secrets.token_urlsafe(18)
        secret = {"hash": digest(token)} if token else _salted(password or "")
        account = Account(id=secrets.token_hex(4), name=name, role=role, **secret)
        with self._lock:
            if _plain(name) in (*BUILT_IN, *(_plain(one.name) for one in self.all)):
                raise RefusedError("name_taken", name)
            if len(self.all) >= MOST_ACCOUNTS:
                raise RefusedError("too_many", MOST_ACCOUNTS)
            self._save([*self.all, account])
        return account, token

    def change(self, account_id: str, role: Role, password: str | None) -> Account:
        secret = _salted(password) if password else {}
        with self._lock:
            account = self._with_id(account_id).model_copy(update={"role": role, **secret})
            self._save([account if one.id == account_id else one for one in self.all])
        return account

    def remove(self, account_id: str) -> Account:
        with self._lock:
            account = self._with_id(account_id)
            self._save([one for one in self.all if one is not account])
        return account

    def _with_id(self, account_id: str) -> Account:
        if not (account := next((one for one in self.all if one.id == account_id), None)):
            raise RefusedError("not_found", account_id)
        return account

    def _save(self, accounts: list[Account]) -> None:
        try:
            replace_file(self._path, _FILE.dump_json(accounts, indent=1))
        except OSError as error:
            raise RefusedError("cannot_write", f"{self._path}: {error.strerror}") from error
        self.all = accounts
