import numpy as np

from sortline_service.alarms import AlarmBook, Trouble
from sortline_service.line.album import Album
from sortline_service.line.states import NEXT, Event, State
from sortline_service.records import Outcome, Reason, Record

JAM = [Trouble("jam")]


def test_active_and_acknowledged_are_apart():
    book = AlarmBook([], 0)
    book.update(JAM, 1)
    assert book.acknowledge(1, 2)
    assert [(alarm.id, alarm.acknowledged_at) for alarm in book.active()] == [(1, 2)]
    book.update([], 3)
    assert book.active() == book.missed() == []
    book.update(JAM, 100)
    book.update([], 101)
    assert [(alarm.id, alarm.cleared_at) for alarm in book.missed()] == [(2, 101)]
    assert not book.acknowledge(3, 102)


def test_a_flickering_cause_is_one_alarm():
    book = AlarmBook([], 0)
    for second in range(1, 1000):
        book.update(JAM * (second % 2), second)
    assert [(alarm.id, alarm.raised_at, alarm.count) for alarm in book.unsaved.values()] == [(1, 1, 500)]


def test_only_an_order_sets_the_line_going_and_all_else_stops_it():
    for state in (State.STOPPED, State.RUNNING, State.DRY_RUN):
        for event in Event:
            expected = {Event.START: State.RUNNING, Event.DRY_RUN: State.DRY_RUN}.get(event, State.STOPPED)
            assert NEXT.get((state, event), state) is expected


def test_a_picture_waits_for_its_outcome_and_drops_are_counted():
    album, picture = Album(sample_every=4), np.zeros(20 * 2**20, np.uint8)
    records = [Record(number, 0) for number in range(1, 9)]
    for record in records:
        album.offer(record, picture)  # there is room for the last six
    kept = []
    for record in records:
        record.outcome = Outcome.SORTED
        if record.id in (1, 5):
            record.recheck(Reason.TOO_CLOSE)
        album.settle(record)
        kept += [album.take()[:2]] if album else []
    assert (kept, album.dropped) == ([(4, True), (5, False), (8, True)], 1)
