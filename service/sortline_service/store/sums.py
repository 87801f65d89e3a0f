"""Counts and downtime for shifts, days and lots, from the running sums."""

import time
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, repeat
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from sortline_service.records import Outcome
from sortline_service.shifts import QUARTER_S, Period
from sortline_service.store.reader import Reader, Rows
from sortline_service.store.tables import lot_tallies, lots, minutes, quarters, spells, tallies

_BETWEEN_WRITES_S = 3  # the present spell is written this often at least, so a shorter gap is none


class Counts(NamedTuple):
    outcomes: Counter[str]
    bins: Counter[int]  # by gate; 0 is recheck


@dataclass(frozen=True)
class Lot:
    id: int
    name: str
    started_at: float
    ended_at: float | None
    first_part: int
    last_part: int | None


@dataclass(frozen=True)
class Summary:
    period: Period
    lot: int | None
    outcomes: Counter[str]
    types: Counter[str]  # of the sorted parts
    reasons: Counter[str]  # of the rechecked and lost ones
    seconds: dict[str, float]  # by the line's condition


_KIND = (quarters.c.outcome, quarters.c.reason, quarters.c.type)
_OF_QUARTERS = (
    select(*_KIND, func.sum(quarters.c.count))
    .where(quarters.c.quarter >= bindparam("first"), quarters.c.quarter < bindparam("end"))
    .group_by(*_KIND)
)
_OF_LOT = select(*lot_tallies.c["outcome", "reason", "type", "count"]).where(lot_tallies.c.lot == bindparam("lot"))
_ALL_COUNTS = select(*tallies.c["outcome", "gate", "count"])
_LOT_COUNTS = select(*lot_tallies.c["outcome", "gate", "count"]).where(lot_tallies.c.lot == bindparam("lot"))
_LAST_LOT = select(lots).order_by(lots.c.id.desc()).limit(1)


class Sums(Reader):
    def glance(self) -> tuple[Counts, tuple[Lot, Counts] | None]:
        """The counts of all parts, and the open lot with its own, at one moment."""
        with self._connected() as db:
            last = db.execute(_LAST_LOT).first()
            lot = Lot(*last) if last and last.ended_at is None else None
            of_lot = (lot, _counts(db.execute(_LOT_COUNTS, {"lot": lot.id}).all())) if lot else None
            return _counts(db.execute(_ALL_COUNTS).all()), of_lot

    def lots(self, limit: int, before: int | None = None) -> list[Lot]:
        return [Lot(*row) for row in self._newest(lots, limit, before)]

    def minutes(self, first: int, last: int) -> dict[int, tuple[int, int]]:
        """Triggers and rechecks, by minutes since 1970."""
        rows = self._rows(select(minutes).where(minutes.c.minute.between(first, last)))
        return {row.minute: (row.triggers, row.recheck) for row in rows}

    def of_periods(self, periods: Sequence[Period]) -> list[Summary]:
        bounds = ({"first": one.from_s // QUARTER_S, "end": one.until_s // QUARTER_S} for one in periods)
        with self._connected() as db:
            found = [db.execute(_OF_QUARTERS, values).all() for values in bounds]
        return list(map(_summary, periods, repeat(None), found, self._seconds(periods)))

    def of_lots(self, from_s: float, until_s: float, most: int) -> list[Summary]:
        """Each whole, if any of it lies between these times."""
        ended_at = func.coalesce(lots.c.ended_at, time.time())
        query = select(lots.c.id, lots.c.name, lots.c.started_at, ended_at).order_by(lots.c.id).limit(most)
        with self._connected() as db:
            rows = db.execute(query.where(lots.c.started_at < until_s, ended_at >= from_s)).all()
            found = [db.execute(_OF_LOT, {"lot": row.id}).all() for row in rows]
        periods = [Period(*row[1:]) for row in rows]
        return list(map(_summary, periods, (row.id for row in rows), found, self._seconds(periods)))

    def _seconds(self, periods: Sequence[Period]) -> Iterator[dict[str, float]]:
        """Time that no spell covers, since the first one, is time in which sortline was off."""
        from_s = min((one.from_s for one in periods), default=0)
        until_s = max((one.until_s for one in periods), default=0)
        query = select(*spells.c["condition", "from_s", "until_s"]).order_by(spells.c.until_s)
        rows, now_s = self._rows(query.where(spells.c.until_s > from_s, spells.c.from_s < until_s)), time.time()
        known_s = next((at_s for (at_s,) in self._rows(select(spells.c.from_s).order_by(spells.c.id).limit(1))), now_s)
        ends = [row.until_s for row in rows]
        earliest = list(accumulate((row.from_s for row in reversed(rows)), min))[::-1]  # of it and all later ones
        for _, since, until in periods:
            seconds: dict[str, float] = defaultdict(float)
            for condition, start, end in rows[bisect_right(ends, since) : bisect_left(earliest, until)]:
                seconds[condition] += max(min(end, until) - max(start, since), 0)
            if (off_s := min(until, now_s) - max(since, known_s) - sum(seconds.values())) > _BETWEEN_WRITES_S:
                seconds["off"] = off_s
            yield seconds


def _counts(rows: Rows) -> Counts:
    counts = Counts(Counter(), Counter())
    for outcome, gate, count in rows:
        counts.outcomes[outcome] += count
        if outcome in (Outcome.SORTED, Outcome.RECHECK):
            counts.bins[gate] += count
    return counts


def _summary(period: Period, lot: int | None, kinds: Rows, seconds: dict[str, float]) -> Summary:
    summary = Summary(period, lot, Counter(), Counter(), Counter(), seconds)
    for outcome, reason, kind, count in (row for row in kinds if row[-1]):
        summary.outcomes[outcome] += count
        if outcome == Outcome.SORTED:
            summary.types[kind] += count
        elif outcome != Outcome.IN_FLIGHT:
            summary.reasons[reason] += count
    return summary
