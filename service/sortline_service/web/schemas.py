"""The API's JSON."""

from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, Field

from sortline_hardware.keeper import Health
from sortline_service.line.messages import ModelStatus
from sortline_service.line.states import State
from sortline_service.records import Outcome, Reason, Record


class Counts(BaseModel):
    triggers: int = Field(description="The sum of the other four")
    sorted: int
    recheck: int
    lost: int
    in_flight: int


class Bin(BaseModel):
    gate: int = Field(description="0 is recheck")
    types: list[str]
    count: int


class Alarm(BaseModel, from_attributes=True):
    id: int
    code: str
    message: str = Field(description="What is wrong, and what to do")
    raised_at: datetime
    cleared_at: datetime | None = Field(description="Null while its cause lasts")
    acknowledged_at: datetime | None
    count: int = Field(description="How often its cause has come")


class Alarms(BaseModel):
    items: list[Alarm]
    next: int | None = Field(description="Pass as `cursor` for older alarms; null after the last")


class Gap(BaseModel, from_attributes=True):
    """The daemon did not end in order, so parts between these two may have no row."""

    last_part: int | None
    next_part: int
    since: datetime = Field(validation_alias="from_s")
    until: datetime = Field(validation_alias="until_s")


class Recipe(BaseModel):
    id: str
    model: str
    thresholds: dict[str, float]
    gates: dict[str, int] = Field(description="By type")
    switch: dict[str, float] | None


class Status(BaseModel):
    state: State
    simulated: bool
    signed_in: bool
    counts: Counts
    bins: list[Bin]
    model: ModelStatus
    devices: dict[str, Health]
    recipe: str
    belt: str = Field(description="moving, still, jammed, uncounted or unknown")
    alarms: list[Alarm] = Field(description="The active ones")
    missed_alarms: list[Alarm] = Field(description="Those that have cleared, and that nobody has acknowledged")
    picture: int | None = Field(description="The part in the last picture")
    skipped_pictures: int = Field(description="Pictures that were decided but never offered to the page")
    dropped_pictures: int = Field(description="Pictures that should have been kept, but came too fast for the disk")


class Box(BaseModel):
    type: str
    score: float
    box: tuple[float, float, float, float] = Field(description="x0, y0, x1, y1 in the camera's pixels")
    confidence: float
    certainty: float


class Part(BaseModel):
    id: int = Field(description="The command's {part}")
    triggered_at: datetime
    trigger_number: int | None = Field(description="The board's own, if it sends one")
    type: str | None = Field(description="For a recheck, the best guess")
    score: float | None
    gate: int | None = Field(description="0 is recheck; null until decided")
    outcome: Outcome
    reason: Reason | None
    detections: list[Box]
    model: str | None
    recipe: str | None
    planned_gate: int | None = Field(description="What the picture alone said; null if it was not looked at")
    confirmed: bool = Field(description="By the bin's sensor")
    controller_boot: int | None
    picture_ms: float | None = Field(description="From the trigger to the picture")
    decided_ms: float | None = Field(description="From the trigger to the decision")
    command_ms: float | None = Field(description="From the trigger to the command")
    reported_ms: float | None = Field(description="From the trigger to a tracking controller's report")

    @classmethod
    def of(cls, record: Record) -> Self:
        when = datetime.fromtimestamp(record.triggered_at, UTC)
        boxes = [found._asdict() for found in record.detections]
        return cls.model_validate(vars(record) | {"triggered_at": when, "detections": boxes})


class Parts(BaseModel):
    items: list[Part]
    next: int | None = Field(description="Pass as `cursor` for older parts; null after the last")


class LastPicture(BaseModel):
    part: Part
    width: int
    height: int
    jpeg: str = Field(description="In base64, and perhaps smaller than the camera's picture")


class Login(BaseModel):
    token: str = Field(max_length=1000)


class Problem(BaseModel):
    detail: str
