"""The line at a glance."""

from collections import Counter
from dataclasses import replace
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from sortline_hardware.keeper import Health
from sortline_service.line.messages import ModelStatus
from sortline_service.line.states import State
from sortline_service.web.accounts import Account, Role
from sortline_service.web.plant import Plant
from sortline_service.web.schemas import Counts


class Bin(BaseModel):
    gate: int = Field(description="0 is recheck", examples=[3])
    types: list[str] = Field(examples=[["C"]])
    count: int = Field(examples=[118])


class Alarm(BaseModel, from_attributes=True):
    id: int
    code: str = Field(examples=["jam"])
    message: str = Field(description="What is wrong, and what to do", examples=["The light beam has been blocked…"])
    cause: str | None = Field(description="What {cause} stands for in its code's text, in /words/LANGUAGE")
    raised_at: datetime
    cleared_at: datetime | None = Field(description="Null while its cause lasts")
    acknowledged_at: datetime | None
    count: int = Field(description="How often its cause has come", examples=[1])


class Lot(BaseModel, from_attributes=True):
    id: int = Field(examples=[14])
    name: str = Field(examples=["2027-014"])
    started_at: datetime
    ended_at: datetime | None


class OpenLot(Lot):
    counts: Counts
    bins: list[Bin]


class User(BaseModel, from_attributes=True):
    name: str = Field(examples=["early shift"])
    role: Role


class Status(BaseModel):
    state: State
    simulated: bool
    signed_in: bool
    user: User | None
    counts: Counts = Field(description="Since the database was made")
    bins: list[Bin]
    gates: list[int] = Field(description="That the line has now", examples=[[1, 2, 3]])
    lot: OpenLot | None
    model: ModelStatus
    devices: dict[str, Health] = Field(examples=[{"camera": {"name": "camera 40012345", "ok": True, "counts": {}}}])
    recipe: str = Field(examples=["9f2c41d7"])
    recipe_name: str = Field(examples=["Tiles A to J"])
    belt: Literal["moving", "still", "jammed", "uncounted", "unknown"]
    alarms: list[Alarm] = Field(description="The active ones")
    missed_alarms: list[Alarm] = Field(description="Those that have cleared, and that nobody has acknowledged")
    picture: int | None = Field(description="The part in the last picture")
    skipped_pictures: int = Field(description="Pictures that were decided but never offered to the page")
    dropped_pictures: int = Field(description="Pictures that should have been kept, but came too fast for the disk")
    time_zone: str = Field(description="The factory's", examples=["Asia/Shanghai"])


def devices_of(plant: Plant) -> dict[str, Health]:
    devices = plant.line.snapshot.devices
    if plant.line.state is State.FAULT:
        devices = {role: replace(d, ok=False, problem="unknown: the line is down") for role, d in devices.items()}
    return devices | plant.steward.link_health()


def status_of(plant: Plant, account: Account | None) -> Status:
    line, config = plant.line, plant.file.config
    counts, of_lot = plant.store.sums().glance()
    snapshot, state, picture = line.snapshot, line.state, line.picture
    routes = snapshot.recipe.gates

    def bins(found: Counter[int]) -> list[Bin]:
        gates = sorted({0, *(gate.number for gate in config.gates), *(+found)}, key=lambda gate: (gate == 0, gate))
        return [Bin(gate=gate, types=[t for t in routes if routes[t] == gate], count=found[gate]) for gate in gates]

    open_lot = None
    if of_lot:
        lot, (outcomes, in_bins) = of_lot
        open_lot = OpenLot(**vars(Lot.model_validate(lot)), counts=Counts.of(outcomes), bins=bins(in_bins))
    active, missed = plant.steward.alarms()
    return Status(
        state=state,
        simulated=plant.simulated,
        signed_in=bool(account),
        user=account,
        counts=Counts.of(counts.outcomes),
        bins=bins(counts.bins),
        gates=sorted(gate.number for gate in config.gates),
        lot=open_lot,
        model=snapshot.model,
        devices=devices_of(plant),
        recipe=snapshot.recipe.id,
        recipe_name=plant.cookbook.active().name,
        belt="unknown" if state is State.FAULT else snapshot.belt,
        alarms=active,
        missed_alarms=missed,
        picture=picture and picture.record and picture.record.id,
        skipped_pictures=snapshot.skipped_pictures,
        dropped_pictures=line.dropped_pictures,
        time_zone=config.reports.zone.key,
    )
