"""What has happened since a bookmark, for a follower that may miss nothing."""

from itertools import takewhile
from typing import NamedTuple, TypeAlias

from sqlalchemy import func, select

from sortline_service.alarms import Alarm
from sortline_service.downtime import Spell
from sortline_service.records import Outcome, Record
from sortline_service.store.search import Search
from sortline_service.store.tables import alarms, amendments, bookmark, parts, spells

Entry: TypeAlias = tuple[Record, str | None] | Alarm | Spell  # a part comes with its lot


class Bookmark(NamedTuple):
    part: int
    amendment: int


class Backlog(Search):
    def bookmark(self) -> Bookmark:
        """The saved one, or else the present."""
        now = select(*(select(func.coalesce(func.max(t.c.id), 0)).scalar_subquery() for t in (parts, amendments)))
        return Bookmark(*(self._rows(select(bookmark.c.part, bookmark.c.amendment)) or self._rows(now))[0])

    def after(self, mark: Bookmark, limit: int) -> tuple[list[Entry], Bookmark]:
        """Parts come in the order of their ids, so one in flight holds up those behind it."""
        entries: list[Entry] = []
        later = select(amendments).where(amendments.c.id > mark.amendment).order_by(amendments.c.id).limit(limit)
        for number, kind, subject in self._rows(later):
            if kind != "part":
                table, made = (alarms, Alarm) if kind == "alarm" else (spells, Spell)
                entries += (made(*row) for row in self._rows(select(table).where(table.c.id == subject)))
            elif subject <= mark.part:
                (amended,) = self.these([subject])
                if amended[0].outcome is Outcome.IN_FLIGHT:
                    break
                entries.append(amended)
            mark = mark._replace(amendment=number)
        new = select(parts.c.id, parts.c.outcome).where(parts.c.id > mark.part).order_by(parts.c.id).limit(limit)
        if ids := [row.id for row in takewhile(lambda row: row.outcome != Outcome.IN_FLIGHT, self._rows(new))]:
            entries, mark = [*entries, *self.these(ids)], mark._replace(part=ids[-1])
        return entries, mark
