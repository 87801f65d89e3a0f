"""The plain board's lines: bytes in, triggers out. No I/O and no clock."""

import math
import re
from collections import Counter

from sortline_hardware.controllers import Trigger

_LONGEST_LINE = 256


class TriggerReader:
    """A trigger is a line that holds the trigger word, and perhaps the board's number after it."""

    def __init__(self, word: str, debounce_s: float, counts: Counter[str]):
        # Bytes that are not text may precede it: electrical noise brings no line end of its own.
        self._pattern = re.compile(
            rb"(.*[^ -~\t])?\s*" + re.escape(word.encode()) + rb"(?:[ ,:=]+(\d{1,15}))?\s*", re.DOTALL
        )
        self._debounce_s = debounce_s
        self._counts = counts
        self._rest = b""
        self._last = Trigger(-math.inf)

    def feed(self, data: bytes, at_s: float, *, backlog: bool = False) -> list[Trigger]:
        """`backlog` says that the bytes queued up unread, so lines that come together are no bounce."""
        *lines, rest = re.split(rb"[\r\n]", self._rest + data)
        self._rest = _tail(rest)
        triggers = []
        for line in filter(bytes.strip, map(_tail, lines)):
            match = self._pattern.fullmatch(line)
            if not match or match[1]:
                self._counts["noise"] += 1
            if not match:
                continue
            trigger = Trigger(at_s, int(match[2]) if match[2] else None, not backlog)
            # A board that gives a new number waits for an answer to it.
            if not backlog and trigger.number == self._last.number and at_s - self._last.at_s < self._debounce_s:
                self._counts["bounces"] += 1
            else:
                triggers.append(trigger)
                self._last = trigger
        return triggers


def _tail(line: bytes) -> bytes:
    return line[-_LONGEST_LINE:]
