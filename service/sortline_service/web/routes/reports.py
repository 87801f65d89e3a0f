"""Reports by shift, day and lot."""

import time
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from fastapi import Depends, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from sortline_service.shifts import Calendar
from sortline_service.store.sums import Summary
from sortline_service.web import sheets
from sortline_service.web.auth import Engineer, guarded_router
from sortline_service.web.plant import ThePlant
from sortline_service.web.schemas import Counts, media
from sortline_service.words import Language, RefusedError, catalogue

router = guarded_router("reports")
_MOST_DAYS, _MOST_LOTS = 366, 5000
_FIRST_DAY = date(2000, 1, 1)
_COUNTED = ("triggers", "sorted", "recheck", "lost")


class Row(BaseModel):
    name: str = Field(description="The day, the day and the shift, or the lot", examples=["2027-01-04 · 2"])
    lot: int | None = Field(description="Its id, in a report by lot", examples=[None])
    since: datetime
    until: datetime
    counts: Counts
    sorted_share: float | None = Field(description="The yield: sorted, of all that are settled", examples=[0.974])
    types: dict[str, int] = Field(description="Of the sorted parts", examples=[{"A": 612, "B": 558}])
    reasons: dict[str, int] = Field(description="Of the rechecked and lost parts", examples=[{"unsure": 31}])
    running_s: int = Field(examples=[27900])
    downtime_s: dict[str, int] = Field(description="By cause", examples=[{"stopped": 840, "jam": 60}])


class Report(BaseModel):
    by: Literal["shift", "day", "lot"]
    since: date
    until: date
    time_zone: str = Field(examples=["Asia/Shanghai"])
    rows: list[Row] = Field(description="The oldest first, and none that has yet to begin")


def _report(
    plant: ThePlant,
    by: Literal["shift", "day", "lot"] = "shift",
    since: Annotated[date | None, Query(description="The first day; by default six before the last")] = None,
    until: Annotated[date | None, Query(description="The last day, by default today; up to 366 in all")] = None,
) -> Report:
    calendar, sums = plant.file.config.reports, plant.store.sums()
    until = until or datetime.now(calendar.zone).date()
    since = since or max(until, _FIRST_DAY + timedelta(6)) - timedelta(6)
    if not (_FIRST_DAY <= since <= until < date.max - timedelta(2) and (until - since).days < _MOST_DAYS):
        raise RefusedError("span", _MOST_DAYS)
    periods = calendar.periods(since, until, whole_days=by != "shift")
    if by != "lot":
        summaries = sums.of_periods([period for period in periods if period.from_s <= time.time()])
    elif len(summaries := sums.of_lots(periods[0].from_s, periods[-1].until_s, _MOST_LOTS + 1)) > _MOST_LOTS:
        raise RefusedError("too_many_rows", f"{_MOST_LOTS:,}")
    return Report(by=by, since=since, until=until, time_zone=calendar.zone.key, rows=list(map(_row, summaries)))


def _row(summary: Summary) -> Row:
    counts, seconds = Counts.of(summary.outcomes), {cause: round(s) for cause, s in summary.seconds.items() if s >= 0.5}
    settled = counts.triggers - counts.in_flight
    return Row(
        name=summary.period.name,
        lot=summary.lot,
        since=summary.period.from_s,
        until=summary.period.until_s,
        counts=counts,
        sorted_share=counts.sorted / settled if settled else None,
        types=summary.types,
        reasons=dict(summary.reasons.most_common()),
        running_s=seconds.pop("running", 0),
        downtime_s=seconds,
    )


TheReport = Annotated[Report, Depends(_report)]


@router.get("/reports")
async def report(report: TheReport) -> Report:
    """Counts, yield, recheck reasons and downtime. A shift belongs to the day on which it began."""
    return report


@router.get("/exports/report", response_class=StreamingResponse, responses={200: media(*sheets.MEDIA.values())})
async def export_report(
    report: TheReport, kind: Annotated[sheets.Format, Query(alias="format")] = "csv", language: Language = "en"
) -> StreamingResponse:
    """The same as a spreadsheet, with a column for each type, reason and cause of downtime."""
    words, zone, rows = catalogue(language), ZoneInfo(report.time_zone), report.rows
    types, reasons, causes = (
        sorted({key for row in rows for key in getattr(row, name)}) for name in ("types", "reasons", "downtime_s")
    )
    fixed = (report.by, "since", "until", *_COUNTED, "yield_percent", "running_min", "downtime_min")
    header = [words[f"column.{name}"] for name in fixed]
    header += [f"{words['column.sorted']}: {name}" for name in types]
    header += [f"{words['column.reason']}: {words[f'reason.{reason}']}" for reason in reasons]
    header += [f"{words['column.downtime_min']}: {words[f'downtime.{cause}']}" for cause in causes]

    def cells(row: Row) -> Sequence[sheets.Cell]:
        return (
            row.name,
            *(when.astimezone(zone).replace(tzinfo=None, microsecond=0) for when in (row.since, row.until)),
            *(getattr(row.counts, name) for name in _COUNTED),
            row.sorted_share and round(100 * row.sorted_share, 2),
            *(round(seconds / 60, 1) for seconds in (row.running_s, sum(row.downtime_s.values()))),
            *(row.types.get(name, 0) for name in types),
            *(row.reasons.get(reason, 0) for reason in reasons),
            *(round(row.downtime_s.get(cause, 0) / 60, 1) for cause in causes),
        )

    return sheets.download(f"report-{report.by}-{report.since}-{report.until}", kind, header, [map(cells, rows)])


@router.get("/shifts")
async def shifts(plant: ThePlant) -> Calendar:
    """The shifts and the time zone."""
    return plant.file.config.reports


@router.put("/shifts")
def change_shifts(plant: ThePlant, caller: Engineer, calendar: Calendar) -> Calendar:
    """Engineer. Writes them into line.toml. Earlier days are then reported by these shifts too."""
    table = calendar.model_dump(mode="json")
    with plant.file.changed({"reports": table}) as config:
        caller.did("change_shifts", **table)
    return config.reports
