"""The parts that have lately been settled, for those who follow the line live."""

import threading
from collections import OrderedDict, deque
from collections.abc import Iterable
from itertools import islice

from sortline_service.records import Outcome, Record

_REMEMBERED = 5000


class News:
    def __init__(self) -> None:
        self.count = 0
        self._latest: deque[Record] = deque(maxlen=_REMEMBERED)
        self._told: OrderedDict[int, object] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, records: Iterable[Record]) -> None:
        """A part is told again only if its fate has changed."""
        with self._lock:
            for record in records:
                fate = (record.outcome, record.reason, record.gate)
                if record.outcome is not Outcome.IN_FLIGHT and self._told.get(record.id) != fate:
                    self._told[record.id] = fate
                    self._latest.append(record)
                    self.count += 1
            while len(self._told) > _REMEMBERED:
                self._told.popitem(last=False)

    def after(self, count: int) -> tuple[int, list[Record]]:
        """The new count, and what has come since the old one, as far as it is remembered."""
        with self._lock:
            return self.count, list(islice(reversed(self._latest), self.count - count))[::-1]
