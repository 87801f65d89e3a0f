"""Runs the firmware's main.py under MicroPython on a PC, with a stand-in for `machine` and a clock near its wrap.

Its argument is the firmware's folder. The belt starts a second later. The outputs are logged on standard error.
"""

import sys
import time

SPEED_MM_S, COUNTS_PER_MM = 200, 2
FIRST_MM, PITCH_MM, LENGTH_MM, PARTS = 100, 100, 42, 5
WRAP_AT_MM = 330  # while several parts are in flight
BACKWARDS = 30  # counts, before the start, so that the count wraps too


class Belt:
    """Also stands in for the `time` module."""

    started_us = time.ticks_us() + 1_000_000 if sys.implementation.name == "micropython" else 0
    count = 0
    on_edge = None

    def mm(self):
        return max(time.ticks_us() - self.started_us, 0) * SPEED_MM_S / 1e6

    def ticks_us(self):
        return (time.ticks_us() - self.started_us - WRAP_AT_MM * 1_000_000 // SPEED_MM_S) % (1 << 30)

    def sleep(self, _):
        self.turn_to(-BACKWARDS)

    def turn_to(self, count):
        while self.count != count:
            step = 1 if count > self.count else -1
            self.count += step
            self.forward = step > 0
            self.on_edge(None)


belt = Belt()


class Pin:
    IN = OUT = PULL_UP = IRQ_RISING = IRQ_FALLING = 0

    def __init__(self, number, *_, value=0):
        self.number, self.level = number, value

    def irq(self, handler, *_, hard):
        belt.on_edge = handler

    def value(self, level=None):
        if level is not None and level != self.level:
            self.level = level
            print(self.number, int(level), belt.mm(), belt.ticks_us(), file=sys.stderr)
        if self.number < 2:
            return (belt.count + (self.number and belt.forward)) % 2
        if self.number == 2:
            part, along_mm = divmod(belt.mm() - FIRST_MM, PITCH_MM)
            return 0 <= part < PARTS and along_mm < LENGTH_MM
        return self.number != 3 or not belt.mm()


class WDT:
    def __init__(self, timeout):
        pass

    def feed(self):
        time.sleep_us(300)
        belt.turn_to(int(belt.mm() * COUNTS_PER_MM) - BACKWARDS)


class Machine:
    Pin, WDT = Pin, WDT


if __name__ == "__main__":
    sys.modules["machine"], sys.modules["time"] = Machine, belt
    sys.path.insert(0, sys.argv[1])
    __import__("main")
