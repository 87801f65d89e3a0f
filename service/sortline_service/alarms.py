"""The book of alarms. No I/O and no clock.

An alarm is active for as long as its cause lasts, and acknowledged once someone has seen it. Neither
implies the other. One cause is one entry, however many parts it hits and however it flickers.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from sortline_service.words import say

_SAME_ALARM_S = 60  # a cause that is back within this time opens its old entry again


@dataclass(frozen=True)
class Trouble:
    """Something that is wrong now."""

    code: str  # names its text under [alarm], which says what to do
    cause: str = ""

    @property
    def message(self) -> str:
        return say(f"alarm.{self.code}", cause=self.cause)


@dataclass(frozen=True)
class Alarm:
    id: int
    code: str
    message: str
    raised_at: float  # seconds since 1970
    cleared_at: float | None = None
    acknowledged_at: float | None = None
    count: int = 1  # how often the cause has come
    cause: str | None = None  # what the message holds besides its code's text


class AlarmBook:
    """Holds each code's latest alarm. Whatever has changed waits in `unsaved`."""

    def __init__(self, latest: Iterable[Alarm], last_id: int):
        self.unsaved: dict[int, Alarm] = {}
        self._latest = {alarm.code: alarm for alarm in latest}
        self._last_id = last_id

    def update(self, troubles: Iterable[Trouble], wall_s: float) -> None:
        present = {trouble.code: trouble for trouble in troubles}
        for alarm in self.active():
            if alarm.code not in present:
                self._put(replace(alarm, cleared_at=wall_s))
        for code, trouble in present.items():
            last = self._latest.get(code)
            if last and last.cleared_at is None:
                alarm = last
            elif last and (not last.acknowledged_at or 0 <= wall_s - (last.cleared_at or 0) < _SAME_ALARM_S):
                alarm = replace(last, cleared_at=None, acknowledged_at=None, count=last.count + 1)
            else:
                self._last_id += 1
                alarm = Alarm(self._last_id, code, "", wall_s)
            self._put(replace(alarm, message=trouble.message, cause=trouble.cause))

    def acknowledge(self, alarm_id: int, wall_s: float) -> bool:
        """False if there is no such alarm. One that has a successor was acknowledged before."""
        for alarm in list(self._latest.values()):
            if alarm.id == alarm_id and not alarm.acknowledged_at:
                self._put(replace(alarm, acknowledged_at=wall_s))
        return 0 < alarm_id <= self._last_id

    def active(self) -> list[Alarm]:
        return [alarm for alarm in self._latest.values() if alarm.cleared_at is None]

    def missed(self) -> list[Alarm]:
        """Those that came and went with nobody acknowledging them."""
        return [alarm for alarm in self._latest.values() if alarm.cleared_at is not None and not alarm.acknowledged_at]

    def _put(self, alarm: Alarm) -> None:
        if alarm != self._latest.get(alarm.code):
            self._latest[alarm.code] = self.unsaved[alarm.id] = alarm
