"""Ties a hardware-triggered camera's frames to triggers. No I/O and no clock.

The frame and the serial line report the same beam break by separate ways, in either order. A frame
is a trigger's only if no other story fits:

- It came no more than `slack_s` before the trigger, within `timeout_s` after it, and not with or
  after the next trigger.
- Its timestamp has risen as the triggers' time has, since the last frame. With no stamps to go by,
  its id has risen by one for each trigger. With no id either, it cannot be a late frame of an
  earlier trigger: it came long after the last miss, or ends a steady run, or is the first of a
  stream that was restarted for want of either.
- No unclaimed frame came shortly before the trigger, as it would if the serial line were slow.

A tracking controller's triggers are exact. No frame can precede one, and the controller itself
refuses a picture from after the next. With timestamps too, a frame may arrive after the next trigger.
"""

import math
from collections import deque
from itertools import pairwise
from typing import NamedTuple

from sortline_hardware.cameras import MissedPictureError, Shot
from sortline_hardware.cameras.stamps import SLOWEST_S, Stamps
from sortline_hardware.levels import Frame

_MOST_WAITING = 32
_STAMP_S = 0.01  # by which an exact trigger and its timestamp may differ
_STEADY_RUN, _STEADY_S = 5, 0.004  # so many frames, whose lags behind exact triggers differ by no more
_LAST_GIGE_ID = 65535  # GigE Vision 1.x counts in 16 bits, and skips 0


class OutOfStepError(MissedPictureError):
    """A frame may still be on its way for an earlier trigger. Only a restart of the stream clears that."""


class _UnsureError(MissedPictureError):
    """A frame came in time, but its id does not tie it to the trigger."""


class Arrival(NamedTuple):
    id: int | None  # None if the frame came incomplete
    at_s: float
    picture: Frame | None
    stamp_s: float | None = None  # on the camera's own clock


def ids_between(earlier: int, later: int) -> int:
    """How many frames went missing between two ids."""
    if later <= earlier <= _LAST_GIGE_ID:
        return max(later, 1) + _LAST_GIGE_ID - earlier - 1
    return later - earlier - 1


