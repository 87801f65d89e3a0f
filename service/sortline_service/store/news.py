"""What has lately happened to parts, for those who follow the line live."""

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Generic, TypeVar

from sortline_service.records import Outcome, Reason, Record

_REMEMBERED = 5000

Item = TypeVar("Item")


class Latest(Generic[Item]):
    def __init__(self) -> None:
        self.count = 0
        self.listeners: list[Callable[[Item], None]] = []  # they miss nothing, and must not wait
        self._latest: deque[Item] = deque(maxlen=_REMEMBERED)
        self._lock = threading.Lock()

    def extend(self, items: Iterable[Item]) -> None:
        with self._lock:
            for item in items:
                self._latest.append(item)
                self.count += 1
                for listener in self.listeners:
                    listener(item)

    def after(self, count: int) -> tuple[int, list[Item]]:
        """The new count, and what has come since the old one, as far as it is remembered."""
        with self._lock:
            return self.count, list(islice(reversed(self._latest), self.count - count))[::-1]


class News(Latest[Record]):
    """A part is told once it has a gist, and again if that changes."""

    def __init__(self, gist: Callable[[Record], object]):
        super().__init__()
        self._gist = gist
        self._told: OrderedDict[int, object] = OrderedDict()

    def add(self, records: Iterable[Record]) -> None:
        self.extend(filter(self._is_new, records))

    def _is_new(self, record: Record) -> bool:
        if not (gist := self._gist(record)) or self._told.get(record.id) == gist:
            return False
        self._told[record.id] = gist
        if len(self._told) > _REMEMBERED:
            self._told.popitem(last=False)
        return True


def fate(record: Record) -> object:
    return record.outcome is not Outcome.IN_FLIGHT and (record.outcome, record.reason, record.gate)


def shows_parts(record: Record) -> object:
    return bool(record.detections) and record.reason not in (Reason.SOFTWARE_TRIGGER, Reason.CRASH)
