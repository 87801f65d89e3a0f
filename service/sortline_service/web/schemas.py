"""The JSON and the parameters that several routes share."""

import base64
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, Self, TypeVar

from fastapi import Path, Query
from pydantic import BaseModel, ConfigDict, Field

from sortline_service.line.messages import LivePicture
from sortline_service.records import Outcome, Reason, Record
from sortline_service.vision import Detection
from sortline_service.vision.decoding import Doubt

LAST_ID = 2**53 - 1  # JavaScript's largest whole number
Limit = Annotated[int, Query(ge=1, le=1000)]
Cursor = Annotated[int | None, Query(ge=0, le=LAST_ID, description="The `next` of the page before")]
Id = Annotated[int, Path(ge=0, le=LAST_ID)]


def media(*types: str) -> dict[str, Any]:
    """For the OpenAPI document, where a body is not JSON."""
    return {"content": {kind: {"schema": {"type": "string", "format": "binary"}} for kind in types}}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    items: list[Item] = Field(description="The newest first")
    next: int | None = Field(description="Pass as `cursor` for older ones; null after the last")

    @classmethod
    def of(cls, found: Sequence[Any], limit: int) -> Self:
        """`found` holds one more than the limit, if there is one."""
        return cls.model_validate({"items": found[:limit], "next": found[limit - 1].id if found[limit:] else None})


class Counts(BaseModel):
    triggers: int = Field(description="The sum of the other four", examples=[1204])
    sorted: int = Field(examples=[1170])
    recheck: int = Field(examples=[31])
    lost: int = Field(examples=[0])
    in_flight: int = Field(examples=[3])

    @classmethod
    def of(cls, outcomes: Counter[str]) -> Self:
        return cls(triggers=outcomes.total(), **{outcome.value: outcomes[outcome] for outcome in Outcome})


class Extent(BaseModel, from_attributes=True):
    """The smallest rectangle around a part."""

    x: float = Field(description="Of its centre", examples=[90.2])
    y: float = Field(examples=[61.4])
    length: float = Field(examples=[39.8])
    width: float = Field(examples=[29.7])
    angle_deg: float = Field(description="Of its length, from the x axis towards the y axis", examples=[31.5])


class Box(BaseModel):
    type: str = Field(examples=["C"])
    score: float = Field(examples=[0.97])
    box: tuple[float, float, float, float] = Field(
        description="x0, y0, x1, y1 in the camera's pixels", examples=[[262.1, 150.4, 459.8, 341.0]]
    )
    confidence: float = Field(description="That a part is there", examples=[0.98])
    certainty: float = Field(description="That it is of this type", examples=[0.99])
    doubt: Doubt | None = Field(description="The identity check's", examples=[None])
    extent: Extent | None = Field(description="In the camera's pixels, if the identity check has measured it")
    extent_mm: Extent | None = Field(description="On the belt, if the camera is calibrated too")

    @classmethod
    def all_of(cls, detections: Sequence[Detection]) -> list[Self]:
        return [cls(**found._asdict()) for found in detections]


class Part(BaseModel):
    id: int = Field(description="The command's {part}", examples=[4051])
    triggered_at: datetime
    trigger_number: int | None = Field(description="The board's own, if it sends one", examples=[17])
    lot: str | None = Field(examples=["2027-014"])
    type: str | None = Field(description="For a recheck, the best guess", examples=["C"])
    score: float | None = Field(examples=[0.97])
    gate: int | None = Field(description="0 is recheck; null until decided", examples=[3])
    outcome: Outcome = Field(examples=["sorted"])
    reason: Reason | None
    detections: list[Box]
    model: str | None = Field(examples=["tiles.sortline@5c1d90ab"])
    recipe: str | None = Field(examples=["9f2c41d7"])
    planned_gate: int | None = Field(description="What the picture alone said; null if unseen", examples=[3])
    confirmed: bool = Field(description="By the bin's sensor")
    controller_boot: int | None
    picture_ms: float | None = Field(description="From the trigger to the picture", examples=[2.1])
    decided_ms: float | None = Field(description="From the trigger to the decision", examples=[6.2])
    command_ms: float | None = Field(description="From the trigger to the command", examples=[6.4])
    reported_ms: float | None = Field(description="From the trigger to a tracking controller's report")
    encoder_count: int | None = Field(description="Latched at the trigger", examples=[81250])

    @classmethod
    def of(cls, record: Record, lot: str | None) -> Self:
        when, boxes = datetime.fromtimestamp(record.triggered_at, UTC), Box.all_of(record.detections)
        return cls.model_validate(vars(record) | {"triggered_at": when, "detections": boxes, "lot": lot})


class Picture(BaseModel):
    width: int = Field(description="The camera's, which the boxes refer to", examples=[640])
    height: int = Field(examples=[480])
    jpeg: str = Field(description="In base64, and perhaps smaller than the camera's picture", examples=["/9j/4AAQ"])

    @classmethod
    def of(cls, live: LivePicture, **more: object) -> Self:
        width, height = live.size
        return cls.model_validate({"width": width, "height": height, "jpeg": base64.b64encode(live.jpeg), **more})
