import socket
import time
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sortline_hardware.controllers import Trigger
from sortline_hardware.controllers.plain import PlainController
from sortline_hardware.controllers.plain_protocol import TriggerReader
from sortline_hardware.controllers.port import Port
from sortline_hardware.controllers.settings import PlainSettings
from sortline_hardware.errors import DeviceError


@pytest.mark.parametrize(
    ("data", "numbers", "noise"),
    [
        (b"TRIG\n", [None], 0),
        (b"\r\n  TRIG \r\n\r\n", [None], 0),
        (b"TRIG\r", [None], 0),
        (b"TRIG 17\nTRIG,18\n", [17, 18], 0),
        (b"\xff\x00TRIG\n", [None], 1),
        (b"x" * 100_000 + b"\nTRIG\n", [None], 1),
        (b"NOTRIG\nTRIGGER\nTRIG x\nTRIG 1\xff2\nboot v1.2\n", [], 5),
        (b"TRIG", [], 0),
    ],
    ids=range(8),
)
def test_lines(data, numbers, noise):
    counts = Counter()
    assert [trigger.number for trigger in TriggerReader("TRIG", 0.005, counts).feed(data, 0)] == numbers
    assert counts["noise"] == noise


def test_debounce():
    counts = Counter()
    reader = TriggerReader("TRIG", 0.005, counts)
    assert [len(reader.feed(b"TRIG\n", at_s)) for at_s in (1, 1.002, 1.004, 1.006, 2)] == [1, 0, 0, 1, 1]
    assert counts["bounces"] == 2
    assert len(reader.feed(b"TRIG\nTRIG\nTRIG\n", 3, backlog=True)) == 3


@given(st.lists(st.binary(max_size=400).filter(lambda junk: b"TRIG" not in junk), max_size=10), st.data())
def test_noise_and_chunking_never_cost_a_trigger(junk, data):
    stream = b"".join(b"%s\nTRIG %d\r\n" % (noise, number) for number, noise in enumerate(junk))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(stream)))))
    reader = TriggerReader("TRIG", 0.005, Counter())
    chunks = [stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert [trigger.number for chunk in chunks for trigger in reader.feed(chunk, 0)] == list(range(len(junk)))


def read_one(controller):
    return next(triggers for _ in range(500) if (triggers := controller.read()))[0]


def test_a_round_trip_on_a_pty_and_an_unplug(board):
    with closing(
        PlainController(PlainSettings(port=str(board.port), command="G{gate};{trigger};{part}"))
    ) as controller:
        controller.open()
        board.write(b"TRIG 41\r\n")
        controller.send(7, 2, read_one(controller))
        assert board.line() == "G2;41;7"
        board.unplug()
        with pytest.raises(DeviceError, match="takes no commands"):
            controller.send(8, 2, Trigger(0))
        with pytest.raises(DeviceError):
            controller.read()


def test_a_round_trip_over_tcp():
    with socket.create_server(("127.0.0.1", 0)) as server:
        controller = PlainController(PlainSettings(port=f"socket://127.0.0.1:{server.getsockname()[1]}"))
        controller.open()
        with closing(controller):
            with server.accept()[0] as link:
                link.sendall(b"TRIG\n")
                controller.send(1, 3, read_one(controller))
                assert link.recv(100) == b"SORT 1 3\n"
            with pytest.raises(DeviceError, match="link is lost"):
                read_one(controller)


def test_triggers_that_queued_during_a_stall_all_count_and_are_dated_early(board):
    with closing(PlainController(PlainSettings(port=str(board.port)))) as controller:
        controller.open()
        written_s = time.perf_counter()
        board.write(b"TRIG\nTRIG\n")
        time.sleep(0.2)
        assert [trigger.at_s <= written_s for trigger in controller.read()] == [True, True]


def test_a_missing_or_taken_port_is_named(board):
    with pytest.raises(DeviceError, match=r"ttyNONE: cannot open the port: No such file"):
        PlainController(PlainSettings(port="/dev/ttyNONE")).open()
    with closing(PlainController(PlainSettings(port=str(board.port)))) as first:
        first.open()
        with pytest.raises(DeviceError, match="another program has it open"):
            PlainController(PlainSettings(port=str(board.port))).open()


def test_a_trigger_from_a_stall_that_began_after_an_empty_read_is_not_fresh(board, monkeypatch):
    controller, read = PlainController(PlainSettings(port=str(board.port))), Port.read

    def read_and_stall(port):
        data = read(port)
        board.write(b"TRIG\n")
        time.sleep(0.1)
        return data

    with closing(controller):
        controller.open()
        with monkeypatch.context() as patch:
            patch.setattr(Port, "read", read_and_stall)
            assert controller.read() == []
        (trigger,) = controller.read()
    assert not trigger.on_time
    assert time.perf_counter() - trigger.at_s >= 0.1
