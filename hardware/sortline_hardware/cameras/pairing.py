"""Ties a hardware-triggered camera's frames to triggers. No I/O and no clock.

The frame and the serial line report the same beam break by separate ways, in either order. A frame
is a trigger's only if both its time and its id say so:

- It came no more than `slack_s` before the trigger, within `timeout_s` after it, and not with or
  after the next trigger.
- Its id has risen by one for each trigger since the last frame.
"""

from collections import deque
from typing import NamedTuple

from sortline_hardware.cameras import MissedPictureError, Shot
from sortline_hardware.pictures import Picture

_MOST_WAITING = 16
_LAST_GIGE_ID = 65535  # GigE Vision 1.x counts in 16 bits, and skips 0


class Frame(NamedTuple):
    id: int | None  # None if the frame came incomplete
    at_s: float
    picture: Picture | None


class OutOfStepError(MissedPictureError):
    """Frames may still be on their way for earlier triggers. Only a restart of the stream clears that."""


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
        self.reset()

    def reset(self) -> None:
        self._frames.clear()
        self._last_id: int | None = None
        self._unanswered = 0  # triggers since the last frame

    def add(self, frame: Frame) -> None:
        self._frames.append(frame)
        if len(self._frames) > _MOST_WAITING:
            self._drop_stray()

    def claim(self, shot: Shot, now_s: float) -> Picture | None:
        """The shot's picture, or None while it is too early to say."""
        while self._frames and self._frames[0].at_s < shot.at_s - self._slack_s:
            self._drop_stray()
        latest_s = min(shot.at_s + self._timeout_s, shot.next_at_s)
        if not self._frames:
            if now_s <= latest_s:
                return None
            raise self._missed("no frame came")
        frame = self._frames[0]
        if frame.at_s > shot.at_s + self._slack_s:
            # It could be early for a trigger that is still on the serial line.
            if now_s < frame.at_s + self._slack_s:
                return None
            latest_s = min(latest_s, shot.next_at_s - self._slack_s)
        if frame.at_s > latest_s:
            raise self._missed("no frame came before the next part")
        self._check_id(frame)
        if self._take().picture is None:
            raise MissedPictureError("the frame came incomplete")
        return frame.picture

    def _check_id(self, frame: Frame) -> None:
        if frame.id is not None and self._last_id is not None:
            missing = ids_between(self._last_id, frame.id)
            if missing > self._unanswered:
                raise self._missed("its frame was lost")
            if missing < self._unanswered:
                raise OutOfStepError("frames and triggers are out of step")

    def _missed(self, why: str) -> MissedPictureError:
        self._unanswered += 1
        return MissedPictureError(why)

    def _take(self) -> Frame:
        frame = self._frames.popleft()
        self._last_id, self._unanswered = frame.id, 0
        return frame

    def _drop_stray(self) -> None:
        self._take()
        self.strays += 1
