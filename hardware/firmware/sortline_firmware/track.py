"""What lies where on the belt, as the beam has seen it.

A position is an encoder count or, without an encoder, a microsecond of the clock. A place on the
belt is named by the position at which it passed the beam.
"""

from sortline_firmware.wire import MASK, diff

SPEED_WINDOW_US = 20_000
_MOST_SPANS = 512


class Span:
    """A stretch of belt that is not known to be empty."""

    def __init__(self, start: int, end: int, seen: bool):
        self.start, self.end = start, end
        self.seen = seen  # False if the beam could not watch it
        self.numbered = False

    def length(self) -> int:
        return diff(self.end, self.start)

    def touches(self, first: int, last: int) -> bool:
        return diff(self.end, first) >= 0 and diff(self.start, last) <= 0


class Track:
    def __init__(self, position: int, debounce_us: int, shortest: int, memory: int):
        self.position = position
        self.in_beam: Span | None = None
        self.moved, self.moved_us = 0, SPEED_WINDOW_US  # in the last window
        self.slipped = False  # the encoder has missed some of the belt's way
        self.mislaid = False  # parts were on the belt when its places were forgotten
        self._debounce_us, self._shortest, self._memory = debounce_us, shortest, memory
        self._front = position  # the furthest that the belt has come
        self._known = position  # nothing is known of the belt before this
        self._spans: list[Span] = []
        self._rolled: Span | None = None
        self._window_start, self._window_us = position, 0
        self._blocked_us = self._clear_us = 0

    def way(self, time_us: int) -> int:
        """How far the belt goes in this time, at its present speed."""
        return max(self.moved, 0) * (time_us // 100) // (self.moved_us // 100)

    def forget(self) -> None:
        """The belt's places are no longer where their positions say."""
        self.mislaid = self.holds_a_part((self._front - self._memory // 2) & MASK, self._front)
        self._known, self._spans = self._front, [self.in_beam] if self.in_beam else []
        if self.in_beam:
            self.in_beam.start = self._front

    def advance(self, position: int, blocked: bool, elapsed_us: int) -> "Span | None":
        """Gives a span at the moment at which it counts as a beam break."""
        self.position = position
        self._window_us += elapsed_us
        if self._window_us >= SPEED_WINDOW_US:
            self.moved, self.moved_us = diff(position, self._window_start), self._window_us
            self._window_start, self._window_us = position, 0
            self._prune()
        before, step = self._front, diff(position, self._front)
        if step < 0:
            self._roll_back(-step)
            return None
        self._front, self._rolled = position, None
        if step > self._shortest:  # a whole part may have passed between two looks
            self._add(Span(before, position, False))
        return self._watch(before, blocked, elapsed_us)

    def obstacle(self, own: Span, first: int, last: int) -> "str | None":
        """Why a gate that sweeps these places might hit something besides its own part."""
        if diff(first, self._known) <= 0:
            return "belt"
        if diff(last, self._front) > 0:  # it would reach belt that has yet to pass the beam
            return "close"
        for span in self._spans:
            if span is not own and span.touches(first, last):
                return "close" if span.seen else "belt"
        return None

    def holds_a_part(self, first: int, last: int) -> bool:
        """As far as the beam has seen."""
        if self.mislaid and diff(first, self._known) <= 0:
            return True
        return any(span.seen and span.touches(first, last) for span in self._spans)

    def _watch(self, before: int, blocked: bool, elapsed_us: int) -> "Span | None":
        span = self.in_beam
        if span is None:
            if not blocked:
                return None
            # Even a flicker that is too short for a trigger keeps the gates away.
            span = self.in_beam = self._add(Span(before, self.position, True))
            self._blocked_us = elapsed_us = 0
        if blocked or self._clear_us < 0:
            span.end = self.position
        if not blocked:
            self._clear_us = 0 if self._clear_us < 0 else self._clear_us + elapsed_us
            if self._clear_us >= self._debounce_us:
                self.in_beam = None
                self.slipped = self.slipped or (span.numbered and not span.length())
            return None
        self._clear_us = -1
        if span.numbered:
            return None
        self._blocked_us += elapsed_us
        span.numbered = self._blocked_us >= self._debounce_us
        return span if span.numbered else None

    def _roll_back(self, way: int) -> None:
        """Belt that passes the beam again triggers nothing twice. But a part may have been put on it."""
        if way > self._memory:
            self._front, self.slipped = self.position, True
        elif way > self._shortest // 2:
            self._rolled = self._rolled or self._add(Span(self.position, self._front, False))
            if diff(self.position, self._rolled.start) < 0:
                self._rolled.start = self.position

    def _add(self, span: Span) -> Span:
        self._spans.append(span)
        if len(self._spans) > _MOST_SPANS:
            self._know_only_after(self._spans.pop(0).end)
        return span

    def _know_only_after(self, place: int) -> None:
        if diff(place, self._known) > 0:
            self._known = place

    def _prune(self) -> None:
        """Keeps all places near enough to the front for `diff` to compare them."""
        horizon = (self._front - self._memory) & MASK
        self._know_only_after(horizon)
        while self._spans and diff(self._spans[0].end, horizon) < 0:
            self._spans.pop(0)
        if self.in_beam and diff(self.in_beam.start, horizon) < 0:
            self.in_beam.start = horizon
