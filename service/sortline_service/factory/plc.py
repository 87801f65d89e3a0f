"""The daemon's side of the PLC link: it keeps the Modbus server running and informed, and follows its orders."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from sortline_hardware.errors import DeviceError, InputError
from sortline_service.child import Child
from sortline_service.downtime import condition
from sortline_service.factory.handshake import Board, Done, Order
from sortline_service.factory.link import Link
from sortline_service.factory.registers import Error, PackMl
from sortline_service.line.plc import Result
from sortline_service.line.states import State
from sortline_service.link_settings import PlcSettings
from sortline_service.records import Outcome, Reason
from sortline_service.web.plant import Plant
from sortline_service.words import RefusedError

log = logging.getLogger(__name__)

_STARTING_S, _SILENT_S, _LOOK_S, _BOARD_EVERY_S = 60, 3, 0.02, 0.2
_PACKML = {"stopped": PackMl.STOPPED, "running": PackMl.EXECUTE, "dry_run": PackMl.EXECUTE, "fault": PackMl.ABORTED}
_REFUSALS = {"start": Error.START_REFUSED, "stop": Error.STOP_UNANSWERED, "activate_recipe": Error.RECIPE_REFUSED}


class Plc(Link):
    def __init__(self, plant: Plant, settings: PlcSettings, line_address: str | None):
        super().__init__(f"plc {settings.host}:{settings.port}")
        self._plant, self._settings, self._line_address = plant, settings, line_address
        self._server: Child | None = None
        # Loading a recipe takes seconds, for which a Stop must not wait.
        self._switches, self._recipes = ThreadPoolExecutor(1, "plc orders"), ThreadPoolExecutor(1, "plc recipes")
        self._counts, self._recipe = Board().counts, 0
        self._was_there = False

    def open(self) -> None:
        self.listen(self._settings.host, self._settings.port).close()  # pymodbus would keep the cause to itself
        self._server = Child("sortline_service.factory.modbus:run", self._settings, self._line_address)
        self._following: list[Future[Done]] = []
        self._seen, self._board_s = self._plant.store.news.count, 0.0
        self._hear(_STARTING_S, 0)

    def close(self) -> None:
        server, self._server = self._server, None
        if server:
            server.end()
            server.pipe.close()

    def work(self) -> None:
        assert self._server
        self._hear(_LOOK_S, self._heard_s + _SILENT_S)
        done = [one for one in self._following if one.done()]
        if done or time.monotonic() > self._board_s:  # first, so that an answer finds the state that it made
            self._board_s = time.monotonic() + _BOARD_EVERY_S
            self._server.pipe.send(self._board())
        for one in done:
            self._following.remove(one)
            self._server.pipe.send(one.result())
        if not self._line_address:
            self._seen, records = self._plant.store.news.after(self._seen)
            for record in records:
                if record.reason is not Reason.SOFTWARE_TRIGGER:
                    self._server.pipe.send(Result.of(record))

    def _hear(self, wait_s: float, give_up_s: float) -> None:
        assert self._server
        if not self._server.pipe.poll(wait_s) and time.monotonic() > give_up_s:
            raise DeviceError(f"{self.name}: its server does not answer")
        while self._server.pipe.poll():
            message, self._heard_s = self._server.pipe.recv(), time.monotonic()
            if isinstance(message, Order):
                pool = self._recipes if message.action == "activate_recipe" else self._switches
                self._following.append(pool.submit(self._follow, message))
            elif not self._line_address:  # a controller's absence has an alarm of its own
                self._was_there |= message
                self.problem = f"{self.name}: its heartbeat has stopped" if self._was_there and not message else None

    def _board(self) -> Board:
        line, alarms = self._plant.line, [alarm.code for alarm in self._plant.steward.alarms()[0]]
        with suppress(RefusedError):  # a stuck database has its alarm
            outcomes, name = (
                self._plant.store.sums(fresh=False).glance()[0].outcomes,
                self._plant.cookbook.active().name,
            )
            self._counts = outcomes.total(), outcomes[Outcome.SORTED], outcomes[Outcome.RECHECK], outcomes[Outcome.LOST]
            self._recipe = self._settings.recipes.index(name) + 1 if name in self._settings.recipes else 0
        state = _PACKML.get(condition(line.state, alarms), PackMl.SUSPENDED)
        running = line.state is State.RUNNING
        return Board(state, running, bool(alarms), self._recipe, line.snapshot.model.types, self._counts)

    def _follow(self, order: Order) -> Done:
        facts = {}
        try:
            if order.action == "activate_recipe":
                facts["name"] = self._activate(order.recipe)
            else:
                self._plant.steward.order(order.action)
        except InputError as error:
            log.warning("the PLC's order was refused: %s", error, extra={"facts": {"order": order.action}})
            return Done(order.number, _REFUSALS[order.action])
        self._plant.store.log_change("PLC", order.address, order.action, facts)
        return Done(order.number, Error.NONE)

    def _activate(self, number: int) -> str:
        name = dict(enumerate(self._settings.recipes, 1)).get(number)
        recipe = next((one for one in self._plant.cookbook.recipes() if one.name == name), None)
        if not (name and recipe):
            raise RefusedError("not_found", name or f"recipe {number}")
        if recipe.id != self._plant.cookbook.active().id:
            self._plant.cookbook.activate(recipe.id)
        return name