class Pairing:
    def __init__(self, slack_s: float, timeout_s: float):
        self.strays = 0  # frames that no trigger claimed
        self._slack_s, self._timeout_s = slack_s, timeout_s
        self._frames: deque[Arrival] = deque()
        self._last_id: int | None = None  # of the last frame that was surely some trigger's
        self._unanswered = 0  # triggers since then
        self._stamps = Stamps()
        self._on_trial = False  # the stamps were learnt from a frame that may be noise
        self._starting_s = self._started_s = self._missed_s = self._stray_s = -math.inf
        self._suspicious = False  # something has gone wrong since the last frame that was sure
        self._shot: Shot | None = None
        self._run: list[tuple[float, float]] = []  # lag and trigger time, of unsure frames in a row

    def reset(self, starting_s: float, started_s: float) -> None:
        """The stream has started anew, at some moment between these two, and holds no older frame."""
        self._frames.clear()
        self._starting_s, self._started_s = starting_s, started_s
        self._last_id, self._missed_s, self._run = None, -math.inf, []

    def add(self, frame: Arrival) -> None:
        self._frames.append(frame)
        if len(self._frames) > _MOST_WAITING:
            self._drop_stray()

    def claim(self, shot: Shot, now_s: float) -> Frame | None:
        """The shot's picture, or None while it is too early to say."""
        if shot is not self._shot:
            self._begin(shot)
        if shot.at_s < self._started_s:
            if shot.at_s > self._starting_s - self._slack_s:  # it may have been, just
                self._missed_s = shot.at_s
            raise MissedPictureError("the camera was not ready")
        try:
            is_dated = shot.exact and self._stamps.are_known(now_s) and all(map(self._exposed_s, self._frames))
            frame = self._by_stamp(shot, now_s) if is_dated else self._in_time(shot, now_s)
            if not frame:
                return None
            self._check_id(frame, shot)
            self._frames.popleft()
            if frame.picture is None:
                raise MissedPictureError("the frame came incomplete")
        except MissedPictureError as error:
            self._run = self._run if isinstance(error, _UnsureError) else []
            self._unanswered += 1
            self._missed_s, self._suspicious = shot.at_s, True
            raise
        self._last_id, self._unanswered, self._run = frame.id, 0, []
        self._stamps.learn(frame.stamp_s, shot.at_s)
        self._suspicious = self._on_trial = False
        shot.taken_by_s = shot.at_s + _STAMP_S if is_dated else frame.at_s
        return frame.picture

    def _begin(self, shot: Shot) -> None:
        self._shot = shot
        if shot.skipped is None:
            self._last_id = None
        self._unanswered += shot.skipped or 0
        if shot.skipped != 0:
            self._missed_s, self._run = shot.at_s, []

    def _exposed_s(self, frame: Arrival) -> float | None:
        return self._stamps.exposed_s(frame.stamp_s, frame.at_s)

    def _by_stamp(self, shot: Shot, now_s: float) -> Arrival | None:
        def is_earlier(frame: Arrival) -> bool:
            return frame.at_s < shot.at_s or (self._exposed_s(frame) or 0) < shot.at_s - _STAMP_S

        while self._frames and is_earlier(self._frames[0]):
            self._drop_stray()
        if self._frames and (self._exposed_s(self._frames[0]) or 0) <= shot.at_s + _STAMP_S:
            return self._frames[0]
        if self._frames or now_s > shot.at_s + self._timeout_s:
            raise MissedPictureError("no frame came")
        return None

    def _in_time(self, shot: Shot, now_s: float) -> Arrival | None:
        slack_s = 0 if shot.exact else self._slack_s
        while self._frames and self._frames[0].at_s < shot.at_s - slack_s:
            self._drop_stray()
        if not shot.exact and self._stray_s >= shot.at_s - self._timeout_s:
            raise MissedPictureError("a frame came well before the trigger; if the board is that slow, raise slack_ms")
        latest_s = min(shot.at_s + self._timeout_s, shot.next_at_s)
        if not self._frames:
            if now_s <= latest_s:
                return None
            raise MissedPictureError("no frame came")
        frame = self._frames[0]
        is_dated = self._exposed_s(frame) is not None
        if not shot.exact and (frame.at_s > shot.at_s + self._slack_s or not is_dated):
            # It could be early for a trigger that is still on the serial line.
            if now_s < frame.at_s + self._slack_s:
                return None
            latest_s = min(latest_s, shot.next_at_s - self._slack_s)
        if frame.at_s > latest_s:
            raise MissedPictureError("no frame came before the next part")
        return frame

    def _check_id(self, frame: Arrival, shot: Shot) -> None:
        if frame.id is None:
            return
        if (exposed_s := self._exposed_s(frame)) is not None:
            is_sure = abs(exposed_s - shot.at_s) <= (_STAMP_S if shot.exact else self._slack_s)
            if is_sure and self._on_trial:  # one agreement may be chance
                self._stamps.learn(frame.stamp_s, shot.at_s)
                is_sure = self._on_trial = False
        elif self._last_id is None:
            is_sure = frame.at_s > self._missed_s + SLOWEST_S
            # Noise on the wire may have taken it. The next frames' stamps will tell.
            is_noisy = self._stray_s > frame.at_s - SLOWEST_S or (self._suspicious and self._missed_s == -math.inf)
            if is_sure and is_noisy and frame.stamp_s is not None:
                self._stamps.learn(frame.stamp_s, shot.at_s)
                is_sure, self._on_trial = False, True
        elif (missing := ids_between(self._last_id, frame.id)) > self._unanswered:
            raise MissedPictureError("its frame was lost")
        else:
            is_sure = missing == self._unanswered
        if not (is_sure or self._runs_steadily(frame, shot)):
            self._frames.popleft()
            self._last_id = None
            raise (OutOfStepError if len(self._run) >= _STEADY_RUN else _UnsureError)(
                "it may be an earlier part's frame"
            )

    def _runs_steadily(self, frame: Arrival, shot: Shot) -> bool:
        """The lag of frames that are one part behind varies with the spacing. Even spacing proves nothing."""
        self._run.append((frame.at_s - shot.at_s, shot.at_s))
        if len(self._run) < _STEADY_RUN:
            return False
        lags_s, triggers_s = zip(*self._run, strict=True)
        spacings_s = [later - earlier for earlier, later in pairwise(triggers_s)]
        jitter_s = _STEADY_S if shot.exact else self._slack_s
        return bool(max(lags_s) - min(lags_s) <= jitter_s and max(spacings_s) - min(spacings_s) > 4 * jitter_s)

    def _drop_stray(self) -> None:
        self._stray_s, self._last_id = self._frames.popleft().at_s, None
        self.strays += 1
