"""The firmware's logic on the simulated belt, with a PC whose every line the test writes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sortline_firmware.controller import MOST_PARTS, Controller
from sortline_firmware.wire import MASK, Reader, diff, encode
from sortline_hardware.controllers.settings import GateSettings, TrackingSettings
from sortline_hardware.controllers.tracking_setup import setup_lines
from sortline_hardware.simulator.belt import Belt, Load

BOOT = 77
GATE = {"number": 1, "distance_mm": 500, "width_mm": 20, "actuator_ms": 10, "pulse_ms": 20, "retract_ms": 20}


class Bench:
    """Steps are a millisecond, and the belt moves a millimetre in each."""

    def __init__(self, *, encoder=True, **gate):
        gates = [GateSettings.model_construct(**GATE | gate)]
        self.belt = Belt(gates, 2, lambda _: None)
        self.belt.speed_mm_s, self.belt.tick_offset_us = 1000, MASK - 400_000
        self.controller = Controller(self.belt, BOOT)
        self.said, self.on_ms, self.running, self._sequence = [], 0, 1, 0
        belt = {"counts_per_mm": 2} if encoder else {"speed_mm_s": 1000}
        for line in setup_lines(TrackingSettings(port="-", acceleration_mm_s2=0, watchdog_ms=300, **belt), gates)[1]:
            self.tell(*line)

    def line(self, word, *fields):
        self._sequence += 1
        return encode(word, BOOT, self._sequence, self.belt.ticks_us(), *fields)

    def tell(self, *fields):
        self.belt.to_controller += self.line(*fields)

    def put(self, *fronts_mm, length_mm=30):
        loads = [Load([], length_mm) for _ in fronts_mm]
        for load, front_mm in zip(loads, fronts_mm, strict=True):
            self.belt.put(load, front_mm)
        return loads

    def run(self, milliseconds, gate=1):
        """It names this gate for each trigger, unless that is None."""
        for _ in range(milliseconds):
            if self.running is not None and not self.belt.time_us % 100_000:
                self.tell("PING", self.running)
            self.belt.advance(1000)
            self.controller.step()
            self.on_ms += bool(self.belt.outputs)
            said, self.belt.from_controller = Reader().feed(self.belt.from_controller), b""
            self.said += said
            for word, _, _, _, number, *_ in said:
                if word == "TRIG" and gate is not None:
                    self.tell("SORT", number, gate, 0)

    def fates(self):
        return {line[4]: line[-1] for line in self.said if line[0] == "DONE"}

    def belt_state(self):
        return [line[6] for line in self.said if line[0] == "BEAT"][-1]


@pytest.mark.parametrize("encoder", [True, False])
def test_the_gate_acts_as_the_parts_middle_arrives(encoder):
    bench = Bench(encoder=encoder)
    (load,) = bench.put(100)
    bench.run(602)
    assert not bench.on_ms
    bench.run(6)
    assert bench.on_ms
    bench.run(500)
    assert (load.bin, bench.on_ms, bench.fates()) == (1, 20, {1: "fired"})


@pytest.mark.parametrize(("gap_mm", "fates"), [(8, ["close", "close"]), (35, ["close", "fired"]), (50, ["fired"] * 2)])
def test_no_gate_fires_where_it_could_touch_a_neighbour(gap_mm, fates):
    bench = Bench()
    loads = bench.put(100, 130 + gap_mm)
    bench.run(1200)
    assert list(bench.fates().values()) == fates
    assert [load.bin for load in loads] == [int(fate == "fired") for fate in fates]


def test_a_flicker_is_no_trigger_but_keeps_the_gate_away():
    bench = Bench()
    bench.put(100)
    bench.put(150, length_mm=2)
    bench.run(1000)
    assert bench.fates() == {1: "close"}


def test_a_gate_that_is_still_retracting_does_not_fire():
    bench = Bench(retract_ms=1000)
    bench.belt.speed_mm_s, bench.belt.is_at_speed = 100, False
    bench.put(30, 230)
    bench.run(5460)
    bench.belt.speed_mm_s = 1000  # far beyond the stated acceleration
    bench.run(500)
    assert bench.fates() == {1: "fired", 2: "busy"}


def test_a_long_beam_break_is_a_jam():
    bench = Bench()
    bench.put(100, length_mm=300)
    bench.run(350)
    assert bench.belt_state() == "jammed"
    bench.run(600)
    assert (bench.fates(), bench.belt_state(), bench.on_ms) == ({1: "blocked"}, "moving", 0)


@pytest.mark.parametrize(("encoder", "fate"), [(True, "fired"), (False, "belt")])
def test_a_belt_that_stops_and_rolls_back(encoder, fate):
    bench = Bench(encoder=encoder)
    first, second = bench.put(100, 300)
    for speed_mm_s, milliseconds in ((1000, 350), (0, 2000), (-500, 200), (400, 2500)):
        bench.belt.speed_mm_s, bench.belt.is_at_speed = speed_mm_s, speed_mm_s > 0
        bench.run(milliseconds)
    assert (bench.fates()[1], first.bin, second.bin) == (fate, int(encoder), 0)
    assert not encoder or bench.fates() == {1: "fired", 2: "belt"}  # the second has passed the beam thrice


@pytest.mark.parametrize("contact_is_wired", [True, False])
def test_an_encoder_that_stops_counting_calls_all_parts_off(contact_is_wired):
    bench = Bench()
    bench.belt.is_at_speed = contact_is_wired
    bench.put(100, 300)
    bench.run(200)
    counted = bench.belt.count
    bench.belt.count = lambda: 400
    bench.run(250)
    assert bench.belt_state() == "uncounted"
    bench.belt.count = lambda: counted() - 500
    bench.run(1000)
    assert (bench.fates(), bench.on_ms) == ({1: "belt", 2: "belt"}, 0)


@pytest.mark.parametrize("contact_is_wired", [True, False])
def test_an_encoder_that_is_wired_backwards_shows(contact_is_wired):
    bench = Bench()
    bench.belt.is_at_speed, bench.belt.count = contact_is_wired, lambda: -2 * int(bench.belt.position_mm)
    bench.run(2000)
    assert bench.belt_state() == "uncounted"


@pytest.mark.parametrize(("running", "fate"), [(0, "stopped"), (None, "link")])
def test_a_stop_or_a_silent_pc_calls_the_parts_in_flight_off(running, fate):
    bench = Bench()
    bench.put(100)
    bench.run(150)
    bench.running, held_up = running, bench.line("PING", 1)
    bench.run(400)
    bench.belt.to_controller += held_up
    bench.put(600)
    bench.run(1000)
    bench.running = 0
    bench.run(200)
    assert (bench.fates(), bench.on_ms) == ({1: fate, 2: fate}, 0)


def test_a_late_answer_or_a_picture_from_after_the_next_trigger_fires_nothing():
    bench = Bench()
    bench.put(100, 300, 500)
    bench.run(630, gate=None)
    bench.tell("SORT", 1, 1, 0)
    bench.tell("SORT", 2, 1, 201_000)
    bench.run(11_000, gate=None)
    assert (bench.fates(), bench.on_ms) == ({1: "late", 2: "picture", 3: "late"}, 0)


def test_no_setting_keeps_an_output_on_beyond_two_seconds():
    bench = Bench(pulse_ms=9000, distance_mm=10_000)
    bench.put(500)
    bench.run(13_000)
    assert bench.on_ms == 2000


@pytest.mark.parametrize(("without_air", "fate"), [(set(), "confirmed"), ({1}, "unconfirmed")])
def test_the_bin_sensor(without_air, fate):
    bench = Bench(confirm_ms=100)
    bench.belt.without_air = without_air
    bench.put(100)
    bench.run(800)
    assert bench.fates() == {1: fate}


def test_every_fate_is_kept_until_it_is_acknowledged_even_past_the_tables_end():
    bench = Bench()
    bench.running = None
    bench.put(*range(100, 100 + 40 * (MOST_PARTS + 44), 40), length_mm=20)
    bench.run(13_000)
    bench.running, told = 1, set()
    for _ in range(100):
        bench.said.clear()
        bench.run(30)
        for line in bench.said:
            if line[0] == "DONE":
                told.update(range(line[4], line[5] + 1))
                bench.tell("ACK", line[5])
    assert told == set(range(1, MOST_PARTS + 45))
    assert bench.fates() == {}


NUMBERS = st.integers(0, MASK)


@given(NUMBERS, st.integers(-(2**29), 2**29 - 1))
def test_differences_hold_across_the_wrap(start, step):
    assert diff((start + step) & MASK, start) == step


@given(st.lists(NUMBERS, min_size=6, max_size=6), st.data())
def test_a_damaged_line_is_never_taken_for_another_and_spoils_no_later_one(fields, data):
    line = encode("SORT", *fields)
    at = data.draw(st.integers(0, len(line) - 2))
    stream = line[:at] + data.draw(st.binary(max_size=300)) + line[at + 1 :] + line.replace(b"\n", b"\r\n")
    cut, reader = data.draw(st.integers(0, len(stream))), Reader()
    heard = reader.feed(stream[:cut]) + reader.feed(stream[cut:])
    assert heard in ([["SORT", *fields]], [["SORT", *fields]] * 2)


@pytest.mark.parametrize("fields", [("SORT", 1, 2, 3, 4), ("SORT", 1, 2, 3, 4, "x", 6), ("FIRE", 1, 2, 3), ("磁",)])
def test_a_sound_line_of_the_wrong_shape_is_skipped(fields):
    assert Reader().feed(encode(*fields)) == []


def test_a_test_fire_needs_a_stopped_line_and_a_clear_gate():
    bench = Bench()
    (load,) = bench.put(100)

    def fire_after(milliseconds):
        bench.run(milliseconds, gate=0)
        bench.tell("FIRE", 1)
        bench.run(1)
        return [line[5] for line in bench.said if line[0] == "FIRED"][-1]

    assert fire_after(50) == "refused"
    bench.running = 0
    assert [fire_after(wait_ms) for wait_ms in (510, 60, 100, 10)] == ["close", "close", "fired", "busy"]
    bench.run(500)
    assert (bench.on_ms, load.bin) == (20, 0)


@pytest.mark.parametrize("encoder", [True, False])
def test_a_part_that_stands_at_the_gate_is_remembered_through_new_settings(encoder):
    bench, belt = Bench(encoder=encoder), {"counts_per_mm": 2} if encoder else {"speed_mm_s": 1000}
    bench.running = 0
    (load,) = bench.put(100)
    bench.run(615, gate=0)
    bench.belt.speed_mm_s, bench.belt.is_at_speed = 0, False
    for line in setup_lines(TrackingSettings(port="-", **belt), [GateSettings(**GATE | {"pulse_ms": 30})])[1]:
        bench.tell(*line)
    for speed_mm_s in (0, 1000):
        bench.belt.speed_mm_s, bench.belt.is_at_speed = speed_mm_s, bool(speed_mm_s)
        bench.run(1500)
        bench.tell("FIRE", 1)
    bench.run(100)
    assert ([line[5] for line in bench.said if line[0] == "FIRED"], load.bin) == (["close", "fired"], 0)
