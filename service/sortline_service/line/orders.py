"""Follows the daemon's orders, on the loop's thread, and keeps the answers until they have been told."""

import math
import time
from collections import OrderedDict, deque
from collections.abc import Callable

from sortline_hardware.controllers import Controller, TestFired
from sortline_service.config import Config
from sortline_service.line.messages import Answer, Order
from sortline_service.line.sorter import Sorter
from sortline_service.line.states import Event, State
from sortline_service.words import RefusedError

_PARTING_S = 0.8  # for a tracking controller to say what became of the parts in flight
_WATCHED_S = 2
_REMEMBERED = 64
_TEST_REFUSALS = {"busy": "gate_busy", "close": "belt_not_clear", "no_command": "no_test_command"}


class Orders:
    def __init__(self, config: Config, sorter: Sorter, controller: Controller, answered: Callable[[], None]):
        self.answers: OrderedDict[int, Answer] = OrderedDict()
        self.exit_s = math.inf
        self.software_triggers: deque[Order] = deque(maxlen=_REMEMBERED)  # for the controller's thread to number
        self._config, self._sorter, self._controller, self._answered = config, sorter, controller, answered
        self._watched_s = 0.0
        self._tests: dict[int, Order] = {}

    @property
    def is_watched(self) -> bool:
        """Someone has the live view open."""
        return time.perf_counter() < self._watched_s

    def follow(self, order: Order) -> None:
        if order.action == "watch":
            self._watched_s = time.perf_counter() + _WATCHED_S
        elif order.action == "trigger":
            self._trigger(order)
        elif order.action == "test_fire":
            self._test_fire(order)
        else:
            if order.action == "exit":
                self.exit_s = min(self.exit_s, time.perf_counter() + _PARTING_S)
            self._sorter.on_event(Event(order.action) if self.exit_s == math.inf else Event.STOP)
            self.answer(order, None)

    def answer(self, order: Order, answer: Answer) -> None:
        self.answers[order.number] = answer
        if len(self.answers) > _REMEMBERED:
            self.answers.popitem(last=False)
        self._answered()

    def on_test_fired(self, news: TestFired) -> None:
        if order := self._tests.pop(news.gate, None):
            self.answer(order, None if news.fate == "fired" else RefusedError(_TEST_REFUSALS.get(news.fate, "no_link")))

    def _trigger(self, order: Order) -> None:
        if self._config.camera.trigger == "hardware":
            self.answer(order, RefusedError("camera_is_wired"))
        else:
            self.software_triggers.append(order)

    def _test_fire(self, order: Order) -> None:
        if self._sorter.state is not State.STOPPED:
            self.answer(order, RefusedError("not_stopped"))
        elif self._config.controller.kind == "plc":
            self.answer(order, RefusedError("plc_has_the_gates"))
        elif self._config.controller.kind == "tracking" and not self._controller.inputs:
            self.answer(order, RefusedError("old_firmware"))
        elif not order.is_overdue:
            self._tests[order.gate] = order
            self._controller.test_fire(order.gate)
