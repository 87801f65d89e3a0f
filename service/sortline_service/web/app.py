"""Puts the routes, the page and the API reference together."""

import mimetypes
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI
from fastapi.responses import FileResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from sortline_service.line.states import State
from sortline_service.web.auth import may_read
from sortline_service.web.guard import Guard
from sortline_service.web.metrics import Metrics
from sortline_service.web.plant import Plant
from sortline_service.web.problems import RESPONSES, handle_problems
from sortline_service.web.routes import camera, checks, events, line, parts, people, recipes, reports, setup, teaching
from sortline_service.words import Language, RefusedError, catalogue

_PAGE = Path(__file__).with_name("page")
_ABOUT = """Everything that the operator page does.

A route that needs a role says so first: a viewer reads, an operator also runs the line, and an engineer may do all.
On loopback, reading needs no credential. Every error is a `Problem`."""


def make_app(plant: Plant) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="sortline",
        description=_ABOUT,
        version=version("sortline"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},  # it would send the schema to swagger.io
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        responses=RESPONSES,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.plant = plant
    app.add_middleware(Guard, loopback=plant.on_loopback)
    handle_problems(app)
    for subject in (line, events, parts, reports, recipes, teaching, setup, checks, camera, people):
        app.include_router(subject.router)
    app.include_router(people.open_router)
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may call it plain text, which no browser runs
    app.mount("/page", StaticFiles(directory=_PAGE))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    @app.get("/words/{language}", tags=["line"])
    async def words(language: Language) -> dict[str, str]:
        """The texts of reasons, alarms, problems and the page, under keys such as `reason.unsure`."""
        return catalogue(language)

    metrics = Metrics(plant)

    @app.get("/metrics", tags=["line"], dependencies=[Depends(may_read)], response_class=PlainTextResponse)
    def prometheus() -> PlainTextResponse:
        """Counters, times, devices, alarms and the disk, in Prometheus' text format."""
        return PlainTextResponse(metrics.text(), media_type="text/plain; version=0.0.4")

    @app.get("/healthz", tags=["line"])
    async def healthz() -> dict[str, str]:
        """200 when the daemon is up and the model is warm."""
        if plant.line.state is State.FAULT:
            raise RefusedError("not_ready")
        return {"status": "ok"}

    return app
