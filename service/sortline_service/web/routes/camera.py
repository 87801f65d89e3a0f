"""Calibration in millimetres, and the commissioning picture that later ones are held against."""

import time
from datetime import datetime
from typing import Annotated

import numpy as np
from fastapi import Query, Response
from pydantic import BaseModel, Field

from sortline_hardware.pictures import decode_frame
from sortline_service.vision.calibration import Calibration, board_svg
from sortline_service.web.auth import Engineer, guarded_router
from sortline_service.web.plant import Plant, ThePlant
from sortline_service.web.schemas import Body, media
from sortline_service.words import RefusedError

router = guarded_router("set-up")
_OLDEST_VIEW_S = 120  # time to break the beam of a wired camera, and to walk back to the page


class Board(Body):
    square_mm: float = Field(10, ge=0.5, le=100, description="As measured on the print")


class Tolerance(BaseModel):
    type: str = Field(examples=["C"])
    length_mm: tuple[float, float] = Field(examples=[[38.7, 40.8]])
    width_mm: tuple[float, float] = Field(examples=[[28.9, 30.6]])


class Camera(BaseModel):
    mm_per_px: float | None = Field(description="In the middle; null until it is calibrated", examples=[0.25])
    residual_mm: float | None = Field(description="By which the board's corners miss", examples=[0.02])
    tolerances: list[Tolerance] = Field(description="Of the types that are measured, once it is calibrated")
    commissioned_at: datetime | None
    pictures_missing: int | None = Field(description="While the commissioning picture is being taken", examples=[None])


@router.get("/setup/camera")
def camera(plant: ThePlant) -> Camera:
    """The calibration and the commissioning picture."""
    calibration, lookout = plant.file.config.calibration, plant.steward.lookout
    return Camera(
        mm_per_px=calibration and calibration.mm_per_px,
        residual_mm=calibration and calibration.residual_mm,
        tolerances=_tolerances(plant, calibration) if calibration else [],
        commissioned_at=lookout.taken_at,
        pictures_missing=lookout.missing,
    )


def _tolerances(plant: Plant, calibration: Calibration) -> list[Tolerance]:
    manifest, side_mm = plant.line.snapshot.recipe.manifest, calibration.mm_per_px * max(calibration.picture_size)
    kinds = zip(manifest.types, manifest.identity.kinds if manifest.identity else [], strict=False)
    limits = {
        name: (np.transpose(kind.tolerance) * side_mm).round(1).tolist() for name, kind in kinds if kind.tolerance
    }
    return [Tolerance(type=name, length_mm=length, width_mm=width) for name, (length, width, *_) in limits.items()]


@router.get("/setup/board", response_class=Response, responses={200: media("image/svg+xml")})
def board(square_mm: Annotated[float, Query(ge=0.5, le=100)] = 10) -> Response:
    """The chessboard to print, at 100%."""
    return Response(board_svg(square_mm), media_type="image/svg+xml")


@router.post("/setup/calibration")
def calibrate(plant: ThePlant, caller: Engineer, board: Board) -> Camera:
    """Engineer, only while stopped. Finds the board in the live view, and writes the result into line.toml."""
    live = plant.line.view if time.time() - plant.line.viewed_at < _OLDEST_VIEW_S else None
    picture = np.asarray(decode_frame(live.jpeg, "live picture")) if live else None
    if not live or picture is None or not (calibration := Calibration.of(picture, live.size, board.square_mm)):
        raise RefusedError("no_board")
    with plant.file.held():
        plant.line.require_idle()
        with plant.file.changed({"calibration": calibration.model_dump(mode="json")}) as config:
            plant.line.restart(config)
    caller.did("calibrate", square_mm=board.square_mm, residual_mm=calibration.residual_mm)
    return camera(plant)


@router.post("/setup/commissioning")
def commission(plant: ThePlant, caller: Engineer) -> Camera:
    """Engineer. The next 24 parts' pictures become the one that light, focus, lens and position are held against."""
    plant.steward.lookout.commission()
    caller.did("commission")
    return camera(plant)
