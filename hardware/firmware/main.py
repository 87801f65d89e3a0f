"""The tracking controller on a Raspberry Pi Pico. docs/controller.md has the wiring."""

import os
import select
import sys
import time

import micropython
from machine import WDT, Pin

from sortline_firmware.controller import Controller
from sortline_firmware.wire import MASK

# GPIO numbers. For more than ten gates, move pins from the end of SENSORS to GATES.
ENCODER_A, ENCODER_B, BEAM, AT_SPEED, CAMERA = 0, 1, 2, 3, 4
GATES = (6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
SENSORS = (16, 17, 18, 19, 20, 21, 22, 26, 27, 28)

_MOST_UNSENT = 2000
_PIECE = 16  # bytes a step, in each direction, so that the loop keeps its pace


class Pico:
    """Each input's optocoupler pulls its pin low when the signal is on."""

    gates, sensors = len(GATES), len(SENSORS)

    def __init__(self) -> None:
        self._gates = [Pin(number, Pin.OUT, value=0) for number in GATES]
        self._camera = Pin(CAMERA, Pin.OUT, value=0)
        inputs = [Pin(number, Pin.IN, Pin.PULL_UP) for number in (ENCODER_A, ENCODER_B, BEAM, AT_SPEED) + SENSORS]
        self._a, self._b, self._beam, self._at_speed = inputs[:4]
        self._sensors = inputs[4:]
        self._count, self._level = 0, self._a.value()
        self._a.irq(self._on_edge, Pin.IRQ_RISING | Pin.IRQ_FALLING, hard=True)
        self._unsent = b""
        self._readable, self._writable = select.poll(), select.poll()
        self._readable.register(sys.stdin, select.POLLIN)
        self._writable.register(sys.stdout, select.POLLOUT)

    def _on_edge(self, _: object) -> None:
        """An interrupt may not allocate, so the count never leaves the small integers, even for a moment."""
        level = self._a.value()
        if level != self._level:
            self._level = level
            if level != self._b.value():
                self._count = 0 if self._count == MASK else self._count + 1
            else:
                self._count = (self._count - 1) & MASK

    def ticks_us(self) -> int:
        ticks: int = time.ticks_us()  # type: ignore[attr-defined]
        return ticks

    def count(self) -> int:
        return self._count

    def beam(self) -> bool:
        return bool(self._beam.value())  # the switch is on while it sees light, so a cut wire reads as a jam

    def at_speed(self) -> bool:
        return not self._at_speed.value()

    def sensor(self, gate: int) -> bool:
        return gate <= self.sensors and not self._sensors[gate - 1].value()

    def set_gate(self, gate: int, on: bool) -> None:
        self._gates[gate - 1].value(on)

    def set_camera(self, on: bool) -> None:
        self._camera.value(on)

    def read(self) -> bytes:
        data = b""
        while len(data) < _PIECE and self._readable.poll(0):
            data += sys.stdin.buffer.read(1)
        return data

    def write(self, line: bytes) -> None:
        if len(self._unsent) < _MOST_UNSENT:
            self._unsent += line

    def flush(self) -> None:
        """Over USB, a write that does not fit waits for half a second, and `poll` vouches for one byte."""
        sent = 0
        while sent < min(len(self._unsent), _PIECE) and self._writable.poll(0):
            sys.stdout.buffer.write(self._unsent[sent : sent + 1])
            sent += 1
        if sent:
            self._unsent = self._unsent[sent:]


def main() -> None:
    pico = Pico()
    time.sleep(1)  # the time in which Ctrl-C still reaches the prompt, for an update
    micropython.kbd_intr(-1)
    controller = Controller(pico, int.from_bytes(os.urandom(4), "big") & MASK)
    watchdog = WDT(timeout=1000)
    try:
        while True:
            controller.step()
            pico.flush()
            watchdog.feed()
    finally:  # the watchdog then restarts the board
        for gate in range(1, pico.gates + 1):
            pico.set_gate(gate, False)


main()
