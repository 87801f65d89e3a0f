"""Running the line: its state, belt, alarms and lots."""

import time
from datetime import datetime
from typing import Annotated, Literal

from anyio import CapacityLimiter, to_thread
from fastapi import Query
from pydantic import BaseModel, Field

from sortline_service.line.states import State
from sortline_service.records import Outcome
from sortline_service.shifts import Name
from sortline_service.store.search import Filter
from sortline_service.web.auth import Anyone, Caller, Operator, guarded_router
from sortline_service.web.plant import Plant, ThePlant
from sortline_service.web.schemas import Body, Cursor, Id, Limit, Page, Part
from sortline_service.web.status import Alarm, Lot, Status, status_of
from sortline_service.words import RefusedError

router = guarded_router("line")
_DECISION_S = 3
_MOST_A_MINUTE = 200_000


class Rider(BaseModel, from_attributes=True):
    part: int = Field(examples=[4051])
    type: str | None = Field(examples=["C"])
    gate: int | None = Field(description="0 is recheck; null until decided", examples=[3])
    place: float = Field(examples=[0.31])


class Belt(BaseModel, from_attributes=True):
    """Places run from 0 at the switch to 1 at the belt's end."""

    to_scale: bool = Field(description="Only a tracking controller knows the way; otherwise time stands for it")
    speed: float = Field(description="Places a second", examples=[0.34])
    gates: dict[int, float] = Field(description="Each one's place, by number", examples=[{"1": 0.43}])
    riders: list[Rider] = Field(description="The newest hundred at most")


class Minute(BaseModel):
    start: datetime
    triggers: int = Field(examples=[120])
    recheck: int = Field(examples=[2])
    rate_per_min: float = Field(description="The triggers; for the last minute, those of the last 60 s", examples=[120])


class NewLot(Body):
    name: Name = Field(examples=["2027-014"])


@router.get("/status")
def status(plant: ThePlant, account: Anyone) -> Status:
    """The state, the counts, the open lot, the alarms, and the health of each device."""
    return status_of(plant, account)


def _order(plant: Plant, caller: Caller, action: Literal["start", "dry_run", "stop"]) -> Status:
    with caller.ordering(action):
        plant.steward.order(action)
    return status_of(plant, caller.account)


@router.post("/line/start")
def start(plant: ThePlant, caller: Operator) -> Status:
    """Operator. Starts sorting, and answers once the line runs."""
    return _order(plant, caller, "start")


@router.post("/line/dry-run")
def dry_run(plant: ThePlant, caller: Operator) -> Status:
    """Operator. Decides and records, but fires no gate."""
    return _order(plant, caller, "dry_run")


@router.post("/line/stop")
async def stop(plant: ThePlant, caller: Operator) -> Status:
    """Operator. Sends the parts in flight, and all later ones, to recheck. It does not stop the belt."""
    # Not on the usual threads, which may all be waiting for a stalled disk.
    return await to_thread.run_sync(_order, plant, caller, "stop", limiter=CapacityLimiter(1))


@router.post("/line/trigger")
def software_trigger(plant: ThePlant, caller: Operator) -> Part:
    """Operator. Takes a picture now, decides and records it, also while stopped.

    No gate fires, since the controller knows of no part. `planned_gate` says where it would have gone.
    """
    part, give_up_s = plant.line.trigger(), time.monotonic() + _DECISION_S
    caller.did("software_trigger", part=part)
    while time.monotonic() < give_up_s:
        if (found := plant.store.search().these([part])) and found[0][0].outcome is not Outcome.IN_FLIGHT:
            return Part.of(*found[0])
        time.sleep(0.005)
    raise RefusedError("no_answer")


@router.get("/belt")
async def belt(plant: ThePlant) -> Belt:
    """The gates, and the parts that ride towards them. It is renewed five times a second."""
    view = plant.line.snapshot.belt_view
    return Belt.model_validate(view._replace(riders=[], speed=0) if plant.line.state is State.FAULT else view)


@router.get("/trend")
def trend(plant: ThePlant, minutes: Annotated[int, Query(ge=1, le=1440)] = 60) -> list[Minute]:
    """The last minutes, the oldest first. The last one is still going on."""
    last = int(time.time() // 60)
    found = plant.store.sums().minutes(last - minutes + 1, last)
    counts = {minute: found.get(minute, (0, 0)) for minute in range(last - minutes + 1, last + 1)}
    rates = {last: plant.store.search().count(Filter(from_s=time.time() - 60), _MOST_A_MINUTE)}
    return [
        Minute(start=60 * minute, triggers=triggers, recheck=recheck, rate_per_min=rates.get(minute, triggers))
        for minute, (triggers, recheck) in counts.items()
    ]


@router.get("/alarms")
def alarms(plant: ThePlant, limit: Limit = 100, cursor: Cursor = None) -> Page[Alarm]:
    """All alarms, past and present."""
    plant.steward.save_alarms()
    return Page[Alarm].of(plant.store.history().alarms(limit + 1, cursor), limit)


@router.post("/alarms/{alarm}/acknowledge")
def acknowledge(plant: ThePlant, caller: Operator, alarm: Id) -> Status:
    """Operator. Says that someone has seen it. It stays active for as long as its cause lasts."""
    if not plant.steward.acknowledge(alarm):
        raise RefusedError("not_found", alarm)
    caller.did("acknowledge", alarm=alarm)
    return status_of(plant, caller.account)


@router.get("/lots")
def lots(plant: ThePlant, limit: Limit = 100, cursor: Cursor = None) -> Page[Lot]:
    """All lots. Their counts are in the report by lot."""
    return Page[Lot].of(plant.store.sums().lots(limit + 1, cursor), limit)


@router.post("/lots")
def begin_lot(plant: ThePlant, caller: Operator, lot: NewLot) -> Status:
    """Operator. Ends the open lot, and begins this one with the next trigger."""
    plant.store.change_lot(lot.name)
    caller.did("begin_lot", name=lot.name)
    return status_of(plant, caller.account)


@router.post("/lots/end")
def end_lot(plant: ThePlant, caller: Operator) -> Status:
    """Operator. Ends the open lot, if there is one. Later parts belong to none."""
    if of_lot := plant.store.sums().glance()[1]:
        plant.store.change_lot(None)
        caller.did("end_lot", name=of_lot[0].name)
    return status_of(plant, caller.account)
