"""Puts the routes, the page and the API reference together."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline

from sortline_hardware.errors import InputError
from sortline_service.line.states import State
from sortline_service.supervisor import LineUnavailableError
from sortline_service.web import auth
from sortline_service.web.access import Access, TooManyTriesError
from sortline_service.web.guard import Guard
from sortline_service.web.routes import Plant, line_router, records_router
from sortline_service.web.schemas import Problem

_PAGE = Path(__file__).with_name("page")


def make_app(plant: Plant, access: Access, *, loopback: bool) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="sortline",
        version=version("sortline"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},  # it would send the schema to swagger.io
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
        responses={422: {"model": Problem}},
    )
    app.state.access, app.state.loopback = access, loopback
    app.add_middleware(Guard, loopback=loopback)
    app.include_router(line_router(plant))
    app.include_router(records_router(plant))
    app.include_router(auth.router)
    app.mount("/page", StaticFiles(directory=_PAGE))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_PAGE / "index.html")

    @app.get("/healthz", tags=["line"], responses={503: {"model": Problem}})
    async def healthz() -> dict[str, str]:
        """200 when the daemon is up and the model is warm."""
        if plant.line.state is State.FAULT:
            raise HTTPException(503, "The line process is not answering.")
        return {"status": "ok"}

    @app.exception_handler(LineUnavailableError)
    async def unavailable(_: Request, error: LineUnavailableError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 409)

    @app.exception_handler(InputError)
    async def unreadable(_: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 503)

    @app.exception_handler(TooManyTriesError)
    async def too_many(*_: object) -> JSONResponse:
        return JSONResponse({"detail": "Too many wrong tokens. Wait a minute."}, 429, {"Retry-After": "60"})

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        # FastAPI's own answer repeats the input, which may be a token.
        causes = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        return JSONResponse({"detail": "; ".join(causes)}, 422)

    return app
