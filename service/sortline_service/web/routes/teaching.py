"""Teaching a type by feeding parts, the inbox of rechecks, the dataset and retraining."""

import tempfile
from collections import Counter
from typing import Annotated, Literal

from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from sortline_service.extras import has_extra
from sortline_service.records import Reason
from sortline_service.teaching import MOST_PICTURES, Stray, Taught
from sortline_service.web.auth import Engineer, Operator, guarded_router
from sortline_service.web.plant import Plant, ThePlant
from sortline_service.web.schemas import LAST_ID, Body, media

router = guarded_router("teaching")
_CHUNK_BYTES = 2**20


class Naming(Body):
    type: str = Field(max_length=1000, examples=["K"])
    parts: list[Annotated[int, Field(ge=0, le=LAST_ID, strict=True)]] = Field(
        max_length=MOST_PICTURES,
        description="Parts whose pictures are kept, as those of all rechecks are",
        examples=[[1, 2]],
    )

    @property
    def distinct_parts(self) -> list[int]:
        return sorted(set(self.parts))


class Feeding(Naming):
    fresh: bool = Field(False, description="Begin a model with no other types")


class NewType(Feeding):
    gate: Annotated[int, Field(ge=1, le=255, strict=True)] | None = Field(None, examples=[1])


class FedPart(BaseModel):
    id: int = Field(examples=[4051])
    box: tuple[float, float, float, float] | None = Field(examples=[[262.1, 150.4, 459.8, 341.0]])
    stray: Stray | None = Field(description="Why it is left out")


class Pair(BaseModel):
    type: str = Field(description="An older one", examples=["D"])
    new_taken_for_it: float = Field(description="The share of the new parts that may be taken for it")
    it_now_unsure: float = Field(description="The share of its own that would now go to recheck")
    it_taken_for_new: float = Field(description="The share of its own that would be taken for the new type")
    separate: bool


class Teaching(BaseModel):
    parts: list[FedPart]
    problem: Literal["too_few_parts", "same_as_type"] | None = Field(description="Why it cannot be learnt")
    cause: str | None = Field(description="For that problem's text", examples=[None])
    passed: bool = Field(description="Nine in ten of its parts are recognised, and all pairs are separate")
    recognised: float = Field(description="The share of its parts, each left out in turn", examples=[1.0])
    gauged: bool = Field(description="Its parts show a steady outline, so their measures are checked too")
    pairs: list[Pair]
    recipe: str | None = Field(None, description="The new one's id", examples=["9f2c41d7"])


class Group(BaseModel):
    parts: list[int] = Field(examples=[[4051, 4032]])
    guess: str | None = Field(description="The commonest best guess", examples=["unknown"])
    reason: Reason | None = Field(description="The commonest")


class Named(BaseModel):
    pictures: int = Field(description="That went into the dataset", examples=[12])


class Budget(Body):
    minutes: float = Field(30, ge=0.1, le=1440)


class Progress(BaseModel, from_attributes=True):
    installed: bool = Field(default_factory=lambda: has_extra("train"), description="The `train` extra")
    state: Literal["idle", "running", "done", "failed", "cancelled"]
    share: float
    remark: str = Field(description="What it does now, or why it failed", examples=[""])
    model: str | None = Field(description="Once it is done. No recipe uses it yet.", examples=[None])


def _teaching(parts: list[int], taught: Taught, recipe: str | None = None) -> Teaching:
    fed = [{"id": part, **one._asdict()} for part, one in zip(parts, taught.fed, strict=True)]
    refusal = None if taught.model else taught.refusal()
    problem = {"problem": refusal and refusal.code, "cause": refusal and refusal.cause}
    return Teaching.model_validate({"parts": fed, "recipe": recipe} | problem | taught.verdict())


def _progress(plant: Plant) -> Progress:
    return Progress.model_validate(plant.retraining.progress)


@router.post("/types/trial")
def try_type(plant: ThePlant, _: Operator, feeding: Feeding) -> Teaching:
    """Operator. Boxes the parts, marks the strays, and gives the verdict. Nothing is changed."""
    parts = feeding.distinct_parts
    return _teaching(parts, plant.classroom.try_out(feeding.type, parts, fresh=feeding.fresh))


@router.post("/types", status_code=201)
def teach_type(plant: ThePlant, caller: Operator, new: NewType) -> Teaching:
    """Operator. Learns the type, and saves a recipe like the active one with it. The line does not switch to that."""
    taught, recipe = plant.classroom.teach(new.type, new.distinct_parts, new.gate, fresh=new.fresh)
    caller.did("teach", type=taught.type, recipe=recipe.id, name=recipe.name)
    return _teaching(new.distinct_parts, taught, recipe.id)


@router.get("/inbox")
def inbox(plant: ThePlant) -> list[Group]:
    """The newest 300 unknown, unsure and misshapen parts that nobody has named, in groups that are alike."""
    return [
        Group(
            parts=[one.id for one in records],
            guess=Counter(one.type for one in records).most_common(1)[0][0],
            reason=Counter(one.reason for one in records).most_common(1)[0][0],
        )
        for records in plant.classroom.inbox()
    ]


@router.post("/labels")
def name_parts(plant: ThePlant, caller: Operator, naming: Naming) -> Named:
    """Operator. Says which of the model's types these parts are. They leave the inbox, and join the dataset."""
    count = plant.classroom.name(naming.type, naming.distinct_parts)
    caller.did("name_parts", type=naming.type, pictures=count)
    return Named(pictures=count)


@router.get("/exports/dataset", response_class=StreamingResponse, responses={200: media("application/zip")})
def export_dataset(plant: ThePlant) -> StreamingResponse:
    """LabelMe files of what was taught and named, and of up to 200 sorted parts a type with the model's own labels."""
    file = tempfile.TemporaryFile()  # noqa: SIM115  # it goes once the answer has been sent
    plant.classroom.write_dataset(file)
    file.seek(0)
    headers = {"Content-Disposition": 'attachment; filename="dataset.zip"'}
    return StreamingResponse(iter(lambda: file.read(_CHUNK_BYTES), b""), media_type="application/zip", headers=headers)


@router.get("/training")
def training(plant: ThePlant) -> Progress:
    """The last retraining since the daemon started."""
    return _progress(plant)


@router.post("/training", status_code=202)
def retrain(plant: ThePlant, caller: Engineer, budget: Budget) -> Progress:
    """Engineer. Trains a model on that dataset, beside the running line. It has only the types that are in there."""
    plant.retraining.start(budget.minutes)
    caller.did("retrain", minutes=budget.minutes)
    return _progress(plant)


@router.delete("/training")
def cancel_training(plant: ThePlant, caller: Engineer) -> Progress:
    """Engineer."""
    plant.retraining.close()
    caller.did("cancel_training")
    return _progress(plant)
