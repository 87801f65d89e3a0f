"""The factory's shifts and days, across midnight and clock changes."""

from datetime import date, datetime, time, timedelta
from itertools import accumulate, pairwise
from typing import Annotated, NamedTuple, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, StringConstraints, WithJsonSchema, field_validator, model_validator
from tzlocal import get_localzone_name

from sortline_hardware.settings import Table

QUARTER_S = 900  # the counts are kept by quarters of an hour, which suits every time zone
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64, pattern=r"^\P{C}*$")]


class Period(NamedTuple):
    name: str
    from_s: float
    until_s: float


class Shift(Table):
    name: Name
    # JSON Schema's own `time` must have a zone.
    start: Annotated[time, WithJsonSchema({"type": "string", "pattern": "^([01][0-9]|2[0-3]):(00|15|30|45)(:00)?$"})]

    @field_validator("start")
    @classmethod
    def _on_a_quarter(cls, start: time) -> time:
        if start.minute % 15 or start.second or start.microsecond or start.tzinfo:
            raise ValueError("must be a quarter hour on the factory's clock, such as 07:45")
        return start


_USUAL = tuple(Shift(name=name, start=time(hour)) for name, hour in (("1", 6), ("2", 14), ("3", 22)))


class Calendar(Table):
    """A shift lasts until the next begins, and belongs to the day on which it began."""

    time_zone: str | None = Field(None, max_length=64, description="Null is this PC's", examples=["Asia/Shanghai"])
    shifts: tuple[Shift, ...] = Field(_USUAL, min_length=1, max_length=8)

    @field_validator("time_zone")
    @classmethod
    def _is_known(cls, name: str | None) -> str | None:
        try:
            return name and ZoneInfo(name).key
        except (ZoneInfoNotFoundError, OSError, ValueError, TypeError):
            raise ValueError("is no time zone's name, such as Asia/Shanghai") from None

    @model_validator(mode="after")
    def _starts_differ(self) -> Self:
        if len({shift.start for shift in self.shifts}) < len(self.shifts):
            raise ValueError("two shifts start at the same time")
        return self

    @property
    def zone(self) -> ZoneInfo:
        try:
            return ZoneInfo(self.time_zone or get_localzone_name() or "UTC")
        except ZoneInfoNotFoundError:  # TZ may hold a rule instead of a name
            return ZoneInfo("UTC")

    def periods(self, first: date, last: date, *, whole_days: bool = False) -> list[Period]:
        """They leave no gap. An hour that the clock skips or repeats shortens or lengthens its period."""
        starts = [(time(), "")] if whole_days else sorted((shift.start, shift.name) for shift in self.shifts)
        days, zone = [first + timedelta(number) for number in range((last - first).days + 2)], self.zone
        moments = [datetime.combine(day, start, zone).timestamp() for day in days for start, _ in starts]
        bounds = pairwise(accumulate(moments, max))
        names = [f"{day} · {name}" if name else str(day) for day in days[:-1] for _, name in starts]
        return [Period(name, *span) for name, span in zip(names, bounds, strict=False)]
