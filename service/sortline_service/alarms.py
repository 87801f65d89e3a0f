"""The book of alarms. No I/O and no clock.

An alarm is active for as long as its cause lasts, and acknowledged once someone has seen it. Neither
implies the other. One cause is one entry, however many parts it hits and however it flickers.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

_SAME_ALARM_S = 60  # a cause that is back within this time opens its old entry again


@dataclass(frozen=True)
class Trouble:
    """Something that is wrong now."""

    code: str
    message: str  # what it is, and what to do


@dataclass(frozen=True)
class Alarm:
    id: int
    code: str
    message: str
    raised_at: float  # seconds since 1970
    cleared_at: float | None = None
    acknowledged_at: float | None = None
    count: int = 1  # how often the cause has come


class AlarmBook:
    """Holds each code's latest alarm. Whatever has changed waits in `unsaved`."""

    def __init__(self, latest: Iterable[Alarm], last_id: int):
        self.unsaved: dict[int, Alarm] = {}
        self._latest = {alarm.code: alarm for alarm in latest}
        self._last_id = last_id

    def update(self, troubles: Iterable[Trouble], wall_s: float) -> None:
        messages = {trouble.code: trouble.message for trouble in troubles}
        for alarm in self.active():
            if alarm.code not in messages:
                self._put(replace(alarm, cleared_at=wall_s))
        for code, message in messages.items():
            last = self._latest.get(code)
            if last and last.cleared_at is None:
                self._put(replace(last, message=message))
            elif last and (not last.acknowledged_at or 0 <= wall_s - (last.cleared_at or 0) < _SAME_ALARM_S):
                self._put(replace(last, message=message, cleared_at=None, acknowledged_at=None, count=last.count + 1))
            else:
                self._last_id += 1
                self._put(Alarm(self._last_id, code, message, wall_s))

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
