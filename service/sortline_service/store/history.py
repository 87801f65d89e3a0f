"""Answers questions about what is in the database."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Engine, Executable, func, select
from sqlalchemy.exc import DBAPIError

from sortline_hardware.errors import InputError
from sortline_service.alarms import Alarm
from sortline_service.records import Outcome, Record
from sortline_service.store.tables import alarms, parts, recipes, runs, tallies

_RECORD = TypeAdapter(Record)


class Counts(NamedTuple):
    outcomes: Counter[str]
    bins: Counter[int]  # by gate; 0 is recheck


class Gap(NamedTuple):
    """The daemon did not end in order, so parts between these two may have no row."""

    last_part: int | None
    from_s: float
    next_part: int
    until_s: float


class History:
    def __init__(self, engine: Engine):
        self._engine = engine

    def counts(self) -> Counts:
        counts = Counts(Counter(), Counter())
        for row in self._rows(select(tallies)):
            counts.outcomes[row["outcome"]] += row["count"]
            if row["outcome"] in (Outcome.SORTED, Outcome.RECHECK):
                counts.bins[row["gate"]] += row["count"]
        return counts

    def newest(self, limit: int, before: int | None = None) -> list[Record]:
        query = select(parts).order_by(parts.c.id.desc()).limit(limit)
        return self._records(query if before is None else query.where(parts.c.id < before))

    def these(self, ids: Sequence[int]) -> list[Record]:
        return self._records(select(parts).where(parts.c.id.in_(ids)).order_by(parts.c.id))

    def recipe(self, digest: str) -> dict[str, Any] | None:
        return next((row["facts"] for row in self._rows(select(recipes).where(recipes.c.id == digest))), None)

    def alarms(self, limit: int, before: int | None = None) -> list[Alarm]:
        query = select(alarms).order_by(alarms.c.id.desc()).limit(limit)
        return [Alarm(**row) for row in self._rows(query if before is None else query.where(alarms.c.id < before))]

    def latest_alarms(self) -> list[Alarm]:
        latest = select(func.max(alarms.c.id)).group_by(alarms.c.code)
        return [Alarm(**row) for row in self._rows(select(alarms).where(alarms.c.id.in_(latest)))]

    def gaps(self, limit: int) -> list[Gap]:
        """The newest first."""
        following = runs.alias()
        last_part = select(func.max(parts.c.id)).where(parts.c.id < following.c.first_part).scalar_subquery()
        query = (
            select(last_part.label("last_part"), func.coalesce(runs.c.alive_at, runs.c.started_at).label("from_s"))
            .add_columns(following.c.first_part.label("next_part"), following.c.started_at.label("until_s"))
            .select_from(runs.join(following, following.c.id == runs.c.id + 1))
            .where(~runs.c.complete)
        )
        return [Gap(**row) for row in self._rows(query.order_by(runs.c.id.desc()).limit(limit))]

    def _records(self, query: Executable) -> list[Record]:
        return [_RECORD.validate_python(row) for row in self._rows(query)]

    def _rows(self, query: Executable) -> list[dict[str, Any]]:
        try:
            with self._engine.connect() as db:
                return [dict(row) for row in db.execute(query).mappings()]
        except DBAPIError as error:
            raise InputError(f"{self._engine.url.database}: cannot read the records: {error.orig}") from error
