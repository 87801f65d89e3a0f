"""Tries the disk, the model and every device, and says what to mend. It fires no gate."""

import os
import shutil
import socket
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from serial.tools.list_ports import comports

from sortline_hardware.cameras import MissedPictureError
from sortline_hardware.cameras.search import find_cameras
from sortline_hardware.controllers import Inputs
from sortline_hardware.controllers.choice import make_controller
from sortline_hardware.errors import InputError
from sortline_hardware.levels import Frame, eight_bits, fits
from sortline_hardware.pictures import Picture
from sortline_service.capacity import capacity
from sortline_service.config import Config
from sortline_service.factory.mqtt import connect
from sortline_service.line.loading import Loaded, load
from sortline_service.link_settings import MqttSettings
from sortline_service.store.database import FILE, is_sound
from sortline_service.store.pictures import reserve_bytes
from sortline_service.store.store import LOCK
from sortline_service.vision.detector import size_of
from sortline_service.vision.meters import measure
from sortline_service.web.server import tls_context
from sortline_service.words import say

_CHECK_S = 30  # of the database
_LISTEN_S = 0.4  # for two looks at the inputs, which give the belt's speed


class Finding(NamedTuple):
    subject: str
    ok: bool
    message: str
    heed: bool = False  # the line can run, but would sort better if this were seen to


def examine(config: Config) -> list[Finding]:
    """One problem does not hide the next."""
    doctor = _Doctor(config)
    checks: dict[str, Callable[[], str]] = {"disk": doctor.disk, "model": doctor.model}
    if config.server.certificate:
        checks["tls"] = doctor.tls
    if not _is_running(config):
        checks |= {"controller": doctor.controller, "camera": doctor.camera}
        listeners = {"plc": config.plc, "robot": config.robot}
        checks |= {name: partial(_can_listen, one.host, one.port) for name, one in listeners.items() if one}
    if config.mqtt:
        checks["mqtt"] = partial(_broker, config.mqtt)
    findings = []
    with ThreadPoolExecutor(1) as thread:  # on the main one, harvesters would take over Ctrl-C
        for subject, check in checks.items():
            try:
                findings.append(Finding(subject, True, thread.submit(check).result()))
            except (InputError, MissedPictureError, OSError, ValueError) as error:
                findings.append(Finding(subject, False, str(error).removeprefix(f"{subject} ")))
    if "camera" not in checks:
        findings.append(Finding("devices", True, "not tried, since sortline is running; its Set-up page checks them"))
    return findings + doctor.advice()


def examine_file(path: Path) -> list[Finding]:
    """A single file that is mounted into a container cannot be replaced."""
    path = path.resolve()
    if os.access(path.parent, os.W_OK) and path.stat().st_dev == path.parent.stat().st_dev:
        return []
    return [Finding("settings", True, f"{path} cannot be replaced, so the page can change no recipe or setting", True)]


def serial_ports() -> list[str]:
    return [f"{port.device} ({port.description})" for port in sorted(comports())]


def cameras(config: Config | None) -> list[str]:
    producer = config and getattr(config.camera, "producer", None)
    return find_cameras([producer] if producer else [])


def _can_listen(host: str, port: int) -> str:
    socket.create_server((host, port)).close()
    return f"can listen on {host}, port {port}"


