"""Writes what is changed on the page into line.toml, so that this file alone says how the line sorts."""

import re
import threading
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tomlkit

from sortline_hardware.errors import InputError
from sortline_service.config import Config
from sortline_service.files import replace_file
from sortline_service.words import RefusedError


class ConfigFile:
    def __init__(self, path: Path, config: Config):
        self.path, self.config = path, config
        self._lock = threading.RLock()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Nobody else changes it meanwhile."""
        if not self._lock.acquire(timeout=1):
            raise RefusedError("busy")
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def changed(self, changes: Mapping[str, Any]) -> Iterator[Config]:
        """The block gives the line its new settings. If it fails, the file is put back."""
        with self.held():
            before = self._unedited()
            text = edited(before.decode("utf-8-sig"), changes)
            try:
                config = Config.parse(text, self.path)
            except InputError as error:
                raise RefusedError("invalid", str(error).removeprefix(f"{self.path}: ")) from error
            self._write(text.encode())
            try:
                yield config
            except BaseException:
                self._write(before)
                raise
            self.config = config

    def _unedited(self) -> bytes:
        try:
            # Setting a gate's time turns the spacing rule on, even with the default's value.
            if Config.read(self.path).model_dump(exclude_unset=True) == self.config.model_dump(exclude_unset=True):
                return self.path.read_bytes()
        except (InputError, OSError) as error:
            raise RefusedError("file_edited", self.path) from error
        raise RefusedError("file_edited", self.path)

    def _write(self, data: bytes) -> None:
        try:
            replace_file(self.path, data)
        except OSError as error:
            raise RefusedError("cannot_write", f"{self.path}: {error.strerror}") from error


def edited(text: str, changes: Mapping[str, Any]) -> str:
    """The text with its comments. None removes a key, and `gates` holds changes by gate number."""
    document = tomlkit.parse(re.sub("\r\n?", "\n", text))
    _merge(document, {name: change for name, change in changes.items() if name != "gates"})
    for number, change in changes.get("gates", {}).items():
        gates = document[_spelling(document, "gates")]
        at = next((at for at, gate in enumerate(gates) if gate[_spelling(gate, "number")] == number), None)
        if at is None:
            gates.append({"number": number, "types": []})
        if change is None:
            del gates[at]
        else:
            _merge(gates[-1 if at is None else at], change)
    return tomlkit.dumps(document).replace("\n", "\r\n" if "\r\n" in text else "\n")


def _merge(table: MutableMapping[str, Any], changes: Mapping[str, Any]) -> None:
    for name, change in changes.items():
        key = _spelling(table, name)
        if change is None:
            table.pop(key, None)
        elif isinstance(change, Mapping):
            table.setdefault(key, {})
            _merge(table[key], change)
        elif table.get(key) != change:
            table[key] = change


def _spelling(table: Mapping[str, Any], key: str) -> str:
    return next((spelt for spelt in table if spelt.lower() == key), key)
