from hypothesis import given
from hypothesis import strategies as st

from sortline_service.factory.handshake import Handshake
from sortline_service.factory.registers import REASONS, Control, Status, Written
from sortline_service.line.plc import Accepted, Halted, Result, Taken, Triggered
from sortline_service.records import Reason


def test_every_reason_has_a_number_of_its_own():
    assert len({REASONS[reason] for reason in Reason}) == len(Reason)


@given(st.lists(st.sampled_from(["trigger", "ack", "read", "read", "accept", "decide", "halt"]), max_size=200))
def test_in_any_order_an_id_is_its_triggers_and_only_a_result_that_was_read_counts_as_fired(steps):
    told, control = [], Control(0)
    handshake = Handshake(10, [].append, controls=True)
    handshake.write(Written(control, 0, 0, 0), "", 0)
    handshake.attach(told.append)
    accepted, decided, rises, gates_read = 0, 0, 0, {}
    for step in steps:
        triggers = sum(isinstance(one, Triggered) for one in told)
        if step in ("trigger", "ack"):
            control ^= Control.TRIGGER if step == "trigger" else Control.RESULT_ACK
            rises += step == "trigger" and Control.TRIGGER in control
            handshake.write(Written(control, 0, 0, 0), "", 0)
        elif step == "accept" and accepted < triggers:
            accepted += 1
            handshake.hear(Accepted(accepted, 100 + accepted), 0)
        elif step == "decide" and decided < accepted:
            decided += 1
            handshake.hear(Result(100 + decided, "A", 3, Reason.IDENTIFIED, 1, decided), 0)
        elif step == "halt":
            handshake.hear(Halted(), 0)
        elif step == "read":
            seen = handshake.read(0)
            assert Status.TRIGGER_ACK not in seen.status or seen.acquisition == 100 + rises
            if Status.VALID in seen.status:
                assert gates_read.setdefault(seen.part - 100, seen.gate) == seen.gate
    fates = [one for one in told if isinstance(one, Taken)]
    assert len({one.number for one in fates}) == len(fates)
    assert all(gates_read.get(one.number, 0) == (3 if one.fate == "fired" else 0) for one in fates)
    assert list(gates_read) == list(range(1, len(gates_read) + 1))
