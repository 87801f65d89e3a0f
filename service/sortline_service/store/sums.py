"""Counts and downtime for shifts, days and lots, from the running sums."""

import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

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
_SECONDS = (
    select(
        spells.c.condition,
        func.sum(func.min(spells.c.until_s, bindparam("until")) - func.max(spells.c.from_s, bindparam("since"))),
    )
    .where(spells.c.until_s > bindparam("since"), spells.c.from_s < bindparam("until"))
    .group_by(spells.c.condition)
)
_ALL_COUNTS = select(*tallies.c["outcome", "gate", "count"])
_LOT_COUNTS = select(*lot_tallies.c["outcome", "gate", "count"]).where(lot_tallies.c.lot == bindparam("lot"))
_LAST_LOT = select(lots).order_by(lots.c.id.desc()).limit(1)


class Sums(Reader):
    def counts(self, lot: int | None = None) -> Counts:
        counts = Counts(Counter(), Counter())
        for outcome, gate, count in self._rows(_ALL_COUNTS) if lot is None else self._rows(_LOT_COUNTS, lot=lot):
            counts.outcomes[outcome] += count
            if outcome in (Outcome.SORTED, Outcome.RECHECK):
                counts.bins[gate] += count
        return counts

    def open_lot(self) -> Lot | None:
        return next((Lot(*row) for row in self._rows(_LAST_LOT) if row.ended_at is None), None)

    def lots(self, limit: int, before: int | None = None) -> list[Lot]:
        return [Lot(*row) for row in self._newest(lots, limit, before)]

    def minutes(self, first: int, last: int) -> dict[int, tuple[int, int]]:
        """Triggers and rechecks, by minutes since 1970."""
        rows = self._rows(select(minutes).where(minutes.c.minute.between(first, last)))
        return {row.minute: (row.triggers, row.recheck) for row in rows}

    def of_periods(self, periods: Iterable[Period]) -> list[Summary]:
        with self._connected() as db:
            known_s = db.scalar(select(func.min(spells.c.from_s)))
            return [
                _summary(
                    period,
                    None,
                    db.execute(_OF_QUARTERS, {"first": period.from_s // QUARTER_S, "end": period.until_s // QUARTER_S}),
                    db.execute(_SECONDS, {"since": period.from_s, "until": period.until_s}).all(),
                    known_s,
                )
                for period in periods
            ]

    def of_lots(self, from_s: float, until_s: float, most: int) -> list[Summary]:
        """Each whole, if any of it lies between these times."""
        ended_at = func.coalesce(lots.c.ended_at, time.time())
        query = select(lots.c.id, lots.c.name, lots.c.started_at, ended_at).order_by(lots.c.id).limit(most)
        with self._connected() as db:
            known_s = db.scalar(select(func.min(spells.c.from_s)))
            return [
                _summary(
                    Period(name, since, until),
                    lot,
                    db.execute(_OF_LOT, {"lot": lot}),
                    db.execute(_SECONDS, {"since": since, "until": until}).all(),
                    known_s,
                )
                for lot, name, since, until in db.execute(query.where(lots.c.started_at < until_s, ended_at >= from_s))
            ]


def _summary(
    period: Period, lot: int | None, kinds: Iterable[Sequence[Any]], spent: Rows, known_s: float | None
) -> Summary:
    """Time that no spell covers, since the first one, is time in which sortline was off."""
    summary = Summary(period, lot, Counter(), Counter(), Counter(), dict(map(tuple, spent)))
    for outcome, reason, kind, count in (row for row in kinds if row[-1]):
        summary.outcomes[outcome] += count
        if outcome == Outcome.SORTED:
            summary.types[kind] += count
        elif outcome != Outcome.IN_FLIGHT:
            summary.reasons[reason] += count
    known = min(period.until_s, time.time()) - max(period.from_s, known_s or time.time())
    if (off_s := known - sum(summary.seconds.values())) > _BETWEEN_WRITES_S:
        summary.seconds["off"] = off_s
    return summary
