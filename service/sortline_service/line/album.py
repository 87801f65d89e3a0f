"""Chooses the pictures that are kept: those of all rechecks, and a sample of the rest. No I/O."""

from collections import OrderedDict, deque
from typing import NamedTuple

from sortline_hardware.pictures import Picture
from sortline_service.records import Outcome, Reason, Record

_MOST_HELD_BYTES, _MOST_CHOSEN_BYTES = 128 * 2**20, 48 * 2**20
_ROUTINE = (Reason.STOPPED, Reason.DRY_RUN, Reason.SOFTWARE_TRIGGER)


class Chosen(NamedTuple):
    part: int
    routine: bool  # the first to go when space is short
    picture: Picture


class Album:
    def __init__(self, sample_every: int):
        self.dropped = 0  # pictures that should have been kept
        self._sample_every = sample_every
        self._held: OrderedDict[int, Picture | None] = OrderedDict()  # of the parts in flight
        self._chosen: deque[Chosen] = deque()
        self._held_bytes = self._chosen_bytes = 0

    def __bool__(self) -> bool:
        return bool(self._chosen)

    def offer(self, record: Record, picture: Picture) -> None:
        """A gate may yet refuse a part in flight, so its picture waits for the outcome."""
        self._held[record.id] = picture
        self._held_bytes += picture.nbytes
        if record.outcome is not Outcome.IN_FLIGHT:
            self.settle(record)
        for part, oldest in self._held.items() if self._held_bytes > _MOST_HELD_BYTES else ():
            if oldest is not None and self._held_bytes > _MOST_HELD_BYTES:
                self._held[part], self._held_bytes = None, self._held_bytes - oldest.nbytes

    def settle(self, record: Record) -> None:
        if record.id not in self._held:
            return
        picture = self._held.pop(record.id)
        self._held_bytes -= 0 if picture is None else picture.nbytes
        if record.outcome is Outcome.SORTED and (not self._sample_every or record.id % self._sample_every):
            return
        if picture is None or (self._chosen and self._chosen_bytes + picture.nbytes > _MOST_CHOSEN_BYTES):
            self.dropped += 1
            return
        routine = record.outcome is Outcome.SORTED or record.reason in _ROUTINE
        self._chosen.append(Chosen(record.id, routine, picture))
        self._chosen_bytes += picture.nbytes

    def take(self) -> Chosen:
        chosen = self._chosen.popleft()
        self._chosen_bytes -= chosen.picture.nbytes
        return chosen
