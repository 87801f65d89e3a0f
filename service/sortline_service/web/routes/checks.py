"""Commissioning's live checks: the picture with its meters, the lamps, the capacity and the test fire."""

import time
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Path
from pydantic import BaseModel, Field

from sortline_service.capacity import Limit, capacity
from sortline_service.line.states import State
from sortline_service.web.auth import Engineer, guarded_router
from sortline_service.web.plant import ThePlant
from sortline_service.web.schemas import Box, Picture
from sortline_service.words import RefusedError

router = guarded_router("set-up")


class Lamps(BaseModel, from_attributes=True):
    beam: bool = Field(description="Blocked")
    drive: bool = Field(description="The drive's contact says that it is at speed")
    sensors: list[int] = Field(description="The gates whose bin sensor sees something", examples=[[]])
    speed_mm_s: float = Field(examples=[500])


class Capacity(BaseModel, from_attributes=True):
    """For evenly spaced parts, each as long as `longest_part_mm`."""

    spacing_mm: int | None = Field(
        description="Middle to middle; null unless the belt's speed is known", examples=[170]
    )
    spacing_ms: float = Field(examples=[340])
    rate_per_min: int = Field(examples=[176])
    limit: Limit = Field(description="`pc_alone` if the gates' needs are not known")
    gate: int | None = Field(description="That needs the most room", examples=[1])
    too_near: list[int] = Field(description="Gates so near the switch that they never fire", examples=[[]])


class Checks(BaseModel):
    lamps: Lamps | None = Field(description="Only a tracking controller tells them")
    capacity: Capacity


class Meters(BaseModel, from_attributes=True):
    blur_px: float | None = Field(description="The width of the strongest edges; null with none", examples=[0.9])
    blur_limit_px: float = Field(description="One pixel of the model's input", examples=[2])
    brightness: int = Field(description="Of the brightest thousandth of the picture, up to 255", examples=[170])
    least_brightness: int = Field(description="Below it, the picture is dark", examples=[60])
    clipped_share: float = Field(description="Of the pixels, at 250 or more")
    focus: Literal["sharp", "blurred", "no_edges"]
    exposure: Literal["good", "dark", "bright"]


class View(Picture):
    taken_at: datetime
    age_s: float = Field(examples=[0.1])
    detections: list[Box]
    meters: Meters


@router.get("/setup/checks")
async def checks(plant: ThePlant) -> Checks:
    """The controller's inputs, and the shortest spacing and highest rate that this line can hold."""
    snapshot = plant.line.snapshot
    inputs = None if plant.line.state is State.FAULT else snapshot.inputs
    holds = capacity(plant.file.config, snapshot.model.detecting_ms, inputs and inputs.speed_mm_s)
    return Checks(lamps=inputs, capacity=holds)


@router.get("/setup/view")
def live_view(plant: ThePlant) -> View | None:
    """The camera's picture with focus and exposure meters; null until there is one. Ask a few times a second.

    A stopped line takes pictures by itself meanwhile. A running one, or a wired camera, shows those of its parts.
    """
    plant.line.watch()
    if not (live := plant.line.view):
        return None
    when = {"taken_at": plant.line.viewed_at, "age_s": round(time.time() - plant.line.viewed_at, 1)}
    return View.of(live, detections=Box.all_of(live.detections), meters=live.meters, **when)


@router.post("/gates/{gate}/test-fire", status_code=204)
def test_fire(plant: ThePlant, caller: Engineer, gate: Annotated[int, Path(ge=1, le=255)]) -> None:
    """Engineer, only while stopped. One pulse, unless the beam has seen a part that may be at the gate."""
    if gate not in {one.number for one in plant.file.config.gates}:
        raise RefusedError("not_found", gate)
    with caller.ordering("test_fire", gate=gate):
        plant.line.test_fire(gate)
