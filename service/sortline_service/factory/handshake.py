"""The smart-camera handshake. It does no I/O, and is handed the time.

Each exchange has four steps: one side raises a bit, the other answers with its own, the first drops its
bit, and so does the other. Only a bit that is seen to rise counts, so one that was left standing
through a restart triggers nothing and starts nothing.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from sortline_service.factory.registers import REASONS, Control, Error, PackMl, Read, Status, Written
from sortline_service.line.plc import Accepted, FromLine, Halted, Result, Taken, ToLine, Triggered
from sortline_service.records import Reason

_READY_BELOW, _MOST_OPEN = 8, 64  # triggers whose result the PLC has yet to take
_MOST_WAITING = 5000  # results of a line that has another controller
_STALE_S = 2
_ORDERS = Control.START | Control.STOP | Control.LOAD_RECIPE


class Board(NamedTuple):
    """What the daemon knows of the line."""

    state: PackMl = PackMl.UNDEFINED
    running: bool = False
    alarm: bool = False
    recipe: int = 0
    types: Sequence[str] = ()
    counts: tuple[int, int, int, int] = (0, 0, 0, 0)  # triggers, sorted, recheck, lost


class Order(NamedTuple):
    number: int
    action: Literal["start", "stop", "activate_recipe"]
    recipe: int
    address: str


class Done(NamedTuple):
    number: int
    error: Error


class Handshake:
    def __init__(self, watchdog_s: float, order: Callable[[Order], None], *, controls: bool):
        self.written: Written | None = None  # None while the PLC is away
        self._watchdog_s, self._order, self._controls = watchdog_s, order, controls
        self._line: Callable[[ToLine], None] | None = None
        self._board, self._board_s, self._boards = Board(), -math.inf, 0
        self._alive_s, self._address = -math.inf, ""
        self._results: deque[Result] = deque()
        self._answered = Status(0)  # the bits that stand until the PLC drops its own
        self._error = Error.NONE
        self._triggers = self._skipped = self._undecided = self._acquisition = self._orders = 0

    def attach(self, line: Callable[[ToLine], None] | None) -> None:
        """The line has come or gone. Either way it has given up the parts in flight."""
        self._line, self._undecided, self._skipped = line, 0, 0
        self._results.clear()
        self._answered &= ~Status.VALID
        if self._holds(Control.TRIGGER) and Status.TRIGGER_ACK not in self._answered:
            self._refuse_trigger()

    def watch(self, now_s: float) -> None:
        if self.written and now_s - self._alive_s > self._watchdog_s:
            self.written, self._answered = None, Status(0)
            self.attach(None)

    def write(self, written: Written, address: str, now_s: float) -> None:
        if written != self.written:
            self._alive_s, self._address = now_s, address
        before, self.written = self.written, written
        rising = written.control & ~before.control if before else written.control & Control.STOP
        if Control.CLEAR_ERROR in rising:
            self._error = Error.NONE
        if Control.RESULT_ACK in rising and Status.VALID in self._answered:
            self._take(missed=Control.MISSED in written.control)
        if Control.TRIGGER not in written.control:
            self._answered &= ~Status.TRIGGER_ACK
        elif Control.TRIGGER in rising and self._line and self._open() < _MOST_OPEN:
            self._triggers, self._undecided = self._triggers + 1, self._undecided + 1
            self._line(Triggered(self._triggers, now_s, written.encoder_count, self._skipped))
            self._skipped = 0
        elif Control.TRIGGER in rising or not before:
            self._refuse_trigger()
        if rising & _ORDERS or not written.control & _ORDERS:
            self._answered &= ~Status.ORDER_DONE
        self._give_order(rising, written)

    def read(self, now_s: float) -> Read:
        """A result becomes valid by being read, so that until then a Stop can still take its gate away."""
        if self._controls and self._holds(Control.STOP):
            self._call_off()
        if self._results and self.written and not self._holds(Control.RESULT_ACK):
            self._answered |= Status.VALID
        board = self._board if now_s - self._board_s < _STALE_S else Board(types=self._board.types)
        is_ready = self.written and (not self._controls or (self._line and self._open() < _READY_BELOW))
        status = self._answered | Status.READY * bool(is_ready) | Status.RUNNING * board.running
        shown = self._results[0] if Status.VALID in status else Result(0, None, 0, None, 0)
        return Read(
            status | Status.ALARM * board.alarm,
            self._boards % 2**16,
            board.state,
            self._error,
            board.recipe,
            len(self._results),
            self._acquisition,
            shown.part,
            board.types.index(shown.type) + 1 if shown.type in board.types else 0,
            shown.gate,
            REASONS[shown.reason] if shown.reason else 0,
            round(1000 * shown.score),
            *self._board.counts,
        )

    def hear(self, message: FromLine | Board | Done, now_s: float) -> None:
        if isinstance(message, Result):
            self._queue(message)
        elif isinstance(message, Accepted):
            if message.number == self._triggers and not self._skipped and self._holds(Control.TRIGGER):
                self._acquisition, self._answered = message.part, self._answered | Status.TRIGGER_ACK
        elif isinstance(message, Halted):
            self._call_off()
        elif isinstance(message, Board):
            self._board, self._board_s, self._boards = message, now_s, self._boards + 1
            if message.running and self._holds(Control.STOP) and Status.ORDER_DONE in self._answered:
                self._order(Order(0, "stop", 0, self._address))  # someone has pressed Start on the page
        else:
            self._error = message.error or self._error
            if message.number == self._orders and self._holds(_ORDERS):
                self._answered |= Status.ORDER_DONE

    def _holds(self, bits: Control) -> bool:
        return bool(self.written and self.written.control & bits)

    def _open(self) -> int:
        return self._undecided + len(self._results)

    def _refuse_trigger(self) -> None:
        """Its picture would come late, and might be of the next part."""
        self._acquisition, self._error, self._skipped = 0, Error.TRIGGER_NOT_TAKEN, self._skipped + 1
        self._answered |= Status.TRIGGER_ACK

    def _give_order(self, rising: Control, written: Written) -> None:
        action: Literal["start", "stop", "activate_recipe"]
        if Control.STOP in rising or (Control.START in rising and Control.STOP in written.control):
            action = "stop"
        elif rising & _ORDERS:
            # With both, nothing is started: it would sort by the old recipe meanwhile.
            action = "activate_recipe" if Control.LOAD_RECIPE in rising else "start"
        else:
            return
        self._orders += 1
        self._order(Order(self._orders, action, written.recipe, self._address))

    def _queue(self, result: Result) -> None:
        self._undecided = max(self._undecided - 1, 0)
        if len(self._results) >= _MOST_WAITING:
            self._error = Error.RESULTS_DROPPED
        elif self.written:
            self._results.append(result)

    def _take(self, *, missed: bool) -> None:
        self._answered &= ~Status.VALID
        self._report(self._results.popleft(), "late" if missed else "fired")

    def _call_off(self) -> None:
        for index, result in enumerate(list(self._results)):
            if result.gate and (index or Status.VALID not in self._answered):
                self._report(result, "stopped")
                self._results[index] = result._replace(gate=0, reason=Reason.STOPPED, number=None)

    def _report(self, result: Result, fate: str) -> None:
        if self._line and result.number is not None:
            self._line(Taken(result.number, fate, result.gate))
