"""The line and its parts."""

import base64
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Response

from sortline_service.config import Config
from sortline_service.line.states import State
from sortline_service.records import Outcome
from sortline_service.steward import Steward
from sortline_service.store import Store
from sortline_service.store.pictures import Pictures
from sortline_service.supervisor import Supervisor
from sortline_service.web.auth import Engineer, may_change, may_read
from sortline_service.web.schemas import (
    Alarm,
    Alarms,
    Bin,
    Counts,
    Gap,
    LastPicture,
    Part,
    Parts,
    Problem,
    Recipe,
    Status,
)

Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[int | None, Query(ge=0, lt=2**63)]
Id = Annotated[int, Path(ge=0, lt=2**63 - 1)]
_CHANGING: dict[str, Any] = {"dependencies": [Depends(may_change)], "responses": {409: {"model": Problem}}}
_MAY_BE_MISSING: dict[int | str, dict[str, Any]] = {404: {"model": Problem}}


@dataclass(frozen=True)
class Plant:
    """What the routes speak of."""

    config: Config
    line: Supervisor
    steward: Steward
    store: Store
    simulated: bool


def _router() -> APIRouter:
    return APIRouter(prefix="/api/v1", dependencies=[Depends(may_read)], responses={401: {"model": Problem}})


def _status(plant: Plant, *, engineer: bool) -> Status:
    line = plant.line
    outcomes, bins = plant.store.history().counts()
    snapshot, state, picture = line.snapshot, line.state, line.picture
    devices, routes = snapshot.devices, snapshot.recipe.gates
    if state is State.FAULT:
        devices = {role: replace(d, ok=False, problem="unknown: the line is down") for role, d in devices.items()}
    gates = sorted({0, *(gate.number for gate in plant.config.gates), *(+bins)}, key=lambda gate: (gate == 0, gate))
    active, missed = ([Alarm.model_validate(alarm) for alarm in some] for some in plant.steward.alarms())
    return Status(
        state=state,
        simulated=plant.simulated,
        signed_in=engineer,
        counts=Counts(triggers=outcomes.total(), **{outcome.value: outcomes[outcome] for outcome in Outcome}),
        bins=[Bin(gate=gate, types=[t for t in routes if routes[t] == gate], count=bins[gate]) for gate in gates],
        model=snapshot.model,
        devices=devices,
        recipe=snapshot.recipe.digest(),
        belt="unknown" if state is State.FAULT else snapshot.belt,
        alarms=active,
        missed_alarms=missed,
        picture=picture.record.id if picture else None,
        skipped_pictures=snapshot.skipped_pictures,
        dropped_pictures=line.dropped_pictures,
    )


def line_router(plant: Plant) -> APIRouter:
    router, steward = _router(), plant.steward

    @router.get("/status", tags=["line"])
    def status(engineer: Engineer) -> Status:
        """The state, the counts since the database was made, and the health of each device."""
        return _status(plant, engineer=engineer)

    @router.post("/line/start", tags=["line"], **_CHANGING)
    def start() -> Status:
        """Starts sorting. It answers once the line runs."""
        steward.order("start")
        return status(engineer=True)

    @router.post("/line/dry-run", tags=["line"], **_CHANGING)
    def dry_run() -> Status:
        """Decides and records, but fires no gate."""
        steward.order("dry_run")
        return status(engineer=True)

    @router.post("/line/stop", tags=["line"], **_CHANGING)
    def stop() -> Status:
        """Sends the parts in flight, and all later ones, to recheck. It does not stop the belt."""
        steward.order("stop")
        return status(engineer=True)

    @router.get("/alarms", tags=["alarms"])
    def alarms(limit: Limit = 100, cursor: Cursor = None) -> Alarms:
        """All alarms, the newest first."""
        steward.save_alarms()
        found = plant.store.history().alarms(limit + 1, cursor)
        items = [Alarm.model_validate(alarm) for alarm in found[:limit]]
        return Alarms(items=items, next=items[-1].id if len(found) > limit else None)

    @router.post(
        "/alarms/{alarm}/acknowledge", tags=["alarms"], dependencies=[Depends(may_change)], responses=_MAY_BE_MISSING
    )
    def acknowledge(alarm: Id) -> Status:
        """Says that someone has seen it. It stays active for as long as its cause lasts."""
        if not steward.acknowledge(alarm):
            raise HTTPException(404, f"There is no alarm {alarm}.")
        return status(engineer=True)

    return router


def records_router(plant: Plant) -> APIRouter:
    router, line, store = _router(), plant.line, plant.store

    @router.get("/parts", tags=["parts"])
    def parts(limit: Limit = 100, cursor: Cursor = None) -> Parts:
        """One item for each trigger, the newest first."""
        records = store.history().newest(limit + 1, cursor)
        items = [Part.of(record) for record in records[:limit]]
        return Parts(items=items, next=items[-1].id if len(records) > limit else None)

    @router.get("/parts/{part}/picture", tags=["parts"], response_class=Response, responses=_MAY_BE_MISSING)
    def kept_picture(part: Id) -> Response:
        """The part's picture as JPEG, if it is kept."""
        with suppress(FileNotFoundError):
            if path := Pictures(store.folder).find(part):
                return Response(path.read_bytes(), media_type="image/jpeg")
        raise HTTPException(404, f"No picture of part {part} is kept.")

    @router.get("/recipes/{recipe}", tags=["parts"], responses=_MAY_BE_MISSING)
    def recipe(recipe: str) -> Recipe:
        """The model, thresholds and gates that a part's `recipe` stands for."""
        if not (facts := store.history().recipe(recipe)):
            raise HTTPException(404, "There is no such recipe.")
        return Recipe(id=recipe, **facts)

    @router.get("/gaps", tags=["parts"])
    def gaps(limit: Limit = 100) -> list[Gap]:
        """Where a power cut or a killed daemon has interrupted the record, the newest first."""
        return [Gap.model_validate(gap) for gap in store.history().gaps(limit)]

    @router.get("/picture", tags=["parts"], responses=_MAY_BE_MISSING)
    def picture() -> LastPicture:
        """The last picture with its decision, renewed up to five times a second."""
        if not (live := line.picture):
            raise HTTPException(404, "No picture has been taken yet.")
        jpeg = base64.b64encode(live.jpeg).decode()
        return LastPicture(part=Part.of(live.record), width=live.size[0], height=live.size[1], jpeg=jpeg)

    return router
