"""Relates a camera's own timestamps to the triggers, so that a frame's delay does not matter."""

import math

SLOWEST_S = 1  # no camera takes longer over a frame
_TRUSTED_S = 5  # after which the clocks may have drifted, and a wrong lesson is forgotten


class Stamps:
    def __init__(self) -> None:
        self._stamp_s, self._trigger_s = math.nan, -math.inf
        self._have_risen = False

    def learn(self, stamp_s: float | None, trigger_s: float) -> None:
        """This stamp belongs to this trigger."""
        self._have_risen = stamp_s is not None and stamp_s > self._stamp_s
        self._stamp_s, self._trigger_s = math.nan if stamp_s is None else stamp_s, trigger_s

    def are_known(self, now_s: float) -> bool:
        return self._have_risen and now_s <= self._trigger_s + _TRUSTED_S

    def exposed_s(self, stamp_s: float | None, arrived_s: float) -> float | None:
        """On the triggers' clock. None if that is unknown, or if the camera's clock stands or has jumped."""
        if stamp_s is None or not stamp_s > self._stamp_s or arrived_s > self._trigger_s + _TRUSTED_S:
            return None
        exposed_s = self._trigger_s + stamp_s - self._stamp_s
        return exposed_s if abs(arrived_s - exposed_s) < SLOWEST_S else None
