"""Finds parts by time, lot, type, outcome and reason, in a time that does not grow with the table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, func, literal_column, select, text

from sortline_service.records import Record
from sortline_service.store.history import as_records
from sortline_service.store.reader import Reader, Rows
from sortline_service.store.tables import kinds, lots, parts

_LAST_ID = 2**63 - 1
_AT_ONCE = 2000
# The lot that a part was triggered in. Of two that begin at one part, the first is empty.
_LOT = """(SELECT CASE WHEN last_part IS NULL OR last_part >= parts.id THEN name END FROM lots
    WHERE first_part <= parts.id ORDER BY first_part DESC, id DESC LIMIT 1)"""
# The index gives each kind's parts in order, and SQLite leaves a kind once it has nothing newer to offer.
_BY_KIND = """kinds CROSS JOIN parts INDEXED BY parts_by_kind ON parts.outcome = kinds.outcome
    AND parts.reason IS nullif(kinds.reason, '') AND parts.type IS nullif(kinds.type, '')"""
# Whole days stand for their minutes.
_IDS_OF_MINUTES = text("""SELECT min(first_part), max(last_part) FROM (
    SELECT first_part, last_part FROM minutes WHERE minute BETWEEN :early AND min(:late, :early + 1440) UNION ALL
    SELECT first_part, last_part FROM days WHERE day > :early / 1440 AND day < :late / 1440 UNION ALL
    SELECT first_part, last_part FROM minutes WHERE minute BETWEEN max(:early, :late - 1440) AND :late)""")
_BY_TIME = {"from_s": "triggered_at >= :from_s", "until_s": "triggered_at < :until_s"}
_EXPORTED = ("id", "triggered_at", "lot", "type", "score", "outcome", "gate", "reason", "recipe", "decided_ms")


@dataclass(frozen=True)
class Filter:
    from_s: float | None = None
    until_s: float | None = None  # not included
    lot: int | None = None
    type: str | None = None
    outcome: str | None = None
    reason: str | None = None


class Search(Reader):
    def newest(self, wanted: Filter, limit: int, before: int | None = None) -> list[tuple[Record, str | None]]:
        """Each with its lot's name."""
        first, last = self._bounds(wanted)
        ids = self._ids(wanted, first, last if before is None else min(last, before - 1), limit)
        return self.these(ids)[::-1]

    def these(self, ids: Sequence[int]) -> list[tuple[Record, str | None]]:
        rows = self._rows(_WHOLE, ids=ids)
        return list(zip(as_records(rows), (row.lot for row in rows), strict=True))

    def count(self, wanted: Filter, most: int) -> int:
        (first, last), query = self._bounds(wanted), text(f"SELECT count(*) FROM ({_matching(wanted)} LIMIT :limit)")
        return int(self._rows(query, **vars(wanted), first=first, last=last, limit=most)[0][0])

    def export(self, wanted: Filter) -> Iterator[Rows]:
        """The oldest first, in pieces. Nothing is held between them, so a slow reader keeps no transaction open."""
        first, last = self._bounds(wanted)
        while ids := self._ids(wanted, first, last, _AT_ONCE, "ASC"):
            yield self._rows(_BRIEF, ids=ids)
            first = ids[-1] + 1

    def types(self) -> list[str]:
        return [name for (name,) in self._rows(select(kinds.c.type).distinct().order_by(kinds.c.type)) if name]

    def _bounds(self, wanted: Filter) -> tuple[int, int]:
        """Ids between which all such parts lie, even if the clock was set back."""
        bounds = [(0, self._rows(select(func.max(parts.c.id)))[0][0])]
        if wanted.lot is not None:
            query = select(lots.c.first_part, func.coalesce(lots.c.last_part, _LAST_ID)).where(lots.c.id == wanted.lot)
            bounds.append(next(map(tuple, self._rows(query)), (None, None)))
        if wanted.from_s is not None or wanted.until_s is not None:
            early, late = (wanted.from_s or 0) // 60, (1e12 if wanted.until_s is None else wanted.until_s) // 60
            bounds.append(tuple(self._rows(_IDS_OF_MINUTES, early=int(early), late=int(late))[0]))
        if any(last is None for _, last in bounds):
            return 1, 0
        return max(first for first, _ in bounds), min(last for _, last in bounds)

    def _ids(self, wanted: Filter, first: int, last: int, limit: int, order: str = "DESC") -> list[int]:
        query = text(f"{_matching(wanted)} ORDER BY id {order} LIMIT :limit")
        return [part for (part,) in self._rows(query, **vars(wanted), first=first, last=last, limit=limit)]


def _matching(wanted: Filter) -> str:
    given = {name for name, value in vars(wanted).items() if value is not None}
    by_kind = [f"kinds.{name} = :{name}" for name in ("outcome", "reason", "type") if name in given]
    by_time = [condition for name, condition in _BY_TIME.items() if name in given]
    where = " AND ".join(["id BETWEEN :first AND :last", *by_kind, *by_time])
    return f"SELECT id FROM {_BY_KIND if by_kind else 'parts'} WHERE {where}"


_WHOLE = (
    select(parts, literal_column(_LOT).label("lot"))
    .where(parts.c.id.in_(bindparam("ids", expanding=True)))
    .order_by(parts.c.id)
)
_BRIEF = _WHOLE.with_only_columns(*(_WHOLE.selected_columns[name] for name in _EXPORTED))