def _broker(settings: MqttSettings) -> str:
    connect(settings, as_line=False).disconnect()
    return f"{settings.host} lets it in, {'with' if settings.uses_tls else 'without'} TLS"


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
        self._loaded: Loaded | None = None
        self._inputs: Inputs | None = None
        self._picture: Picture | None = None

    def advice(self) -> list[Finding]:
        """What the Set-up page shows, as far as the checks got."""
        findings = []
        if inputs := self._inputs:
            lamps = f"the beam is {'blocked' if inputs.beam else 'clear'}, the drive's contact is "
            lamps += f"{'closed' if inputs.drive else 'open'}, and the belt goes {inputs.speed_mm_s:.0f} mm/s"
            lamps += "".join(f"; the sensor of bin {gate} sees something" for gate in inputs.sensors)
            findings.append(Finding("inputs", True, lamps))
        if self._loaded and self._picture is not None:
            meters = measure(self._picture, max(self._loaded.detector.manifest.input_size))
            blur = f" ({meters.blur_px} px of blur)" if meters.blur_px is not None else ""
            light = f" (brightest {meters.brightness} of 255, {meters.clipped_share:.1%} white)"
            findings.append(Finding("focus", True, say(f"focus.{meters.focus}") + blur, meters.focus != "sharp"))
            advice = say(f"exposure.{meters.exposure}")
            findings.append(Finding("exposure", True, advice + light, meters.exposure != "good"))
        if self._loaded:
            holds = capacity(self._config, self._loaded.status.detecting_ms, inputs and inputs.speed_mm_s)
            spacing = f"{holds.spacing_ms:g} ms" + (f" or {holds.spacing_mm} mm" if holds.spacing_mm else "")
            limit = say(f"limit.{holds.limit}", cause=str(holds.gate))
            findings.append(
                Finding("rate", True, f"up to {holds.rate_per_min} parts a minute, {spacing} apart. {limit}")
            )
            if holds.too_near:
                gates = ", ".join(map(str, holds.too_near))
                findings.append(Finding("gates", True, say("limit.too_near", cause=gates), heed=True))
        return findings

    def tls(self) -> str:
        tls_context(self._config.server, "server")
        return f"{self._config.server.certificate} and its key can be used"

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
        if (folder / FILE).exists() and not is_sound(folder / FILE, _CHECK_S):
            raise InputError(f"{folder / FILE}: is damaged; the next start keeps it aside and begins a new one")
        return f"{folder}: {disk.free / 1e9:.1f} GB free"

    def model(self) -> str:
        self._loaded = detector, recipe, _ = load(self._config, "gates")
        unrouted = ", ".join(name for name in detector.manifest.types if name not in recipe.gates)
        return f"{detector.name} on the {detector.runtime.device}" + (unrouted and f"; no gate for {unrouted}")

    def controller(self) -> str:
        config = self._config
        if config.controller.kind == "plc":
            return "the PLC calls sortline, so it shows only once that runs"
        with closing(make_controller(config.controller, config.gates)) as controller:
            controller.open()
            if config.controller.kind == "plain":
                return f"{config.controller.port} opens; a plain board says nothing until the beam breaks"
            until_s = time.perf_counter() + _LISTEN_S
            while time.perf_counter() < until_s:
                controller.read()
            self._inputs = controller.inputs
            return f"{config.controller.port} answers, and has taken its settings"

    def camera(self) -> str:
        with closing(self._config.camera.build()) as camera:
            camera.open()
            if self._config.camera.trigger == "hardware":
                return "it opens, and waits for the switch"
            return self._judge(camera.look())

    def _judge(self, frame: Frame) -> str:
        levels = self._loaded.detector.manifest.levels if self._loaded else "top"
        picture = self._picture = eight_bits(frame, levels)
        if not fits(frame, levels):
            raise InputError(
                "it sends 8 bits, but the model learnt from raw counts; set pixel_format, such as to Mono16"
            )
        size, switch = size_of(picture), self._config.switch
        words = "its pictures are {} x {}".format(*size)
        if switch and switch.place_px > size[switch.axis]:
            raise InputError(f"{words}, so the switch at {switch.place_px:g} lies outside them")
        if not self._loaded:
            return words
        detector = self._loaded.detector
        if not detector.manifest.suits(size):
            raise InputError(
                words + ", but the model learnt from {} x {}".format(*detector.manifest.picture_size or ())
            )
        return f"{words}; it sees {', '.join(found.type for found in detector.detect(picture)) or 'no part'}"
