"""Signing in and out, and the checks that other routes depend on."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from sortline_service.web.access import Access
from sortline_service.web.schemas import Login, Problem

router = APIRouter(prefix="/api/v1/auth", tags=["access"])
_bearer = HTTPBearer(auto_error=False, description="The engineer's token")


def _access(request: Request) -> Access:
    access: Access = request.app.state.access
    return access


def _cookie_name(request: Request) -> str:
    return f"sortline_{request.url.port or 80}"  # browsers share cookies among a host's ports


def _caller(request: Request) -> str:
    return request.client.host if request.client else ""


async def is_engineer(
    request: Request, bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> bool:
    if bearer:
        return _access(request).is_token(bearer.credentials, _caller(request))
    return _access(request).is_signed_in(request.cookies.get(_cookie_name(request), ""))


Engineer = Annotated[bool, Depends(is_engineer)]


async def may_change(engineer: Engineer) -> None:
    if not engineer:
        raise HTTPException(401, "Sign in, or send the engineer's token.", {"WWW-Authenticate": "Bearer"})


async def may_read(request: Request, engineer: Engineer) -> None:
    """Anyone on this PC may watch. Where the network can reach the daemon, watching needs the token too."""
    if not request.app.state.loopback:
        await may_change(engineer)


@router.post("/login", status_code=204, responses={401: {"model": Problem}, 429: {"model": Problem}})
async def login(body: Login, request: Request, response: Response) -> None:
    """Trades the engineer's token for a cookie, which lasts until the daemon restarts."""
    cookie = _access(request).sign_in(body.token, _caller(request))
    if not cookie:
        raise HTTPException(401, "That is not this line's token.")
    response.set_cookie(_cookie_name(request), cookie, httponly=True, samesite="strict")


@router.post("/logout", status_code=204)
async def logout(request: Request, response: Response) -> None:
    _access(request).sign_out(request.cookies.get(_cookie_name(request), ""))
    response.delete_cookie(_cookie_name(request))
