"""Reads parts, recipes, alarms, changes and gaps."""

from typing import Any, NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import func, select

from sortline_service.alarms import Alarm
from sortline_service.records import Record
from sortline_service.store.reader import Reader, Rows
from sortline_service.store.tables import alarms, changes, parts, recipes, runs, spells

_RECORDS = TypeAdapter(list[Record])


def as_records(rows: Rows) -> list[Record]:
    names = rows[0]._fields if rows else ()
    return _RECORDS.validate_python([dict(zip(names, row, strict=True)) for row in rows])


class StoredRecipe(NamedTuple):
    id: str
    facts: dict[str, Any]
    name: str | None
    used_at: float | None


class Gap(NamedTuple):
    """The daemon did not end in order, so parts between these two may have no row."""

    last_part: int | None
    from_s: float
    next_part: int
    until_s: float


class History(Reader):
    def newest(self, limit: int) -> list[Record]:
        return as_records(self._newest(parts, limit, None))

    def recipe(self, recipe: str) -> StoredRecipe | None:
        return next((StoredRecipe(*row) for row in self._rows(select(recipes).where(recipes.c.id == recipe))), None)

    def named_recipes(self) -> list[StoredRecipe]:
        """The last used first."""
        query = select(recipes).where(recipes.c.name.is_not(None))
        return [StoredRecipe(*row) for row in self._rows(query.order_by(recipes.c.used_at.desc(), recipes.c.name))]

    def alarms(self, limit: int, before: int | None = None) -> list[Alarm]:
        return [Alarm(*row) for row in self._newest(alarms, limit, before)]

    def latest_alarms(self) -> list[Alarm]:
        latest = select(func.max(alarms.c.id)).group_by(alarms.c.code)
        return [Alarm(*row) for row in self._rows(select(alarms).where(alarms.c.id.in_(latest)))]

    def changes(self, limit: int, before: int | None = None) -> Rows:
        return self._newest(changes, limit, before)

    def last_spell_id(self) -> int:
        return self._rows(select(func.max(spells.c.id)))[0][0] or 0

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
        return [Gap(*row) for row in self._rows(query.order_by(runs.c.id.desc()).limit(limit))]
