"""Models and recipes, and trying them on pictures."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Path, Query, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from sortline_service import workshop
from sortline_service.records import Reason
from sortline_service.shifts import Name
from sortline_service.store.history import StoredRecipe
from sortline_service.web.auth import Caller, Engineer, Operator, guarded_router
from sortline_service.web.plant import Plant, ThePlant
from sortline_service.web.schemas import Body, Box, media
from sortline_service.words import RefusedError

router = guarded_router("recipes")
_FILE_BODY: dict[str, Any] = {"requestBody": {"required": True, **media("application/octet-stream")}}
_MODEL, _GATES = "tiles.sortline@5c1d90ab", {"A": 1, "B": 2, "C": 2}
RecipeId = Annotated[str, Path(max_length=100, examples=["9f2c41d7"])]


class ModelInfo(BaseModel):
    id: str = Field(description="Its file's name, and a digest of its contents", examples=[_MODEL])
    architecture: str = Field(examples=["yolov5s-pruned"])
    parameters: int = Field(examples=[1_020_000])
    types: list[str] = Field(examples=[["A", "B", "C"]])
    picture_size: tuple[int, int] | None = Field(description="Of its training pictures", examples=[[640, 480]])


class Renaming(Body):
    name: Name = Field(examples=["Tiles A to C"])


class NewRecipe(Renaming):
    model: str = Field(max_length=300, examples=[_MODEL])
    gates: dict[str, Annotated[int, Field(ge=1, le=255, strict=True)]] = Field(
        description="By type. Types may share a gate, and one that is left out goes to recheck.", examples=[_GATES]
    )


class Recipe(BaseModel):
    id: str = Field(examples=["9f2c41d7"])
    name: str | None = Field(description="Null once it is deleted", examples=["Tiles A to C"])
    active: bool
    used_at: datetime | None = Field(description="When the line last switched to it")
    model: str = Field(examples=[_MODEL])
    thresholds: dict[str, float] = Field(examples=[{"present": 0.25, "confidence": 0.5, "certainty": 0.9}])
    gates: dict[str, int] = Field(description="By type", examples=[_GATES])
    switch: dict[str, float] | None = Field(description="In a part's recipe, as it was set", examples=[None])


class Verdict(BaseModel):
    gate: int | None = Field(description="0 is recheck", examples=[3])
    type: str | None = Field(examples=["C"])
    reason: Reason | None


class Difference(BaseModel):
    id: int = Field(description="The part's", examples=[4051])
    change: str = Field(description="Under which count it stands", examples=["other_gate"])
    before: Verdict
    now: Verdict


class Trial(BaseModel):
    pictures: int = Field(description="The sum of the other counts", examples=[200])
    same: int = Field(examples=[190])
    now_sorted: int = Field(examples=[9])
    now_recheck: int
    other_gate: int = Field(examples=[1])
    not_decided_before: int
    unreadable: int
    changed: list[Difference]


class Detected(Verdict):
    width: int = Field(examples=[640])
    height: int = Field(examples=[480])
    detections: list[Box] = Field(description="All that the line would take for a part, however faint")


def _model(plant: Plant, model: str) -> ModelInfo:
    manifest = plant.cookbook.models.manifest(model)
    facts = manifest.model_dump(include={"parameters", "types", "picture_size"})
    return ModelInfo(id=model, architecture=manifest.architecture.name, **facts)


def _recipe(plant: Plant, stored: StoredRecipe) -> Recipe:
    is_active = stored.id in (plant.cookbook.active().id, plant.line.snapshot.recipe.id)
    return Recipe(id=stored.id, name=stored.name, active=is_active, used_at=stored.used_at, **stored.facts)


async def _upload(request: Request) -> bytes:
    """Read only after the caller's role is known."""
    try:
        return await request.body()
    except ClientDisconnect as error:
        raise RefusedError("malformed") from error


@router.get("/models")
def models(plant: ThePlant) -> list[ModelInfo]:
    """The uploaded models, and those that the line has sorted with."""
    return [_model(plant, model) for model in plant.cookbook.models.readable()]


