"""Ties a hardware-triggered camera's frames to triggers. No I/O and no clock.

The frame and the serial line report the same beam break by separate ways, in either order. A frame
is a trigger's only if no other story fits:

- It came no more than `slack_s` before the trigger, within `timeout_s` after it, and not with or
  after the next trigger.
- Its id has risen by one for each trigger since the last frame. With no id to go by, it cannot be
  a late frame of an earlier trigger: it came at the usual time, or long after the last miss.
- No unclaimed frame came shortly before the trigger, as it would if the serial line were slow.
"""

import math
from collections import deque
from typing import NamedTuple

from sortline_hardware.cameras import MissedPictureError, Shot
from sortline_hardware.pictures import Picture

_MOST_WAITING = 16
_SLOWEST_S = 1  # no camera takes longer over a frame
_LAST_GIGE_ID = 65535  # GigE Vision 1.x counts in 16 bits, and skips 0


class Frame(NamedTuple):
    id: int | None  # None if the frame came incomplete
    at_s: float
    picture: Picture | None


def ids_between(earlier: int, later: int) -> int:
    """How many frames went missing between two ids."""
    if later <= earlier <= _LAST_GIGE_ID:
        return max(later, 1) + _LAST_GIGE_ID - earlier - 1
    return later - earlier - 1


class Pairing:
    def __init__(self, slack_s: float, timeout_s: float):
        self.strays = 0  # frames that no trigger claimed
        self._slack_s, self._timeout_s = slack_s, timeout_s
        self._frames: deque[Frame] = deque()
        self._last_id: int | None = None  # of the last frame that was surely some trigger's
        self._unanswered = 0  # triggers since then
        self._usual_lag_s = math.nan
        self._started_s = self._missed_s = self._stray_s = -math.inf

    def reset(self, now_s: float) -> None:
        """The stream has started anew."""
        self._frames.clear()
        self._last_id, self._started_s = None, now_s

    def add(self, frame: Frame) -> None:
        self._frames.append(frame)
        if len(self._frames) > _MOST_WAITING:
            self._drop_stray()

    def claim(self, shot: Shot, now_s: float) -> Picture | None:
        """The shot's picture, or None while it is too early to say."""
        if shot.at_s < self._started_s:
            raise MissedPictureError("the camera was not ready")
        try:
            frame = self._in_time(shot, now_s)
            if not frame:
                return None
            self._check_id(frame, shot)
            self._frames.popleft()
            if frame.picture is None:
                raise MissedPictureError("the frame came incomplete")
        except MissedPictureError:
            self._unanswered += 1
            self._missed_s = shot.at_s
            raise
        self._last_id, self._unanswered, self._usual_lag_s = frame.id, 0, frame.at_s - shot.at_s
        return frame.picture

    def _in_time(self, shot: Shot, now_s: float) -> Frame | None:
        while self._frames and self._frames[0].at_s < shot.at_s - self._slack_s:
            self._drop_stray()
        if self._stray_s >= shot.at_s - self._timeout_s:
            raise MissedPictureError("a frame came well before the trigger; if the board is that slow, raise slack_ms")
        latest_s = min(shot.at_s + self._timeout_s, shot.next_at_s)
        if not self._frames:
            if now_s <= latest_s:
                return None
            raise MissedPictureError("no frame came")
        frame = self._frames[0]
        if frame.at_s > shot.at_s + self._slack_s:
            # It could be early for a trigger that is still on the serial line.
            if now_s < frame.at_s + self._slack_s:
                return None
            latest_s = min(latest_s, shot.next_at_s - self._slack_s)
        if frame.at_s > latest_s:
            raise MissedPictureError("no frame came before the next part")
        return frame

    def _check_id(self, frame: Frame, shot: Shot) -> None:
        if frame.id is None:
            return
        if self._last_id is None:
            is_usual = abs(frame.at_s - shot.at_s - self._usual_lag_s) <= self._slack_s
            is_sure = frame.at_s > self._missed_s + (self._timeout_s if is_usual else _SLOWEST_S)
        elif (missing := ids_between(self._last_id, frame.id)) > self._unanswered:
            raise MissedPictureError("its frame was lost")
        else:
            is_sure = missing == self._unanswered
        if not is_sure:
            self._frames.popleft()
            self._last_id = None
            raise MissedPictureError("the frame may be an earlier part's; leave a gap of a second on the belt")

    def _drop_stray(self) -> None:
        self._stray_s, self._last_id = self._frames.popleft().at_s, None
        self.strays += 1
