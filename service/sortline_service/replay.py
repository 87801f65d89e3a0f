"""Decides the kept pictures again, with another model or other gates. The line may keep running."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sortline_hardware.errors import InputError
from sortline_hardware.pictures import read_picture
from sortline_service.config import Config
from sortline_service.line.loading import load
from sortline_service.recipe import Decision
from sortline_service.records import Record
from sortline_service.store.database import FILE, open_database
from sortline_service.store.pictures import Pictures
from sortline_service.store.search import Search
from sortline_service.vision.detector import size_of

_AT_ONCE = 500
CHANGES = ("same", "now_sorted", "now_recheck", "other_gate", "not_decided_before", "unreadable")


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


def replay(config: Config, source: object, newest: int | None) -> tuple[int, Iterator[Replayed]]:
    """How many pictures there are, and their decisions, the oldest first."""
    data, pictures = config.storage.path, Pictures(config.storage.path)
    ids = pictures.parts()[-(newest or 0) :]
    if not ids or not (data / FILE).exists():
        return 0, iter(())
    detector, recipe, _ = load(config, source)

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
                yield from (decide(record) for record, _ in Search(engine).these(ids[start : start + _AT_ONCE]))
        finally:
            engine.dispose()

    return len(ids), decisions()


def compare(decisions: Iterable[Replayed]) -> dict[str, Any]:
    """How many pictures there are of each change, and the parts that would go elsewhere."""
    counts, changed = dict.fromkeys(CHANGES, 0), []
    for one in decisions:
        counts[one.change] += 1
        if one.decision and one.change != "same":
            record, (gate, reason, best) = one.record, one.decision
            before = {"gate": record.planned_gate, "type": record.type, "reason": record.reason}
            now = {"gate": gate, "type": best and best.type, "reason": reason}
            changed.append({"id": record.id, "change": one.change, "before": before, "now": now})
    return {"pictures": sum(counts.values()), **counts, "changed": changed}
