"""Tries the disk, the model and every device, and says what to mend. It fires no gate."""

import shutil
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

from filelock import FileLock, Timeout
from serial.tools.list_ports import comports

from sortline_hardware.cameras import MissedPictureError, Shot
from sortline_hardware.controllers.choice import make_controller
from sortline_hardware.errors import InputError
from sortline_hardware.pictures import Picture
from sortline_service.config import Config
from sortline_service.recipe import Recipe
from sortline_service.store.database import FILE, is_sound
from sortline_service.store.pictures import reserve_bytes
from sortline_service.store.store import LOCK
from sortline_service.vision import Detector
from sortline_service.vision.detector import size_of


class Finding(NamedTuple):
    subject: str
    ok: bool
    message: str


def examine(config: Config) -> list[Finding]:
    """One problem does not hide the next."""
    doctor = _Doctor(config)
    checks: dict[str, Callable[[], str]] = {"disk": doctor.disk, "model": doctor.model}
    if not _is_running(config):
        checks |= {"controller": doctor.controller, "camera": doctor.camera}
    findings = []
    with ThreadPoolExecutor(1) as thread:  # on the main one, harvesters would take over Ctrl-C
        for subject, check in checks.items():
            try:
                findings.append(Finding(subject, True, thread.submit(check).result()))
            except (InputError, MissedPictureError, OSError, ValueError) as error:
                findings.append(Finding(subject, False, str(error).removeprefix(f"{subject} ")))
    if "camera" not in checks:
        findings.append(Finding("devices", True, "not tried, since sortline is running; its page shows their health"))
    return findings


def serial_ports() -> list[str]:
    return [f"{port.device} ({port.description})" for port in sorted(comports())]


def _is_running(config: Config) -> bool:
    if not (config.storage.path / LOCK).exists():
        return False
    try:
        with FileLock(config.storage.path / LOCK, timeout=0):
            return False
    except Timeout:
        return True


class _Doctor:
    def __init__(self, config: Config):
        self._config = config
        self._detector: Detector | None = None

    def disk(self) -> str:
        folder = self._config.storage.path
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        try:
            tempfile.TemporaryFile(dir=existing).close()
        except OSError as error:
            raise InputError(f"{existing}: cannot be written: {error.strerror}") from error
        disk = shutil.disk_usage(existing)
        if disk.free < reserve_bytes(disk.total):
            raise InputError(f"{folder}: only {disk.free / 1e6:.0f} MB are free, so no pictures would be kept")
        if (folder / FILE).exists() and not is_sound(folder / FILE):
            raise InputError(f"{folder / FILE}: is damaged; the next start keeps it aside and begins a new one")
        return f"{folder}: {disk.free / 1e9:.1f} GB free"

    def model(self) -> str:
        self._detector = detector = Detector.load(self._config.model.path, self._config.model.device)
        gates = Recipe.of(self._config, detector.name, detector.manifest).gates
        unrouted = ", ".join(name for name in detector.manifest.types if name not in gates)
        return f"{detector.name} on the {detector.runtime.device}" + (unrouted and f"; no gate for {unrouted}")

    def controller(self) -> str:
        config = self._config
        with closing(make_controller(config.controller, config.gates)) as controller:
            controller.open()
            if config.controller.kind == "plain":
                return f"{config.controller.port} opens; a plain board says nothing until the beam breaks"
            return f"{config.controller.port} answers, and has taken its settings"

    def camera(self) -> str:
        with closing(self._config.camera.build()) as camera:
            camera.open()
            if getattr(self._config.camera, "trigger", None) == "hardware":
                return "it opens, and waits for the switch"
            return self._judge(camera.grab(Shot(1, time.perf_counter())))

    def _judge(self, picture: Picture) -> str:
        size, switch = size_of(picture), self._config.switch
        words = "its pictures are {} x {}".format(*size)
        if switch and switch.place_px > size[switch.axis]:
            raise InputError(f"{words}, so the switch at {switch.place_px:g} lies outside them")
        if not (detector := self._detector):
            return words
        if not detector.manifest.suits(size):
            raise InputError(
                words + ", but the model learnt from {} x {}".format(*detector.manifest.picture_size or ())
            )
        return f"{words}; it sees {', '.join(found.type for found in detector.detect(picture)) or 'no part'}"
