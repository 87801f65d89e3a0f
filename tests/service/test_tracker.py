import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sortline_hardware.controllers import Trigger
from sortline_service.config import Gate
from sortline_service.line.tracker import MOST_IN_FLIGHT, Tracker
from sortline_service.recipe import Decision
from sortline_service.records import Reason
from sortline_service.vision import Detection

GATES = [
    Gate(number=1, types=["A"]),
    Gate(number=2, types=["B"], delay_ms=500),
    Gate(number=3, types=["S"], actuator_ms=0, pulse_ms=40, retract_ms=60),
]


def verdict(name):
    gate = {"A": 1, "B": 2, "S": 3}.get(name, 0)
    return Decision(gate, Reason.IDENTIFIED if gate else Reason.NO_GATE, Detection(name, 0.9, (10, 10, 20, 20), 0.9, 1))


def commands(tracker, now_s):
    return [(part.record.id, part.record.gate, part.record.reason) for part in tracker.due(now_s)]


@pytest.fixture
def tracker():
    return Tracker(GATES, deadline_s=0.25)


@pytest.mark.parametrize(
    ("said", "at_s", "gate", "reason"),
    [
        (verdict("A"), 0.01, 1, "identified"),
        (verdict("A"), 0.26, 0, "too_late"),
        (verdict("B"), 0.26, 0, "too_late"),
        (verdict("C"), 0.01, 0, "no_gate"),
    ],
)
def test_decisions(tracker, said, at_s, gate, reason):
    tracker.decide(tracker.add(1, Trigger(0), 0, running=True), said, at_s)
    assert commands(tracker, at_s) == [(1, gate, reason)]


@pytest.mark.parametrize(
    ("at_s", "expected"), [(0.499, []), (0.5, [(1, 2, "identified")]), (0.6, [(1, 0, "too_late")])]
)
def test_a_delayed_gate_fires_on_time_or_not_at_all(tracker, at_s, expected):
    tracker.decide(tracker.add(1, Trigger(0), 0, running=True), verdict("B"), 0.01)
    assert tracker.next_due_s(0.01) == 0.5
    assert commands(tracker, at_s) == expected


def test_a_delay_is_not_counted_from_a_doubtful_time(tracker):
    tracker.decide(tracker.add(1, Trigger(0, on_time=False), 0, running=True), verdict("B"), 0.1)
    assert commands(tracker, 0.1) == [(1, 0, "too_late")]


def test_commands_keep_the_order_of_their_triggers(tracker):
    tracker.add(1, Trigger(0), 0, running=True)
    tracker.decide(tracker.add(2, Trigger(0.1), 0, running=True), verdict("A"), 0.11)
    assert commands(tracker, 0.11) == []
    assert commands(tracker, 0.26) == [(1, 0, "too_late"), (2, 1, "identified")]


@pytest.mark.parametrize(("gap_s", "gate", "reason"), [(0.09, 0, "too_close"), (0.11, 3, "identified")])
def test_a_gate_with_timings_needs_room_on_both_sides(tracker, gap_s, gate, reason):
    sent = []
    for number, at_s in enumerate((0, gap_s)):
        sent += commands(tracker, at_s)
        tracker.decide(tracker.add(number, Trigger(at_s), 0, running=True), verdict("S"), at_s)
    assert [*sent, *commands(tracker, gap_s + 0.101)] == [(0, gate, reason), (1, gate, reason)]


def test_a_trigger_that_waited_behind_a_slow_picture_still_counts_for_the_spacing(tracker):
    tracker.decide(tracker.add(1, Trigger(0), 0, running=True), verdict("S"), 0.15)
    assert tracker.due(0.15, trigger_waits=True) == []
    tracker.add(2, Trigger(0.02), 0, running=True)
    assert commands(tracker, 0.15) == [(1, 0, "too_close")]


def test_parts_past_the_limit_go_to_recheck(tracker):
    parts = [tracker.add(n, Trigger(0), 0, running=True) for n in range(MOST_IN_FLIGHT + 1)]
    assert [part.record.reason for part in parts[-2:]] == [None, Reason.OVERLOAD]


STEPS = st.tuples(
    st.sampled_from(["trigger", "trigger", "picture", "picture", "stop", "start"]),
    st.integers(0, 150),
    st.integers(0, 3),
)


@given(st.lists(STEPS, max_size=60))
def test_each_trigger_gets_one_command_and_a_gate_only_when_it_is_safe(steps):
    tracker = Tracker(GATES, deadline_s=0.25)
    now_s, running, parts, allowed, sent = 0, True, [], {}, []

    def send():
        for part in tracker.due(now_s):
            sent.append(part.record.id)
            if part.record.gate:
                assert running
                assert allowed[part.record.id] == part.record.gate
                earliest, latest = {1: (0, 0.25), 2: (0.5, 0.525)}[part.record.gate]
                assert earliest - 1e-9 <= now_s - part.trigger.at_s <= latest + 1e-9

    for action, wait_ms, choice in steps:
        now_s += wait_ms / 1000
        if action == "trigger":
            parts.append(tracker.add(len(parts) + 1, Trigger(now_s), 0, running=running))
        elif action == "picture" and (part := tracker.undecided(len(parts) - choice, now_s)):
            name = "ABC"[part.record.id % 3]
            allowed[part.record.id] = "ABC".index(name) + 1
            tracker.decide(part, verdict(name), now_s)
        elif action != "picture" and not (running := action == "start"):
            tracker.recheck_all(Reason.STOPPED)
        send()
    while math.isfinite(tracker.next_due_s(now_s)):
        now_s = max(now_s, tracker.next_due_s(now_s)) + 1e-6
        send()
    assert sorted(sent) == [part.record.id for part in parts]
