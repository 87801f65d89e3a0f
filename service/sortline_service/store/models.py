"""The models that recipes can use: the uploaded ones, and a copy of each that the line has sorted with."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from sortline_hardware.errors import InputError
from sortline_service.files import replace_file
from sortline_service.vision.model_file import Manifest, Model
from sortline_service.words import RefusedError

MOST_MODELS = 100


def safe_name(name: str) -> str:
    """A file name that every system takes, from whatever a caller has sent."""
    stem = re.sub(r"[^\w-]+", "-", re.sub(r"(?i)\.sortline$", "", PureWindowsPath(name).name))[:60].strip("-")
    is_device = re.fullmatch(r"(?i)con|prn|aux|nul|(com|lpt)\d", stem)
    return f"{stem or 'model'}{'-model' if is_device else ''}.sortline"


class Models:
    """A model's id is its file's name, an @, and its digest. The digest names its folder."""

    def __init__(self, data: Path):
        self.folder = data / "models"

    def paths(self) -> dict[str, Path]:
        files = sorted(self.folder.glob("*/[!.]*"), key=lambda path: path.name)
        return {f"{path.name}@{path.parent.name}": path for path in files}

    def readable(self) -> Iterator[str]:
        for model in self.paths():
            with suppress(InputError):
                self.manifest(model)
                yield model

    def path(self, model: str) -> Path:
        """Ids are looked up, and never joined to a path."""
        if not (path := self.paths().get(model)):
            raise RefusedError("not_found", model)
        return path

    def manifest(self, model: str) -> Manifest:
        return _manifest(self.path(model))

    def add(self, source: Path) -> str:
        target = self.folder / Model.read(source).digest() / source.name
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            replace_file(target, source.read_bytes())
            target.chmod(0o644)
        except OSError as error:
            raise RefusedError("cannot_write", f"{self.folder}: {error.strerror}") from error
        return f"{target.name}@{target.parent.name}"

    def remove(self, model: str) -> None:
        path = self.path(model)
        path.unlink(missing_ok=True)
        with suppress(OSError):  # unless it has another name too
            path.parent.rmdir()


@lru_cache(2 * MOST_MODELS)
def _manifest(path: Path) -> Manifest:
    return Model.read(path).manifest
