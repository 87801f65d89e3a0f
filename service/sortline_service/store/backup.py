"""One zip file from which a new PC can take over a line."""

import json
import math
import shutil
import sqlite3
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from sortline_hardware.cameras.settings import FolderSettings
from sortline_hardware.errors import InputError
from sortline_hardware.pictures import list_pictures
from sortline_service.config import Config
from sortline_service.config_file import edited
from sortline_service.store.database import FILE, copy_database, is_sound
from sortline_service.store.labelled import Labelled
from sortline_service.store.models import Models
from sortline_service.store.pictures import Pictures
from sortline_service.vision.model_file import BUNDLED, Model

FORMAT = 1
_MANIFEST = "backup.json"


def back_up(config_path: Path, out: Path, *, pictures: bool) -> None:
    """Works while the line runs."""
    config = Config.read(config_path)
    data, model = config.storage.path, config.model.path or BUNDLED
    if out.exists():
        raise InputError(f"{out}: is there already, and was left as it is")
    if not out.parent.is_dir():
        raise InputError(f"{out.parent}: no such folder")
    if not (data / FILE).exists():
        raise InputError(f"{data}: holds no records yet")
    Model.read(model)
    manifest = {"format": FORMAT, "sortline": version("sortline"), "made_at": time.strftime("%Y-%m-%dT%H:%M:%S%z")}
    with tempfile.TemporaryDirectory(dir=out.parent) as work:
        with zipfile.ZipFile(Path(work, "backup"), "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            archive.writestr(_MANIFEST, json.dumps(manifest))
            archive.writestr("line.toml", _moved_in(config_path, config, model.name))
            archive.write(model, model.name)
            # The journal first: an entry leaves it only after it has reached the database.
            _add(archive, data, data.glob("journal/*.jsonl"), "data")
            try:
                copy_database(data / FILE, Path(work, FILE))
            except sqlite3.Error as error:
                raise InputError(f"{data / FILE}: cannot be copied: {error}") from error
            if not is_sound(Path(work, FILE), math.inf):
                raise InputError(f"{data / FILE}: is damaged, so no backup was written; keep the older ones")
            archive.write(Path(work, FILE), f"data/{FILE}")
            _add(archive, data, data.glob("token.sha256"), "data")
            _add(archive, data, data.glob("accounts.json"), "data")
            _add(archive, data, data.glob("commissioning.npz"), "data")
            _add(archive, data, Labelled(data).files(), "data", zipfile.ZIP_STORED)
            _add(archive, data, Models(data).paths().values(), "data", zipfile.ZIP_STORED)
            for table, key, name in _tls_files(config):
                archive.write(getattr(getattr(config, table), key), name)
            if pictures:
                _add(archive, data, Pictures(data).folder.rglob("*.jpg"), "data", zipfile.ZIP_STORED)
            if isinstance(config.camera, FolderSettings):
                _add(archive, config.camera.path, list_pictures(config.camera.path), "frames", zipfile.ZIP_STORED)
        Path(work, "backup").chmod(0o600)  # it may hold a TLS key and a camera's password
        Path(work, "backup").rename(out)


def restore(backup: Path, folder: Path) -> Path:
    """Unpacks it, overwriting nothing. Gives the new line.toml."""
    try:
        with zipfile.ZipFile(backup) as archive:
            if json.loads(archive.read(_MANIFEST))["format"] > FORMAT:
                raise InputError(f"{backup}: was made by a newer sortline")
            names = {name.split("/")[0] for name in archive.namelist()} - {_MANIFEST}
            if taken := sorted(name for name in names if (folder / name).exists()):
                raise InputError(f"{folder / taken[0]}: is there already; restore into a new folder")
            folder.mkdir(parents=True, exist_ok=True)
            if (size := sum(member.file_size for member in archive.infolist())) > shutil.disk_usage(folder).free:
                raise InputError(f"{folder}: has too little space for {size / 1e9:.1f} GB")
            with tempfile.TemporaryDirectory(dir=folder) as work:
                archive.extractall(work)
                if not Path(work, "line.toml").exists() or not is_sound(Path(work, "data", FILE), math.inf):
                    raise ValueError("its contents are not whole")
                for secret in (*Path(work).glob("*.pem"), *Path(work).glob("data/accounts.json")):
                    secret.chmod(0o600)
                for name in sorted(names, key="line.toml".__eq__):  # that last, as the sign that all is there
                    Path(work, name).rename(folder / name)
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{backup}: damaged, or not a sortline backup ({error})") from error
    return folder / "line.toml"


def _add(archive: zipfile.ZipFile, root: Path, paths: Iterable[Path], under: str, packing: int | None = None) -> None:
    for path in paths:
        with suppress(FileNotFoundError):  # the daemon has just deleted it
            archive.write(path, Path(under, path.relative_to(root)), packing)


def _tls_files(config: Config) -> Iterator[tuple[str, str, str]]:
    """Each one's table and key, and its name in the backup."""
    for table, prefix in (("server", ""), ("mqtt", "mqtt-")):
        for key in ("authority", "certificate", "key"):
            if getattr(getattr(config, table), key, None):
                yield table, key, f"{prefix}{key}.pem"


def _moved_in(config_path: Path, config: Config, model_name: str) -> str:
    """line.toml with its comments, and with paths that lead into the restored folder."""
    changes = {"storage": {"path": "data"}, "model": {"path": model_name}}
    if isinstance(config.camera, FolderSettings):
        changes["camera"] = {"path": "frames"}
    for table, key, name in _tls_files(config):
        changes.setdefault(table, {})[key] = name
    return edited(config_path.read_text("utf-8-sig"), changes)
