"""The one format of all errors."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from sortline_hardware.errors import InputError
from sortline_service.words import RefusedError

_CODES = {
    400: ("wrong_host", "malformed"),
    401: ("sign_in", "wrong_token", "wrong_password"),
    403: ("role", "other_website"),
    404: ("not_found",),
    405: ("method",),
    411: ("no_length",),
    413: ("too_large", "too_many_pixels"),
    422: (
        "invalid",
        "unknown_type",
        "unknown_gate",
        "bad_model",
        "bad_picture",
        "span",
        "too_many_rows",
        "bad_type_name",
        "type_taken",
    ),
    429: ("too_many_tries",),
    500: ("failed",),
    503: ("records", "not_ready"),
}  # all others are 409: the line cannot do that now
_STATUS = {code: status for status, codes in _CODES.items() for code in codes}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "60"}}
_MEANINGS = {
    400: "The request is malformed, or is for another host",
    401: "It needs a sign-in or a token",
    403: "The caller's role is too low, or the request came from another website",
    404: "There is no such thing",
    409: "The line cannot do that now",
    413: "The request is too large",
    422: "A value cannot be used",
    429: "Too many wrong secrets have come from this address",
    503: "The records cannot be read or written",
}


class Problem(BaseModel):
    detail: str = Field(description="The cause and what to do, in English", examples=["Stop the line first."])
    code: str = Field(description="For programs, and the key of its text in /words/LANGUAGE", examples=["not_stopped"])
    cause: str = Field(description="What that text's {cause} stands for", examples=[""])


RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning} for status, meaning in _MEANINGS.items()
}


def answer(error: RefusedError) -> JSONResponse:
    status = _STATUS.get(error.code, 409)
    body = Problem.model_construct(detail=_printable(str(error)), code=error.code, cause=_printable(error.cause))
    return JSONResponse(body.model_dump(), status, _HEADERS.get(status))


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()  # JSON can carry half a character


def handle_problems(app: FastAPI) -> None:
    @app.exception_handler(Exception)
    @app.exception_handler(InputError)
    async def refused(_: Request, error: Exception) -> JSONResponse:
        if isinstance(error, RefusedError):
            return answer(error)
        return answer(RefusedError("unusable", error) if isinstance(error, InputError) else RefusedError("failed"))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> JSONResponse:
        response = answer(RefusedError(_CODES.get(error.status_code, ("malformed",))[-1], request.url.path))
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        # FastAPI's own answer repeats the input, which may be a password.
        places = (".".join(map(str, problem["loc"][1:] or problem["loc"])) for problem in error.errors())
        causes = (problem["msg"].removeprefix("Value error, ") for problem in error.errors())
        return answer(RefusedError("invalid", "; ".join(map("{}: {}".format, places, causes))))
