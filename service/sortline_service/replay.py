"""Decides the kept pictures again, with another model or other gates. The line may keep running."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sortline_hardware.errors import InputError
from sortline_hardware.pictures import read_picture
from sortline_service.config import Config
from sortline_service.recipe import Decision, Recipe
from sortline_service.records import Record
from sortline_service.store.database import FILE, open_database
from sortline_service.store.history import History
from sortline_service.store.pictures import Pictures
from sortline_service.vision import Detector
from sortline_service.vision.detector import size_of

_AT_ONCE = 500


class Replayed(NamedTuple):
    record: Record
    decision: Decision | None  # None if its picture can no longer be read

    @property
    def change(self) -> str:
        """Against what the picture said then. What the belt did to the part afterwards does not count."""
        before, now = self.record.planned_gate, self.decision and self.decision.gate
        if now is None or before is None:
            return "unreadable" if now is None else "not_decided_before"
        return "same" if before == now else "now_sorted" if not before else "other_gate" if now else "now_recheck"


def replay(config_path: Path, model: Path | None, newest: int | None) -> tuple[int, Iterator[Replayed]]:
    """How many pictures there are, and their decisions, the oldest first."""
    config = Config.read(config_path)
    data, pictures = config.storage.path, Pictures(config.storage.path)
    ids = pictures.parts()[-(newest or 0) :]
    if not ids or not (data / FILE).exists():
        raise InputError(f"{data}: holds no pictures yet")
    detector = Detector.load(model or config.model.path, config.model.device)
    try:
        recipe = Recipe.of(config, detector.name, detector.manifest)
    except ValueError as error:
        raise InputError(f"{config_path}: {error}") from error

    def decide(record: Record) -> Replayed:
        try:
            picture = read_picture(pictures.find(record.id) or pictures.folder)
        except InputError:
            return Replayed(record, None)
        return Replayed(record, recipe.decide(detector.inspect(picture), size_of(picture)))

    def decisions() -> Iterator[Replayed]:
        engine = open_database(data / FILE)
        try:
            for start in range(0, len(ids), _AT_ONCE):
                yield from map(decide, History(engine).these(ids[start : start + _AT_ONCE]))
        finally:
            engine.dispose()

    return len(ids), decisions()