@router.post("/models", status_code=201, openapi_extra=_FILE_BODY)
async def upload_model(
    plant: ThePlant,
    caller: Engineer,
    request: Request,
    name: Annotated[str, Query(max_length=300, description="The file's name")] = "model.sortline",
) -> ModelInfo:
    """Engineer. The body is a .sortline file of up to 64 MB. It is kept only if its network runs."""
    model = await run_in_threadpool(plant.cookbook.add_model, name, await _upload(request))
    await run_in_threadpool(caller.did, "upload_model", model=model)
    return await run_in_threadpool(_model, plant, model)


@router.delete("/models/{model}", status_code=204)
def delete_model(plant: ThePlant, caller: Engineer, model: Annotated[str, Path(examples=[_MODEL])]) -> None:
    """Engineer. Only one that no recipe uses."""
    plant.cookbook.remove_model(model)
    caller.did("delete_model", model=model)


@router.get("/recipes")
def recipes(plant: ThePlant) -> list[Recipe]:
    """Those that can be chosen: the active one, and then as they were last used."""
    return [_recipe(plant, stored) for stored in plant.cookbook.recipes()]


@router.post("/recipes", status_code=201)
def save_recipe(plant: ThePlant, caller: Engineer, recipe: NewRecipe) -> Recipe:
    """Engineer. The line does not switch to it."""
    stored = plant.cookbook.save(recipe.name, recipe.model, recipe.gates)
    caller.did("save_recipe", recipe=stored.id, **recipe.model_dump())
    return _recipe(plant, stored)


@router.get("/recipes/{recipe}")
def recipe(plant: ThePlant, recipe: RecipeId) -> Recipe:
    """A recipe from the list, or the one that a part's `recipe` stands for."""
    return _recipe(plant, plant.cookbook.find(recipe))


@router.patch("/recipes/{recipe}")
def rename_recipe(plant: ThePlant, caller: Engineer, recipe: RecipeId, renaming: Renaming) -> Recipe:
    """Engineer. Only its name can change. Another model or other gates are another recipe."""
    stored = plant.cookbook.rename(recipe, renaming.name)
    caller.did("rename_recipe", recipe=recipe, name=renaming.name)
    return _recipe(plant, stored)


@router.delete("/recipes/{recipe}", status_code=204)
def delete_recipe(plant: ThePlant, caller: Engineer, recipe: RecipeId) -> None:
    """Engineer. Takes it off the list. The parts that it has decided still lead to it."""
    caller.did("delete_recipe", recipe=recipe, name=plant.cookbook.remove(recipe).name)


@router.post("/recipes/{recipe}/trial")
def try_recipe(
    plant: ThePlant, _: Operator, recipe: RecipeId, newest: Annotated[int, Query(ge=1, le=5000)] = 200
) -> Trial:
    """Operator. What it would have decided on the newest kept pictures. Nothing is changed."""
    return Trial(**plant.cookbook.trial(recipe, newest))


@router.post("/recipes/{recipe}/activate")
def activate_recipe(plant: ThePlant, caller: Operator, recipe: RecipeId) -> Recipe:
    """Operator. Switches between two parts, without stopping. Parts that are decided keep their gates."""
    return _switch(plant, caller, recipe, "activate_recipe")


@router.post("/line/roll-back")
def roll_back(plant: ThePlant, caller: Operator) -> Recipe:
    """Operator. Switches to the recipe that was used before the active one."""
    return _switch(plant, caller, plant.cookbook.previous().id, "roll_back")


def _switch(plant: Plant, caller: Caller, recipe: str, action: str) -> Recipe:
    stored = plant.cookbook.activate(recipe)
    caller.did(action, recipe=stored.id, name=stored.name)
    return _recipe(plant, stored)


@router.post("/detect", openapi_extra=_FILE_BODY)
async def detect(plant: ThePlant, _: Operator, request: Request) -> Detected:
    """Operator. The body is a picture of up to 32 MB and 50 megapixels. The active recipe decides; nothing is kept."""
    upload, running = await _upload(request), plant.line.snapshot.recipe
    model = await run_in_threadpool(plant.cookbook.model_of, running)
    size, found, (gate, reason, best) = await run_in_threadpool(
        plant.workshop.do, workshop.detect, model, running, upload
    )
    boxes = Box.all_of(found)
    return Detected(gate=gate, type=best and best.type, reason=reason, width=size[0], height=size[1], detections=boxes)
