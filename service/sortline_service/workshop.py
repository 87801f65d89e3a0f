"""Tries models and uploaded pictures in a process of their own, where they can neither slow nor crash the line."""

import io
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from PIL import Image

from sortline_hardware.errors import InputError
from sortline_hardware.levels import eight_bits
from sortline_hardware.pictures import Picture, decode_frame
from sortline_service import teaching
from sortline_service.child import Child
from sortline_service.config import Config
from sortline_service.precedence import give_way
from sortline_service.recipe import Decision, Recipe
from sortline_service.replay import compare, replay
from sortline_service.vision import Detection, Detector
from sortline_service.vision.detector import size_of
from sortline_service.vision.model_file import Model
from sortline_service.vision.verdict import judge
from sortline_service.words import RefusedError

MOST_PIXELS = 50_000_000
_MOST_WAITING = 4
_JOB_S, _IDLE_S = 300, 120

Result = TypeVar("Result")


class Workshop:
    """The process starts with the first job, and gives its memory back when it has had none for a while."""

    def __init__(self) -> None:
        self._child: Child | None = None
        self._used_s, self._closed = 0.0, False
        self._places, self._turn = threading.Semaphore(_MOST_WAITING), threading.Lock()

    def close(self) -> None:
        self._closed = True
        self._end()

    def _end(self) -> None:
        if child := self._child:
            child.end()

    def do(self, job: Callable[..., Result], *arguments: object) -> Result:
        """`job` is a function at the top of its module."""
        if not self._places.acquire(blocking=False):
            raise RefusedError("busy")
        try:
            with self._turn:
                result = self._exchange(job, arguments)
        finally:
            self._places.release()
        if isinstance(result, InputError):
            raise result
        return result  # type: ignore[no-any-return]

    def _exchange(self, job: Callable[..., object], arguments: tuple[object, ...]) -> Any:
        if not self._child or not self._child.process.is_alive() or time.monotonic() - self._used_s > 0.9 * _IDLE_S:
            self._end()
            if self._closed:
                return RefusedError("job_failed")
            self._child = Child(f"{__name__}:work")
        with suppress(EOFError, OSError):
            self._child.pipe.send((job, arguments))
            if self._child.pipe.poll(_JOB_S):
                self._used_s = time.monotonic()
                return self._child.pipe.recv()
        self._end()
        return RefusedError("job_failed")


def work(daemon: Connection) -> None:
    give_way()
    with suppress(EOFError, OSError):
        while daemon.poll(_IDLE_S):
            job, arguments = daemon.recv()
            try:
                daemon.send(job(*arguments))
            except InputError as error:
                daemon.send(error)


def check_model(path: Path) -> None:
    try:
        Detector.load(path, "cpu")
    except InputError as error:
        raise RefusedError("bad_model", str(error).removeprefix(f"{path}: ")) from error


def detect(model: Path, recipe: Recipe, upload: bytes) -> tuple[tuple[int, int], list[Detection], Decision]:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(upload)) as header:
            if header.width * header.height > MOST_PIXELS:
                raise Image.DecompressionBombError
        picture = eight_bits(decode_frame(upload, "upload"), recipe.manifest.levels)
    except Image.DecompressionBombError as error:
        raise RefusedError("too_many_pixels", MOST_PIXELS // 10**6) from error
    except (InputError, OSError, ValueError) as error:
        raise RefusedError("bad_picture") from error
    found = _detector(model).inspect(picture)
    return size_of(picture), found, recipe.decide(found, size_of(picture))


def teach(model: Path, fresh: bool, name: str, pictures: list[Path | None], belt: Picture | None) -> teaching.Taught:
    start = Model.read(model)
    start = teaching.first_model(start.manifest.levels) if fresh else start  # the kept pictures were mapped by those
    return teaching.teach(start, name, [partial(teaching.readable, path, "top") for path in pictures], belt)


def names(model: Path, pictures: list[Path]) -> dict[Path, str | None]:
    """The type that each shows beyond doubt."""
    detector, named = _detector(model), dict[Path, str | None].fromkeys(pictures)
    for path in pictures:
        if (picture := teaching.readable(path, "top")) is not None:
            best, doubt = judge(detector.inspect(picture), size_of(picture), detector.manifest)
            named[path] = best.type if best and not doubt else None
    return named


def trial(config: Config, newest: int) -> dict[str, Any]:
    on_cpu = config.model.model_copy(update={"device": "cpu"})  # a GPU is the line's
    return compare(replay(config.model_copy(update={"model": on_cpu}), "recipe", newest)[1])


@lru_cache(1)
def _detector(model: Path) -> Detector:
    return Detector.load(model, "cpu")
